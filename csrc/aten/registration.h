#pragma once

#include <ATen/core/IListRef.h>
#include <torch/library.h>

#include "aten/fallback.h"
#include "aten/op.h"

namespace npu::aten {

bool computable(const at::Tensor& tensor);
inline bool computable(const at::Scalar& scalar) {
  return !scalar.isComplex();
}
inline bool computable(c10::ScalarType dtype) {
  return kernels::math_type(dtype) != c10::ScalarType::Undefined;
}
inline bool computable(const auto&) {
  return true;
}
template <class T>
bool computable(const std::optional<T>& value) {
  return !value || computable(*value);
}
template <class List>
  requires std::same_as<List, at::TensorList> || std::same_as<List, at::ITensorListRef>
bool computable(const List& tensors) {
  for (const at::Tensor& tensor : tensors) {
    if (!computable(tensor)) return false;
  }
  return true;
}

c10::OperatorHandle find_operator(std::string_view name);

// Registers `kernel` for the operator `name`, such as "sum.dim_IntList". A call goes to the CPU
// fallback instead if it involves a dtype that kernels lack, or if `kernel` throws Unsupported.
template <class Result, class... Arguments>
void implement(torch::Library& library, const char* name, Result (*kernel)(Arguments...)) {
  // One instance serves all operators with the same signature, which keeps the build short.
  library.impl(name, [name, kernel](Arguments... arguments) -> Result {
    try {
      if ((computable(arguments) && ...)) return kernel(arguments...);
    } catch (const Unsupported&) {
    }
    return c10::impl::BoxedKernelWrapper<Result(Arguments...)>::call(
        c10::BoxedKernel::makeFromFunction<cpu_fallback>(), find_operator(name), {},
        std::forward<Arguments>(arguments)...);
  });
}

}  // namespace npu::aten
