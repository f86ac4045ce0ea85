#include "aten/fallback.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/util/hash.h>
#include <torch/library.h>

#include <set>

#include "aten/host_mirror.h"
#include "aten/tensors.h"
#include "runtime/generator.h"
#include "runtime/settings.h"

namespace npu::aten {
namespace {

using at::Tensor;
using c10::IValue;

// Replaces each defined tensor in `value`, which may be a list. Lists are shared with the caller,
// so they are rebuilt and not edited.
IValue map_tensors(const IValue& value, c10::function_ref<Tensor(const Tensor&)> map) {
  if (value.isTensor()) return value.toTensor().defined() ? IValue(map(value.toTensor())) : value;
  if (!value.isTensorList() && !value.isOptionalTensorList()) return value;
  c10::impl::GenericList mapped(value.toList().elementType());
  for (const IValue& item : value.toListRef()) mapped.push_back(map_tensors(item, map));
  return mapped;
}

void for_each_tensor(const IValue& value, c10::function_ref<void(const Tensor&)> visit) {
  map_tensors(value, [&](const Tensor& tensor) { return visit(tensor), tensor; });
}

// Batch norm updates its running statistics without saying so in its schema.
bool is_written(const c10::Argument& argument) {
  const c10::AliasInfo* alias = argument.alias_info();
  return (alias && alias->isWrite()) || argument.name().starts_with("running_");
}

// As on CUDA: single numbers, advanced indices, and what the CTC loss takes beside its input.
bool may_be_on_host(const c10::FunctionSchema& schema, size_t position, const IValue& value,
                    const Tensor& tensor) {
  if (!tensor.is_cpu() || is_written(schema.arguments()[position])) return false;
  return tensor.dim() == 0 || value.isOptionalTensorList() ||
         (schema.name().starts_with("aten::_ctc_loss") && !tensor.is_floating_point());
}

bool is_generator(const c10::Argument& argument) {
  c10::TypePtr type = argument.type();
  if (const auto optional = type->cast<c10::OptionalType>()) type = optional->getElementType();
  return type->kind() == c10::TypeKind::GeneratorType;
}

// Makes the draws a function of the device generator's state, and advances it. The CPU's engine
// keeps only 32 bits of a seed, so successive calls are kept distinct in those.
uint64_t next_host_seed(const std::optional<at::Generator>& generator, c10::Device device) {
  const PhiloxState state = next_philox_state(generator, device.index());
  return c10::twang_mix64(state.seed) + state.offset / 4;
}

// For random operators that take no generator, and so draw from the CPU's default one.
class BorrowedHostGenerator {
 public:
  explicit BorrowedHostGenerator(uint64_t seed) {
    const std::lock_guard lock(generator_.mutex());
    saved_ = generator_.get_state();
    generator_.set_current_seed(seed);
  }
  ~BorrowedHostGenerator() {
    const std::lock_guard lock(generator_.mutex());
    generator_.set_state(saved_);
  }

 private:
  at::Generator generator_ = at::detail::getDefaultCPUGenerator();
  Tensor saved_;
};

struct DeviceArguments {
  c10::Device device{kNpu};
  std::vector<Tensor> tensors;
  std::vector<Tensor> written;
};

DeviceArguments find_device_arguments(const c10::FunctionSchema& schema,
                                      c10::ArrayRef<IValue> arguments) {
  DeviceArguments found;
  std::vector<c10::Device> devices;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].isDevice() && arguments[i].toDevice().is_privateuseone()) {
      found.device = arguments[i].toDevice();
    }
    for_each_tensor(arguments[i], [&](const Tensor& tensor) {
      if (may_be_on_host(schema, i, arguments[i], tensor)) return;
      devices.push_back(tensor.device());
      found.tensors.push_back(tensor);
      if (is_written(schema.arguments()[i])) found.written.push_back(tensor);
    });
  }
  const auto first = std::ranges::find(devices, kNpu, &c10::Device::type);
  found.device = {kNpu, resolve_device((first == devices.end() ? found.device : *first).index())};
  for (c10::Device device : devices) check_same_device(found.device, device);
  return found;
}

void run_on_host(const c10::OperatorHandle& op, torch::jit::Stack& stack, c10::Device device) {
  bool takes_generator = false;
  for (size_t i = 0; i < stack.size(); ++i) {
    IValue& value = stack[i];
    if (value.isDevice() && value.toDevice().is_privateuseone()) value = c10::Device(at::kCPU);
    if (is_generator(op.schema().arguments()[i])) {
      takes_generator = true;
      value =
          at::detail::createCPUGenerator(next_host_seed(value.toOptional<at::Generator>(), device));
    }
  }
  std::optional<BorrowedHostGenerator> borrowed;
  if (!takes_generator && op.hasTag(at::Tag::nondeterministic_seeded)) {
    borrowed.emplace(next_host_seed(std::nullopt, device));
  }
  // The CPU's autocast state has no say over a device operator.
  const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
  op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), &stack);
}

// Offers the call to torch_accel/ops/on_demand, which may compose it from device operators. That
// takes the GIL, so the runtime lock must not be held.
bool run_composition(const c10::FunctionSchema& schema, torch::jit::Stack& stack) {
  static const auto compose =
      c10::Dispatcher::singleton().findSchemaOrThrow("torch_accel::compose", "");
  const size_t count = schema.arguments().size();
  c10::impl::GenericList arguments(c10::AnyType::get());
  for (const IValue& argument : torch::jit::last(stack, count)) arguments.push_back(argument);
  torch::jit::Stack call{schema.name(), schema.overload_name(), std::move(arguments)};
  {
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    const c10::impl::ExcludeDispatchKeyGuard no_autocast(c10::autocast_dispatch_keyset);
    compose.callBoxed(call);
  }
  if (call[0].isNone()) return false;
  torch::jit::drop(stack, count);
  for (const IValue& result : call[0].toListRef()) stack.push_back(result);
  return true;
}

}  // namespace

void report_fallback(const std::string& name, c10::Device device, at::TensorList tensors) {
  const bool needs_fp64 = std::ranges::any_of(tensors, [](const Tensor& tensor) {
    return c10::toRealValueType(tensor.scalar_type()) == at::kDouble;
  });
  const char* cause =
      needs_fp64 && !has_fp64(device.index()) ? " (this npu device has no float64)" : "";
  const FallbackMode mode = settings.fallback;
  TORCH_CHECK(mode != FallbackMode::Error, name, " has no npu kernel for these arguments", cause,
              ", and the CPU fallback is set to \"error\"");
  static auto& announced = *new std::set<std::string>;
  auto lock = lock_runtime();
  ++counters.fallbacks[name];
  if (mode != FallbackMode::Warn || !announced.insert(name).second) return;
  // A warning handler may take the GIL.
  lock.unlock();
  TORCH_WARN(name, " has no npu kernel for these arguments", cause,
             " and falls back to the CPU, which is slow. torch_accel.stats().fallbacks counts such "
             "calls.");
}

void cpu_fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::FunctionSchema& schema = op.schema();
  const auto arguments = torch::jit::last(*stack, schema.arguments().size());
  const DeviceArguments found = find_device_arguments(schema, arguments);
  if (run_composition(schema, *stack)) return;
  TORCH_CHECK_NOT_IMPLEMENTED(op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU),
                              schema.name(),
                              " has no npu kernel, and no CPU kernel to fall back to");
  const HostMirror mirror(found.tensors);

  torch::jit::Stack on_host;
  for (const IValue& argument : arguments) {
    on_host.push_back(map_tensors(argument, [&](const Tensor& tensor) {
      return tensor.is_cpu() ? tensor : mirror.host(tensor);
    }));
  }
  // The CPU goes first, so that a bad call gets PyTorch's own error in every mode.
  run_on_host(op, on_host, found.device);
  std::vector<Tensor> involved = found.tensors;
  for (const IValue& result : on_host) {
    for_each_tensor(result, [&](const Tensor& tensor) { involved.push_back(tensor); });
  }
  report_fallback(schema.name(), found.device, involved);

  for (const Tensor& tensor : found.written) mirror.write_back(tensor);
  torch::jit::drop(*stack, arguments.size());
  for (const IValue& result : on_host) {
    stack->push_back(map_tensors(
        result, [&](const Tensor& tensor) { return mirror.to_device(tensor, found.device); }));
  }
}

// The dispatcher prefers any composite kernel to this, so composites still run on the device.
TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<cpu_fallback>());
}

}  // namespace npu::aten
