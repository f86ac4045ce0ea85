// The elements of a tensor that index tensors pick. Every indexing operator reads or writes one.
#pragma once

#include <c10/util/FunctionRef.h>

#include "aten/op.h"

namespace npu::aten {

inline Tensor at_least_1d(const Tensor& tensor) {
  return tensor.dim() == 0 ? tensor.unsqueeze(0) : tensor;
}

// Loads the element of `tensor` that comes at `position` in row-major order, or 0 unless `valid`.
Value gather_flat(Op& op, const Tensor& tensor, Value position, Value valid);

class Selection {
 public:
  // `site` names the operator. If `wraps`, a negative index counts from the end.
  // tensor[:, ..., index]: the index's dimensions take the place of `dim`.
  static Selection slices(const FaultSite& site, const Tensor& tensor, int64_t dim,
                          const Tensor& index, bool wraps = false);
  // As in torch.gather: one index to an element, which replaces its coordinate in `dim`.
  static Selection elements(const FaultSite& site, const Tensor& tensor, int64_t dim,
                            const Tensor& index);
  // As in torch.take: positions in row-major order.
  static Selection flat(const FaultSite& site, const Tensor& tensor, const Tensor& index);
  // NumPy's advanced indexing. An undefined index keeps its dimension.
  static Selection advanced(const FaultSite& site, const Tensor& tensor, at::TensorList indices);

  IntArrayRef shape() const { return shape_; }

  // The dimensions in which two points can pick the same element.
  IntArrayRef colliding() const { return colliding_; }
  // Checks the indices, and gives the offset to gather from or scatter to along walk().
  CheckedIndex locate(Op& op) const;
  Walk walk() const { return {tensor_, strides_}; }

  void read(const Tensor& out) const;
  // Colliding writes happen in row-major order, so the last one wins and sums are reproducible.
  void write(const Walk& source) const;
  void add(const Walk& source, const Scalar& alpha = 1) const;
  // Replaces each element $0 with a formula of it and the source's $1.
  void combine(const char* formula, const Walk& source) const;
  // Lets `update` work on float32 copies of half-precision elements, which are then rounded once.
  void in_math_type(c10::function_ref<void(const Selection&)> update) const;

 private:
  struct Subscript {
    Tensor index;
    at::DimVector strides;       // Of the index, over the selection's shape.
    std::optional<int64_t> dim;  // The tensor's dimension that it picks in, or all as one.
  };

  Selection(const FaultSite& site, Tensor tensor, bool wraps)
      : site_(site), tensor_(std::move(tensor)), wraps_(wraps) {}
  void keep_dim(int64_t dim);
  void add_index_dims(IntArrayRef sizes);
  // Aligns the index's last dimension with the last that add_index_dims added.
  void add_subscript(const Tensor& index, std::optional<int64_t> dim);
  // The shape, with all but the colliding dimensions set to 1.
  at::DimVector picks() const;
  // Whether the indices vary only in those dimensions, and each stands for many elements.
  bool picks_long_slices() const;
  // Has the same collisions, in a new tensor that is no larger than the selection.
  Selection compacted(ScalarType dtype) const;
  // `to` has the same shape and collisions.
  void copy_to(const Selection& to) const;

  const FaultSite& site_;
  Tensor tensor_;
  bool wraps_;
  at::DimVector shape_;
  at::DimVector strides_;
  at::DimVector colliding_;
  c10::SmallVector<Subscript, 2> subscripts_;
};

}  // namespace npu::aten
