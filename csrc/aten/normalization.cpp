#include "aten/normalization.h"

#include <ATen/ops/empty.h>

#include "aten/tensors.h"

namespace npu::aten {

ScalarType parameter_dtype(const char* name, const Tensor& input,
                           std::initializer_list<Tensor> parameters) {
  check_floating(name, input);
  std::optional<ScalarType> shared;
  for (const Tensor& parameter : parameters) {
    if (!parameter.defined()) continue;
    const ScalarType dtype = parameter.scalar_type();
    TORCH_CHECK(dtype == input.scalar_type() || dtype == kernels::math_type(input.scalar_type()),
                name, ": mixed dtype: a ", input.scalar_type(), " input cannot have ", dtype,
                " parameters");
    TORCH_CHECK(dtype == shared.value_or(dtype), name, ": mixed dtype: found both ", *shared,
                " and ", dtype, " parameters");
    shared = dtype;
  }
  return shared.value_or(input.scalar_type());
}

Tensor new_like_image(const Tensor& input) {
  const auto format =
      input.is_contiguous() ? at::MemoryFormat::Contiguous : input.suggest_memory_format();
  return at::empty(input.sizes(), input.options(), format);
}

Tensor save_statistic(Reduction& op, const Tensor& saved, Value value) {
  op.store_result(saved, value);
  if (saved.scalar_type() == value.type()) return saved;
  const Tensor exact = new_tensor(saved.device(), value.type(), saved.sizes());
  op.store_result(exact, value);
  return exact;
}

Moments short_row_moments(Reduction& op, Value x) {
  const Value mean = op.mean(x), deviation = x - mean;
  return {mean, op.mean(deviation * deviation)};
}

Moments long_row_moments(Reduction& op, Value x) {
  if (x.type() != at::kFloat || !has_fast_fp64(op)) return short_row_moments(op, x);
  // The square of a float is exact in a double, which has the bits to spare for the cancellation.
  const Value wide = x.to(at::kDouble), mean = op.mean(wide);
  const Value variance = compute("m_max($0 - $1 * $1, ($T)0)", {op.mean(wide * wide), mean});
  return {mean.to(at::kFloat), variance.to(at::kFloat)};
}

Value inverse_deviation(Value variance, double eps) {
  return compute("1 / m_sqrt($0 + $1)", {variance, eps});
}

}  // namespace npu::aten
