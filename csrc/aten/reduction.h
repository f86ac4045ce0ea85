#pragma once

#include <bitset>

#include "aten/op.h"

namespace npu::aten {

// Bit d marks dimension d, in PyTorch's order.
using DimSet = std::bitset<64>;

// Checks and wraps an operator's `dim` argument, in which an empty list means all dimensions.
DimSet named_dims(const Tensor& tensor, at::OptionalIntArrayRef dims);
// The dimensions in [first, last).
DimSet dim_range(int64_t first, int64_t last);

void check_floating(const char* name, const Tensor& tensor);
void check_gradient_shape(const char* name, const Tensor& grad, const Tensor& output);

// Whether doubles cost about what floats do, as on a CPU.
bool has_fast_fp64(const Op& op);

// An Op over the shape of `input` that reduces `dims`, of which there may be none.
class Reduction : public Op {
 public:
  Reduction(const char* name, const Tensor& input, DimSet dims);

  // How many elements go into each result.
  int64_t count() const;
  // The place of an element among those, in row-major order.
  Value position(ScalarType dtype);
  Value sum(Value value) { return reduce(Reducer::Sum, value); }
  Value mean(Value value) { return sum(value) / count(); }

  at::DimVector result_shape(bool keepdim) const;
  Tensor new_result(ScalarType dtype, bool keepdim) const;
  // `result` may have the reduced dimensions, with size 1, or lack them.
  Value load_result(const Tensor& result) { return load({result, result_strides(result)}); }
  void store_result(const Tensor& result, Value value) {
    store({result, result_strides(result)}, value);
  }
  // Stores `value` in a new tensor.
  Tensor emit(Value value, ScalarType dtype, bool keepdim = false);

 private:
  at::DimVector result_strides(const Tensor& result) const;

  c10::Device device_;
  at::DimVector shape_;
  DimSet dims_;
};

}  // namespace npu::aten
