#include <ATen/EmptyTensor.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "aten/copy.h"
#include "aten/registration.h"
#include "aten/storage.h"

namespace npu::aten {
namespace {

// Raises, as the CPU does, if the dtype cannot hold the value.
void check_convertible(const Scalar& value, ScalarType dtype) {
  switch (dtype) {
#define NPU_CONVERT(type, name) \
  case ScalarType::name:        \
    return void(value.to<type>());
    AT_FORALL_SCALAR_TYPES_AND2(Half, BFloat16, NPU_CONVERT)
    NPU_CONVERT(uint16_t, UInt16)
    NPU_CONVERT(uint32_t, UInt32)
#undef NPU_CONVERT
    default:
      return;
  }
}

void fill_with_kernel(const Tensor& self, const Scalar& value) {
  Op op("fill_", self.device(), self.sizes());
  op.store(self, op.scalar(value, self.scalar_type()));
  op.submit();
}

Tensor& fill_scalar(Tensor& self, const Scalar& value) {
  if (computable(self)) {
    // The CPU lets a single half-precision number overflow to infinity.
    if (self.numel() > 1 || !c10::isReducedFloatingType(self.scalar_type())) {
      check_convertible(value, self.scalar_type());
    }
    fill_with_kernel(self, value);
  } else if (self.is_complex()) {
    const c10::complex<double> number = value.toComplexDouble();
    at::real(self).fill_(number.real());
    at::imag(self).fill_(number.imag());
  } else {
    const Tensor encoded = at::detail::empty_cpu({}, self.scalar_type());
    fill_with_kernel(as_bits(self), as_bits(encoded.fill_(value)).item());
  }
  return self;
}

Tensor& fill_tensor(Tensor& self, const Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "fill_ only supports 0-dimension value tensor but got tensor with ",
              value.dim(), " dimensions.");
  if (value.device() != self.device()) return self.fill_(value.item());
  copy_values(self, self.is_alias_of(value) ? value.clone() : value);
  return self;
}

Tensor& zero(Tensor& self) {
  if (self.is_complex()) return fill_scalar(self, 0);
  fill_with_kernel(computable(self) ? self : as_bits(self), 0);
  return self;
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("fill_.Scalar", fill_scalar);
  library.impl("fill_.Tensor", fill_tensor);
  library.impl("zero_", zero);
}

}  // namespace npu::aten
