// Random choices among a tensor's elements: dropout, permutations and multinomial draws.
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones_like.h>
#include <ATen/ops/searchsorted.h>

#include "aten/out_variant.h"
#include "aten/random_op.h"

namespace npu::aten {
namespace {

constexpr FaultSite kBadWeight{
    Fault::BadValue, "multinomial: probability tensor contains either `inf`, `nan` or element < 0"};
constexpr FaultSite kNoWeight{Fault::BadValue,
                              "invalid multinomial distribution (sum of probabilities <= 0)"};

// A product rather than a choice, so that a dropped NaN stays NaN, as on the CPU.
Value drop(Value value, Value kept, double scale) {
  return value * kept.to(value.type()) * scale;
}

std::tuple<Tensor, Tensor> dropout(const Tensor& input, double p, std::optional<bool> train) {
  const auto mask_options = input.options().dtype(at::kBool);
  if (!train.value_or(true)) return {input.clone(), at::ones_like(input, mask_options)};
  TORCH_CHECK(p >= 0 && p <= 1, "dropout probability has to be between 0 and 1, but got ", p);
  TORCH_CHECK(input.is_floating_point(),
              "result type Float can't be cast to the desired output type ", input.scalar_type());
  Tensor out = at::empty_like(input), mask = at::empty_like(input, mask_options);
  RandomOp op("dropout", input, std::nullopt);
  const Value kept = test("$0 >= $1", {op.unit(at::kFloat), p});
  op.store(out, drop(op.load(input), kept, p == 1 ? 0 : 1 / (1 - p)));
  op.store(mask, kept);
  op.submit();
  return {std::move(out), std::move(mask)};
}

Tensor dropout_backward(const Tensor& grad, const Tensor& mask, double scale) {
  if (!grad.is_floating_point() || grad.sizes() != mask.sizes()) return grad.mul(mask).mul(scale);
  Tensor out = at::empty_like(grad);
  Op op("dropout_backward", grad.device(), grad.sizes());
  op.store(out, drop(op.load(grad), op.load(mask), scale));
  op.submit();
  return out;
}

// Sorts 64-bit keys, among which ties are too rare to bias the order.
Tensor& randperm(int64_t n, OptionalGenerator generator, Tensor& out) {
  TORCH_CHECK(n >= 0, "n must be non-negative, got ", n);
  at::native::check_supported_max_int_with_precision(n, out);
  out.resize_({n});
  const Tensor keys = new_tensor(out.device(), at::kLong, {n});
  RandomOp op("randperm", keys, generator);
  op.store(keys, op.bits());
  op.submit();
  return out.copy_(keys.argsort());
}

// Each row over its largest weight, so that sums cannot overflow. Invalid weights become 0.
Tensor checked_weights(const Tensor& self) {
  Tensor out = new_tensor(self.device(), kernels::math_type(self.scalar_type()), self.sizes());
  Op op("multinomial", self.device(), self.sizes(), {self.dim() - 1});
  const Value weight = op.load(self), none = op.scalar(0, at::kLong);
  const Value usable = test("($0 >= 0) & ($0 < $1)", {weight, INFINITY});
  // A row with an invalid weight must report that fault, and not the other.
  const Value largest = op.reduce(Reducer::Max, select(usable, weight, 1));
  const Value valid =
      test("$0 & $1", {op.program.check(usable, kBadWeight, none, none),
                       op.program.check(test("$0 > 0", {largest}), kNoWeight, none, none)});
  op.store(out, select(valid, weight / largest, 0));
  op.submit();
  return out;
}

Tensor& multinomial(const Tensor& self, int64_t samples, bool replacement,
                    OptionalGenerator generator, Tensor& out) {
  TORCH_CHECK(self.dim() == 1 || self.dim() == 2, "prob_dist must be 1 or 2 dim");
  TORCH_CHECK(
      self.is_floating_point(),
      "multinomial only supports floating-point dtypes for input, got: ", self.scalar_type());
  TORCH_CHECK(samples > 0, "cannot sample n_sample <= 0 samples");
  TORCH_CHECK(replacement || samples <= self.size(-1),
              "cannot sample n_sample > prob_dist.size(-1) samples without replacement");
  TORCH_CHECK(self.size(-1) > 0, kNoWeight.what);
  at::DimVector shape(self.sizes());
  shape.back() = samples;
  make_or_resize(out, self.device(), at::kLong, shape);
  const Tensor weights = checked_weights(self);
  const ScalarType type = weights.scalar_type();

  if (!replacement && samples > 1) {
    // A race: each category arrives after an exponential time with its weight as the rate.
    RandomOp op("multinomial", weights, generator);
    op.store(weights, op.load(weights) / op.exponential(type));
    op.submit();
    return out.copy_(std::get<1>(weights.topk(samples)));
  }
  // Points in (0, total], so that a category without weight is never the first to reach one.
  const Tensor sums = weights.cumsum(-1), points = new_tensor(self.device(), type, shape);
  RandomOp op("multinomial", points, generator);
  op.store(points, compute("(1 - $0) * $1", {op.unit(type), op.load(sums.narrow(-1, -1, 1))}));
  op.submit();
  return at::searchsorted_out(out, sums, points);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "native_dropout", dropout);
  implement(library, "native_dropout_backward", dropout_backward);
  implement(library, "randperm.generator_out", randperm);
  implement_with_out<multinomial>(library, "multinomial", "multinomial.out");
}

}  // namespace
}  // namespace npu::aten
