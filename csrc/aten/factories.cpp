// Operators that allocate a tensor, or change which memory it covers.
#include <ATen/Context.h>
#include <ATen/EmptyTensor.h>
#include <ATen/native/Resize.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/set_native.h>

#include "aten/registration.h"
#include "aten/storage.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

using std::optional;

bool fills_new_memory() {
  const at::Context& context = at::globalContext();
  return context.deterministicAlgorithms() && context.deterministicFillUninitializedMemory();
}

Tensor allocate(IntArrayRef sizes, IntArrayRef strides, optional<ScalarType> dtype,
                optional<at::Device> device, optional<bool> pin_memory) {
  TORCH_CHECK(!pin_memory.value_or(false), "Only dense CPU tensors can be pinned");
  Tensor result = new_tensor(device.value_or(kNpu), c10::dtype_or_default(dtype), sizes, strides);
  if (fills_new_memory()) at::native::fill_empty_deterministic_(result);
  return result;
}

void restride(const Tensor& tensor, optional<at::MemoryFormat> format) {
  if (format) tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
}

Tensor empty(IntArrayRef sizes, optional<ScalarType> dtype, optional<at::Layout>,
             optional<at::Device> device, optional<bool> pin_memory,
             optional<at::MemoryFormat> format) {
  Tensor result = allocate(sizes, {}, dtype, device, pin_memory);
  restride(result, format);
  return result;
}

Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, optional<ScalarType> dtype,
                     optional<at::Layout>, optional<at::Device> device, optional<bool> pin_memory) {
  TORCH_CHECK(sizes.size() == strides.size(), "dimensionality of sizes (", sizes.size(),
              ") must match dimensionality of strides (", strides.size(), ")");
  return allocate(sizes, strides, dtype, device, pin_memory);
}

// Forward-mode autograd's stand-in for a missing tangent. It has no memory.
Tensor zero_tensor(IntArrayRef sizes, optional<ScalarType> dtype, optional<at::Layout>,
                   optional<at::Device> device, optional<bool>) {
  at::detail::check_size_nonnegative(sizes);
  const caffe2::TypeMeta type = c10::scalarTypeToTypeMeta(c10::dtype_or_default(dtype));
  const c10::Device place(kNpu, resolve_device(device.value_or(kNpu).index()));
  c10::Storage storage({}, at::detail::computeStorageNbytesContiguous(sizes, type.itemsize()),
                       c10::DataPtr(nullptr, place));
  constexpr c10::DispatchKeySet kKeys{c10::DispatchKey::PrivateUse1, c10::DispatchKey::ZeroTensor};
  Tensor result = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), kKeys, type);
  result.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return result;
}

const Tensor& resize(const Tensor& self, IntArrayRef sizes, optional<at::MemoryFormat> format) {
  TORCH_CHECK(format != at::MemoryFormat::Preserve, "Unsupported memory format", *format);
  const int64_t old_bytes = self.storage().nbytes();
  if (self.sizes() != sizes) set_geometry(self, sizes, {}, self.storage_offset());
  restride(self, format);
  if (fills_new_memory()) at::native::fill_resize_deterministic_(self, old_bytes);
  return self;
}

Tensor& set_storage(Tensor& self, c10::Storage storage, int64_t offset, IntArrayRef sizes,
                    IntArrayRef strides) {
  at::native::checkSetStorage(self, std::move(storage), offset, sizes, strides);
  set_geometry(self, sizes, strides, offset);
  return self;
}

Tensor& set_empty(Tensor& self) {
  return set_storage(self, new_tensor(self.device(), at::kByte, {0}).storage(), 0, {0}, {});
}

void mark_used_on(Tensor& self, c10::Stream stream) {
  record_stream(self.storage().data_ptr(), Stream::of(stream));
}

// Lets Module.to() move a parameter by assigning to its .data, which optimizers rely on.
bool can_shallow_copy(const Tensor& self, const Tensor& from) {
  const auto is_plain = [](const Tensor& tensor) {
    return tensor.key_set().has(c10::DispatchKey::Dense) &&
           (tensor.is_cpu() || tensor.is_privateuseone());
  };
  return self.key_set() == from.key_set() || (is_plain(self) && is_plain(from));
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("_efficientzerotensor", zero_tensor);
  library.impl("resize_", resize);
  library.impl("set_", set_empty);
  library.impl("set_.source_Storage",
               static_cast<Tensor& (*)(Tensor&, c10::Storage)>(at::native::set_));
  library.impl("set_.source_Storage_storage_offset", set_storage);
  library.impl("set_.source_Tensor", at::native::set_tensor_);
  library.impl("record_stream", mark_used_on);
  library.impl("_has_compatible_shallow_copy_type", can_shallow_copy);
}

}  // namespace npu::aten
