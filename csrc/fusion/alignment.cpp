#include "fusion/alignment.h"

#include <algorithm>

namespace npu::fusion {
namespace {

// What is left of a dimension as pieces are cut from it.
struct Remainder {
  int dim;
  int64_t size;
  int64_t stride;
  int64_t step = 1;
};

// Smallest stride last, where cutting starts.
c10::SmallVector<Remainder, 4> by_stride(const Dims& sizes, const Dims& strides) {
  c10::SmallVector<Remainder, 4> dims;
  for (int d = 0; d < std::ssize(sizes); ++d) {
    if (sizes[d] != 1) dims.push_back({d, sizes[d], strides[d]});
  }
  std::ranges::sort(dims, std::greater(),
                    [](const Remainder& r) { return std::pair(std::abs(r.stride), r.dim); });
  return dims;
}

void cut(c10::SmallVectorImpl<Remainder>& dims, int64_t size) {
  Remainder& dim = dims.back();
  dim.size /= size;
  dim.stride *= size;
  dim.step *= size;
  if (dim.size == 1) dims.pop_back();
}

}  // namespace

std::optional<Alignment> Alignment::find(const Dims& earlier_sizes, const Dims& earlier_strides,
                                         const Dims& later_sizes, const Dims& later_strides) {
  Alignment alignment;
  auto& pieces = alignment.pieces_;
  if (earlier_sizes == later_sizes && earlier_strides == later_strides) return alignment;

  auto earlier = by_stride(earlier_sizes, earlier_strides);
  auto later = by_stride(later_sizes, later_strides);
  while (!later.empty()) {
    const Remainder b = later.back();
    if (b.stride == 0 && (earlier.empty() || earlier.back().stride != 0)) {
      pieces.push_back({b.size, {0, b.dim}, {0, b.step}});
      later.pop_back();
      continue;
    }
    if (earlier.empty()) return std::nullopt;
    const Remainder a = earlier.back();
    const auto [size, larger] = std::minmax(a.size, b.size);
    if (a.stride != b.stride || larger % size != 0) return std::nullopt;
    pieces.push_back({size, {a.dim, b.dim}, {a.step, b.step}});
    cut(earlier, size);
    cut(later, size);
  }
  if (!earlier.empty()) return std::nullopt;
  // A reduction needs its dimensions even where their size is 1.
  for (int d = 0; d < std::ssize(later_sizes); ++d) {
    if (later_sizes[d] == 1) pieces.push_back({1, {0, d}, {0, 0}});
  }
  std::ranges::sort(pieces, {},
                    [](const Piece& p) { return std::pair(p.dims[kLater], p.steps[kLater]); });
  return alignment;
}

Dims Alignment::sizes() const {
  Dims sizes;
  for (const Piece& piece : pieces_) sizes.push_back(piece.size);
  return sizes;
}

void Alignment::apply(Side side, Dims& strides) const {
  if (is_identity()) return;
  const Dims old = std::exchange(strides, {});
  for (const Piece& piece : pieces_) strides.push_back(old[piece.dims[side]] * piece.steps[side]);
}

bool Alignment::agree(const Dims& earlier_strides, const Dims& later_strides) const {
  if (is_identity()) return earlier_strides == later_strides;
  return std::ranges::all_of(pieces_, [&](const Piece& p) {
    return earlier_strides[p.dims[kEarlier]] * p.steps[kEarlier] ==
           later_strides[p.dims[kLater]] * p.steps[kLater];
  });
}

int Alignment::rank_of_first(int count) const {
  if (is_identity()) return count;
  return std::ranges::count_if(pieces_, [&](const Piece& p) { return p.dims[kLater] < count; });
}

bool Alignment::repeats_earlier() const {
  return std::ranges::any_of(pieces_,
                             [](const Piece& p) { return p.size > 1 && p.steps[kEarlier] == 0; });
}

}  // namespace npu::fusion
