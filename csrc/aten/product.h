// Sums of products over strided axes: the one form of every matrix product and convolution.
#pragma once

#include "aten/op.h"

namespace npu::aten {

// One loop of a product, and the stride along it of each tensor.
struct Axis {
  int64_t size = 1;
  int64_t left = 0, right = 0, out = 0, addend = 0;
};

using Axes = c10::SmallVector<Axis, 4>;

// out = activation(alpha * (sum over depth of left * right) + beta * addend)
struct Product {
  const char* name;
  const Tensor& left;
  const Tensor& right;
  const Tensor& out;
  // At most four axes each, in any order. `right` does not move along rows, `left` along columns,
  // nor `out` along depth.
  Axes rows = {}, columns = {}, depth = {};
  Axis batch = {};
  // In elements from each tensor's first.
  int64_t left_offset = 0, right_offset = 0, out_offset = 0;
  const Tensor* addend = nullptr;
  Scalar alpha = 1, beta = 1;
  Value (*activation)(Value) = nullptr;
};

// The activation that libraries have too.
Value relu(Value x);

// Sums in the math type of the output's dtype. Any size may be zero.
void multiply(Product product);

}  // namespace npu::aten
