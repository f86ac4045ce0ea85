#include "aten/scalars.h"

#include <ATen/Dispatch_v2.h>

namespace npu::aten {

at::Scalar host_scalar(const at::Tensor& tensor) {
  // Python's numbers arrive in these two dtypes, and are worth sparing the dispatcher.
  if (tensor.unsafeGetTensorImpl()->is_wrapped_number()) {
    if (tensor.scalar_type() == at::kDouble) return *tensor.const_data_ptr<double>();
    if (tensor.scalar_type() == at::kLong) return *tensor.const_data_ptr<int64_t>();
  }
  return tensor.item();
}

at::Scalar checked_scalar(const at::Scalar& value, at::ScalarType dtype) {
  return AT_DISPATCH_V2(dtype, "npu", AT_WRAP([&] { return at::Scalar(value.to<scalar_t>()); }),
                        AT_EXPAND(AT_ALL_TYPES), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES), at::kBool,
                        at::kHalf, at::kBFloat16);
}

}  // namespace npu::aten
