// Tensors as windows onto storages. Nothing here goes through the dispatcher.
#pragma once

#include <ATen/core/Tensor.h>

namespace npu::aten {

// A tensor on the storage's device, without conjugate or negative bits.
at::Tensor view_of(c10::Storage storage, c10::ScalarType dtype, at::IntArrayRef sizes,
                   at::IntArrayRef strides, int64_t offset);
// `like`'s dtype, shape, strides and bits, over other memory.
at::Tensor view_like(const at::Tensor& like, c10::Storage storage, int64_t offset);
at::Tensor byte_range(c10::Storage storage, int64_t begin, int64_t end);
// The same memory as integers of the same width, which kernels can move whatever it holds.
at::Tensor as_bits(const at::Tensor& tensor);

// From the first element to the end of the last, gaps included.
int64_t spanned_bytes(const at::Tensor& tensor);

// Keeps as much of the contents as fits.
void resize_storage(const c10::Storage& storage, size_t bytes);
// Grows the storage if it is too small. Empty `strides` mean contiguous.
void set_geometry(const at::Tensor& tensor, at::IntArrayRef sizes, at::IntArrayRef strides,
                  int64_t offset);

}  // namespace npu::aten
