#pragma once

#include <ATen/core/Tensor.h>

namespace npu::aten {

// Broadcasts and converts `from` into `to`, in any dtypes. Either may be on the host. Unlike
// copy_, it does not check for overlap.
void copy_values(const at::Tensor& to, const at::Tensor& from, bool non_blocking = false);

}  // namespace npu::aten
