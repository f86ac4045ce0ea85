// Moves the bytes that a tensor spans between the host and the device, on the current stream.
// Both tensors have the same dtype and strides.
#pragma once

#include <ATen/core/Tensor.h>

namespace npu::aten {

// Both wait for the copy, unless `non_blocking` is set and the host memory is pinned.
void upload(const at::Tensor& device, const at::Tensor& host, bool non_blocking = false);
void download(const at::Tensor& host, const at::Tensor& device, bool non_blocking = false);

}  // namespace npu::aten
