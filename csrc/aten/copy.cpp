#include "aten/copy.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/imag.h>
#include <ATen/ops/real.h>

#include "aten/registration.h"
#include "aten/storage.h"
#include "aten/tensors.h"
#include "aten/transfer.h"

namespace npu::aten {
namespace {

bool same_encoding(const Tensor& a, const Tensor& b) {
  return a.dtype() == b.dtype() && a.is_conj() == b.is_conj() && a.is_neg() == b.is_neg();
}

bool same_bytes(const Tensor& a, const Tensor& b) {
  if (!same_encoding(a, b) || a.sizes() != b.sizes()) return false;
  return a.is_non_overlapping_and_dense() &&
         (a.strides() == b.strides() || (a.is_contiguous() && b.is_contiguous()));
}

Tensor host_twin(const Tensor& tensor) {
  return view_like(tensor, at::detail::empty_cpu({spanned_bytes(tensor)}, at::kByte).storage(), 0);
}

Tensor dense_twin(const Tensor& tensor) {
  return new_tensor(tensor.device(), tensor.scalar_type(), tensor.sizes());
}

void copy_with_kernel(const Tensor& to, const Tensor& from) {
  Op op("copy_", to.device(), to.sizes());
  const Value value = op.load(from);
  op.store(to, to.is_neg() == from.is_neg() ? value : compute("-$0", {value}));
  op.submit();
}

// Conversions happen on the host side of a transfer, where every dtype is available.
void copy_from_host(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (same_bytes(to, from)) return upload(to, from, non_blocking);
  if (to.is_non_overlapping_and_dense()) return upload(to, host_twin(to).copy_(from));
  const Tensor dense = dense_twin(to);
  copy_from_host(dense, from, non_blocking);
  copy_values(to, dense);
}

void copy_to_host(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (same_bytes(to, from)) return download(to, from, non_blocking);
  // Moving a few gaps as well is cheaper than a kernel that closes them.
  constexpr int64_t kCheapBytes = 64 << 10;
  if (spanned_bytes(from) > std::max<int64_t>(kCheapBytes, 2 * from.nbytes())) {
    const Tensor dense = dense_twin(from);
    copy_values(dense, from);
    return copy_to_host(to, dense, non_blocking);
  }
  const Tensor staged = host_twin(from);
  download(staged, from);
  to.copy_(staged);
}

Tensor on_host(const Tensor& tensor) {
  Tensor host = at::detail::empty_cpu(tensor.sizes(), tensor.scalar_type());
  copy_to_host(host, tensor, false);
  return host;
}

// at::imag turns a conjugate bit into a negative bit, which the kernel applies.
void copy_to_complex(const Tensor& to, const Tensor& from) {
  copy_values(at::real(to), from.is_complex() ? at::real(from) : from);
  from.is_complex() ? copy_values(at::imag(to), at::imag(from)) : void(at::imag(to).zero_());
}

void copy_on_device(const Tensor& to, const Tensor& from) {
  if (computable(to) && computable(from)) return copy_with_kernel(to, from);
  if (same_encoding(to, from) && to.itemsize() <= 8) {
    return copy_with_kernel(as_bits(to), as_bits(from));
  }
  if (to.is_complex()) return copy_to_complex(to, from);
  if (from.is_complex()) {
    if (to.scalar_type() == at::kBool) return copy_values(to, from.ne(0));
    TORCH_WARN_ONCE("Casting complex values to real discards the imaginary part");
    return copy_values(to, at::real(from));
  }
  const Tensor converted = on_host(from).to(to.scalar_type());
  report_fallback("aten::copy_", to.device(), {to, from});
  copy_from_host(to, converted, false);
}

Tensor& copy_(Tensor& self, const Tensor& source, bool non_blocking) {
  TORCH_CHECK(!self._is_zerotensor(),
              "ZeroTensors are immutable. Please materialize the tensor using `.clone()`");
  if (source._is_zerotensor()) return self.zero_();
  if (self.is_same(source)) return self;
  if (self.sizes() != source.sizes()) {
    const at::DimVector shape = at::infer_size_dimvector(self.sizes(), source.sizes());
    TORCH_CHECK(self.sizes().equals(shape), "output with shape ", self.sizes(),
                " doesn't match the broadcast shape ", shape);
  } else if (self.is_alias_of(source) && self.storage_offset() == source.storage_offset() &&
             self.strides() == source.strides() && same_encoding(self, source)) {
    return self;
  }
  at::assert_no_internal_overlap(self);
  at::assert_no_partial_overlap(self, source);
  copy_values(self, source, non_blocking);
  return self;
}

Scalar local_scalar(const Tensor& self) {
  TORCH_CHECK(self.numel() > 0, "_local_scalar_dense: Empty tensor not supported");
  return on_host(self.as_strided({}, {})).item();
}

}  // namespace

void copy_values(const Tensor& to, const Tensor& from, bool non_blocking) {
  if (to.numel() == 0) return;
  if (to.device() == from.device()) return copy_on_device(to, from);
  if (to.is_cpu()) return copy_to_host(to, from, non_blocking);
  TORCH_CHECK(to.is_privateuseone() && (from.is_cpu() || from.is_privateuseone()),
              "Cannot copy from ", from.device(), " to ", to.device(), "; go through the CPU");
  // Each device has its own context, and only the host reaches both.
  if (!from.is_cpu()) return copy_from_host(to, on_host(from), false);
  // One number travels as a kernel argument, so that `x[mask] = 0` does not wait for the device.
  if (from.dim() == 0 && !non_blocking && !from.is_neg() && computable(to) && computable(from)) {
    return copy_with_kernel(to, from);
  }
  copy_from_host(to, from, non_blocking);
}

// Taking copy_ itself, and not _copy_from beneath it, keeps conjugate and negative bits visible.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  library.impl("copy_", copy_);
  library.impl("_local_scalar_dense", local_scalar);
}

}  // namespace npu::aten
