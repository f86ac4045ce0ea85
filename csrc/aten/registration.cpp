#include "aten/registration.h"

namespace npu::aten {

bool computable(const at::Tensor& tensor) {
  if (!tensor.defined()) return true;
  const c10::ScalarType dtype = tensor.scalar_type();
  if (dtype == at::kDouble && tensor.is_privateuseone()) return has_fp64(tensor.get_device());
  return computable(dtype);
}

c10::OperatorHandle find_operator(std::string_view name) {
  const size_t dot = std::min(name.find('.'), name.size());
  const std::string overload(name.substr(std::min(dot + 1, name.size())));
  return c10::Dispatcher::singleton().findSchemaOrThrow(
      c10::str("aten::", name.substr(0, dot)).c_str(), overload.c_str());
}

}  // namespace npu::aten
