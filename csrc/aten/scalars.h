#pragma once

#include <ATen/core/Tensor.h>

namespace npu::aten {

// The value of a 0-dim CPU tensor.
at::Scalar host_scalar(const at::Tensor& tensor);

// Converts to `dtype`, and raises PyTorch's error if the value does not fit.
at::Scalar checked_scalar(const at::Scalar& value, at::ScalarType dtype);

}  // namespace npu::aten
