// The binding of torch_accel.PointwiseOp. It is a dispatcher operator, so that the profiler, fake
// tensors and torch.compile see it. Each call carries its whole source.
#include <ATen/TensorIterator.h>
#include <ATen/native/TypeProperties.h>
#include <torch/library.h>

#include <map>

#include "aten/pointwise.h"
#include "kernels/launch.h"
#include "kernels/user_source.h"

namespace npu::aten {
namespace {

using kernels::intern;
using kernels::Launch;

// Formula::uses has a bit for each.
constexpr size_t kMaxInputs = 8;
constexpr uint8_t kAllDtypes = 7;

// Defines the function for one type and compiles a kernel that only calls it. A mistake therefore
// raises here, and never from a window that the function shares with other operators.
const char* checked_formula(Stream& stream, const char* name, std::string_view function,
                            size_t arity, ScalarType dtype) {
  const ScalarType type = kernels::math_type(dtype);
  Launch probe(stream, "user function", name);
  static auto& formulas = *new std::map<std::string, const char*>;
  probe.key(intern(function));
  probe.key(arity);
  // Only CPU devices have kernels without groups.
  probe.set_group_size(1);
  probe.pointer("value", nullptr, 0, type);
  const char*& formula = formulas[probe.key()];
  if (formula) return formula;

  const std::string type_name = kernels::math_name(type);
  const std::string callee = kernels::user_name(function) + type_name;
  kernels::define_user_source(
      callee, c10::str("#define T ", type_name, "\n#define REAL ",
                       type == at::kFloat ? "float" : "double", "\n#define FUNCTION ", callee, "\n",
                       function, "\n#undef T\n#undef REAL\n#undef FUNCTION\n"));
  const auto call = [&](const char* before, const char* after) {
    std::string text = callee + "(";
    for (size_t i = 0; i < arity; ++i) text += c10::str(i ? ", " : "", before, i, after);
    return text + ")";
  };
  probe.body = [&] { return "value[0] = " + call("value[", "]") + ";"; };
  probe.compile();
  return formula = intern(call("$", ""));
}

// `numbers` stand where `tensors` has gaps.
Tensor pointwise(std::string_view name, std::string_view function, bool keeps_integers,
                 const c10::List<std::optional<Tensor>>& tensors, at::ArrayRef<Scalar> numbers) {
  TORCH_CHECK(tensors.size() <= kMaxInputs, name, ": too many inputs");
  c10::SmallVector<std::optional<Tensor>, kMaxInputs> held(tensors.begin(), tensors.end());
  // PyTorch resolves these for other operators, but does not look into a list of optional tensors.
  for (std::optional<Tensor>& tensor : held) {
    if (tensor && (tensor->is_neg() || tensor->_is_zerotensor())) tensor = tensor->clone();
  }
  c10::SmallVector<Input, kMaxInputs> inputs;
  at::native::ResultTypeState promotion;
  c10::Device device = at::kCPU;
  size_t next_number = 0;
  for (const std::optional<Tensor>& tensor : held) {
    const Input& input = inputs.emplace_back(tensor ? Input(*tensor) : numbers.at(next_number++));
    const ScalarType own = tensor ? tensor->scalar_type() : input.number.type();
    TORCH_CHECK_TYPE(kernels::math_type(own) != ScalarType::Undefined, name,
                     ": kernels cannot compute with ", own);
    promotion = tensor ? at::native::update_result_type_state(*tensor, promotion)
                       : at::native::update_result_type_state(input.number, promotion);
    if (tensor && tensor->is_privateuseone()) device = tensor->device();
  }
  ScalarType dtype = at::native::result_type(promotion);
  if (!keeps_integers && !c10::isFloatingType(dtype))
    dtype = c10::get_default_dtype_as_scalartype();

  auto lock = lock_runtime();
  const char* lasting_name = intern(name);
  const Formula formula{
      checked_formula(Stream::current(device.index()), lasting_name, function, held.size(), dtype),
      true,
      kAllDtypes,
      UINT8_MAX,
      -1,
      false};
  lock.unlock();

  const Pointwise call{lasting_name, {&formula, 1}, {inputs.data(), inputs.size()}};
  if (Tensor out = call.run_plain(); out.defined()) return out;
  at::TensorIteratorConfig config;
  config.allow_cpu_scalars(true)
      .check_all_same_dtype(false)
      .check_all_same_device(false)
      .declare_static_dtype_and_device(dtype, device)
      .add_owned_output(Tensor());
  for (const std::optional<Tensor>& tensor : held) {
    if (tensor) config.add_const_input(*tensor);
  }
  const Tensor out = config.build().output();
  call.run(out, dtype);
  return out;
}

TORCH_LIBRARY_FRAGMENT(torch_accel, library) {
  library.def(
      "pointwise(str name, str function, bool keeps_integers, Tensor?[] tensors, "
      "Scalar[] numbers) -> Tensor",
      torch::dispatch(c10::DispatchKey::PrivateUse1, pointwise));
}

}  // namespace
}  // namespace npu::aten
