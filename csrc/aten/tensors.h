// Tensors as the layers below see them: blocks of device memory.
#pragma once

#include <ATen/core/Tensor.h>

#include "runtime/allocator.h"

namespace npu::aten {

// Uninitialised, and contiguous if `strides` is empty. Skips the dispatcher.
at::Tensor new_tensor(c10::Device device, c10::ScalarType dtype, at::IntArrayRef sizes,
                      at::IntArrayRef strides = {});

void check_same_device(c10::Device expected, c10::Device actual);

// Both return null for a tensor without memory, and throw if it reaches beyond its storage.
// Reading also throws if the kernel that should have made the tensor failed.
Block* block_to_read(const at::TensorBase& tensor);
Block* block_to_write(const at::TensorBase& tensor);

}  // namespace npu::aten
