#include "aten/storage.h"

#include <ATen/EmptyTensor.h>

#include "aten/copy.h"
#include "aten/tensors.h"

namespace npu::aten {

at::Tensor view_of(c10::Storage storage, c10::ScalarType dtype, at::IntArrayRef sizes,
                   at::IntArrayRef strides, int64_t offset) {
  const c10::DispatchKeySet keys(storage.device_type() == kNpu ? c10::DispatchKey::PrivateUse1
                                                               : c10::DispatchKey::CPU);
  at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys,
                                                             c10::scalarTypeToTypeMeta(dtype));
  view.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
  return view;
}

at::Tensor view_like(const at::Tensor& like, c10::Storage storage, int64_t offset) {
  at::Tensor view =
      view_of(std::move(storage), like.scalar_type(), like.sizes(), like.strides(), offset);
  view._set_conj(like.is_conj());
  view._set_neg(like.is_neg());
  return view;
}

at::Tensor byte_range(c10::Storage storage, int64_t begin, int64_t end) {
  return view_of(std::move(storage), at::kByte, {end - begin}, {1}, begin);
}

at::Tensor as_bits(const at::Tensor& tensor) {
  const size_t width = tensor.itemsize();
  TORCH_INTERNAL_ASSERT(width <= 8);
  const c10::ScalarType dtype = width == 1   ? at::kByte
                                : width == 2 ? at::kShort
                                : width == 4 ? at::kInt
                                             : at::kLong;
  return view_of(tensor.storage(), dtype, tensor.sizes(), tensor.strides(),
                 tensor.storage_offset());
}

int64_t spanned_bytes(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::Storage fresh =
      new_tensor(storage.device(), at::kByte, {static_cast<int64_t>(bytes)}).storage();
  if (const int64_t kept = std::min(bytes, storage.nbytes())) {
    copy_values(byte_range(fresh, 0, kept), byte_range(storage, 0, kept));
  }
  storage.set_data_ptr_noswap(fresh.set_data_ptr({}));
  storage.set_nbytes(bytes);
}

void set_geometry(const at::Tensor& tensor, at::IntArrayRef sizes, at::IntArrayRef strides,
                  int64_t offset) {
  at::detail::check_size_nonnegative(sizes);
  TORCH_CHECK(std::ranges::all_of(strides, [](int64_t stride) { return stride >= 0; }),
              "Negative strides are not supported, got strides: ", strides);
  const size_t needed =
      strides.empty() ? at::detail::computeStorageNbytesContiguous(sizes, tensor.itemsize(), offset)
                      : at::detail::computeStorageNbytes(sizes, strides, tensor.itemsize(), offset);
  // The storage grows first, so that running out of memory leaves the tensor as it was.
  if (c10::multiply_integers(sizes) > 0 && needed > tensor.storage().nbytes()) {
    resize_storage(tensor.storage(), needed);
  }
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  strides.empty() ? impl.set_sizes_contiguous(sizes) : impl.set_sizes_and_strides(sizes, strides);
  impl.set_storage_offset(offset);
}

}  // namespace npu::aten
