#include "aten/pointwise.h"

#include <ATen/MemoryOverlap.h>

#include "aten/scalars.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

constexpr FaultSite kZeroDivisor{Fault::DivisionByZero, "integer division by zero"};
constexpr int64_t kUnitStride = 1;

const Formula* choose(const Pointwise& call, ScalarType dtype) {
  const int bit = dtype == at::kBool ? 1 : c10::isFloatingType(dtype) ? 4 : 2;
  for (const Formula& formula : call.formulas) {
    if (formula.applies && formula.dtypes & bit) return &formula;
  }
  return nullptr;
}

Value load_input(Op& op, const Input& input, ScalarType dtype, bool is_test, bool flat) {
  const Tensor* tensor = input.tensor;
  if (tensor && !(tensor->is_cpu() && tensor->dim() == 0)) {
    return op.load(flat ? Walk(*tensor, kUnitStride) : Walk(*tensor)).to(dtype);
  }
  // As on the CPU, a number keeps its precision in half-precision arithmetic, but not in a test.
  const Value value = op.scalar(tensor ? host_scalar(*tensor) : input.number, dtype);
  return is_test || (tensor && !c10::isFloatingType(dtype)) ? value.to(dtype) : value;
}

void emit(const Pointwise& call, const Formula& formula, const Tensor& out, ScalarType dtype,
          bool flat) {
  const int64_t count = out.numel();
  Op op(call.name, out.device(), flat ? IntArrayRef(count) : out.sizes());
  op.tensors_outlive_it = true;
  c10::SmallVector<Value, 8> values;
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    if (formula.uses >> i & 1) {
      values.push_back(load_input(op, call.inputs[i], dtype, formula.is_test, flat));
    }
  }
  const ScalarType type = formula.is_test ? at::kBool : kernels::math_type(dtype);
  Value result = op.program.apply(formula.text, type, values);
  if (formula.divisor >= 0) {
    const Value divisor = values[formula.divisor];
    result = select(op.program.check(test("$0 != 0", {divisor}), kZeroDivisor, divisor, divisor),
                    result, 0);
  }
  if (!formula.is_test && out.scalar_type() != dtype) result = result.to(dtype);
  op.store(flat ? Walk(out, kUnitStride) : Walk(out), result);
  op.submit();
}

// The first device tensor, if the call is plain.
const Tensor* plain_model(std::span<const Input> inputs) {
  const Tensor* model = nullptr;
  for (const Input& input : inputs) {
    const Tensor* tensor = input.tensor;
    if (!tensor || tensor->unsafeGetTensorImpl()->is_wrapped_number()) {
      if (tensor ? tensor->scalar_type() == at::kBool : input.number.isBoolean()) return nullptr;
      continue;
    }
    if (!model) model = tensor;
    if (!tensor->is_privateuseone() || !tensor->is_contiguous() ||
        tensor->dtype() != model->dtype() || tensor->device() != model->device() ||
        tensor->sizes() != model->sizes()) {
      return nullptr;
    }
  }
  return model && model->is_floating_point() ? model : nullptr;
}

}  // namespace

Tensor Pointwise::run_plain() const {
  const Tensor* model = plain_model(inputs);
  const Formula* formula = model ? choose(*this, model->scalar_type()) : nullptr;
  if (!formula) return {};
  const ScalarType dtype = model->scalar_type();
  Tensor out = new_tensor(model->device(), formula->is_test ? at::kBool : dtype, model->sizes());
  emit(*this, *formula, out, dtype, true);
  return out;
}

bool Pointwise::run_plain_in_place(const Tensor& self) const {
  const Formula* formula =
      plain_model(inputs) == &self ? choose(*this, self.scalar_type()) : nullptr;
  if (!formula) return false;
  for (const Input& input : inputs.subspan(1)) {
    if (input.tensor && input.tensor->is_alias_of(self))
      at::assert_no_partial_overlap(self, *input.tensor);
  }
  emit(*this, *formula, self, self.scalar_type(), true);
  return true;
}

void Pointwise::run(const Tensor& out, ScalarType dtype) const {
  const Formula* formula = choose(*this, dtype);
  if (!formula || (dtype == at::kDouble && !has_fp64(out.get_device()))) throw Unsupported();
  emit(*this, *formula, out, dtype, false);
}

Tensor Pointwise::promote_and_run(const Tensor& out, bool integers_to_float) const {
  at::TensorIteratorConfig config;
  config.allow_cpu_scalars(true)
      .promote_inputs_to_common_dtype(true)
      .promote_integer_inputs_to_float(integers_to_float)
      .add_output(out);
  if (!formulas[0].is_test) {
    config.cast_common_dtype_to_outputs(true).enforce_safe_casting_to_output(true);
  } else if (!out.defined()) {
    config.declare_static_dtype(at::kBool);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].tensor && formulas[0].uses >> i & 1) config.add_const_input(*inputs[i].tensor);
  }
  const at::TensorIterator iterator = config.build();
  run(iterator.output(), iterator.common_dtype());
  return iterator.output();
}

double largest(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kHalf:
      return std::numeric_limits<at::Half>::max();
    case at::kBFloat16:
      return std::numeric_limits<at::BFloat16>::max();
    case at::kFloat:
      return std::numeric_limits<float>::max();
    default:
      return std::numeric_limits<double>::max();
  }
}

}  // namespace npu::aten
