// Two programs may cut the same elements into different dimensions, as a view does. An alignment is
// an iteration space fine enough for both.
#pragma once

#include "kernels/program.h"

namespace npu::fusion {

using kernels::Dims;

class Alignment {
 public:
  enum Side { kEarlier, kLater };

  // Finds a space in which the two walks visit the same element at every point. The earlier program
  // is repeated along dimensions in which only the later walk stands still.
  static std::optional<Alignment> find(const Dims& earlier_sizes, const Dims& earlier_strides,
                                       const Dims& later_sizes, const Dims& later_strides);

  // The dimensions keep the later program's order. Not for the identity.
  Dims sizes() const;
  void apply(Side side, Dims& strides) const;
  // Whether two walks are the same once they are aligned.
  bool agree(const Dims& earlier_strides, const Dims& later_strides) const;
  // How many dimensions the later program's first `count` have become.
  int rank_of_first(int count) const;

  bool is_identity() const { return pieces_.empty(); }
  bool repeats_earlier() const;
  bool repeats_earlier_innermost() const { return pieces_[0].steps[kEarlier] == 0; }

 private:
  // A piece moves `steps` at a time along dimension `dims` of each side.
  struct Piece {
    int64_t size;
    std::array<int, 2> dims;
    std::array<int64_t, 2> steps;
  };

  // None if both programs already have the same space.
  c10::SmallVector<Piece, 4> pieces_;
};

}  // namespace npu::fusion
