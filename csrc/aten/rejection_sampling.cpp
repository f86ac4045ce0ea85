// The distributions whose samples take a varying count of random numbers.
#include <ATen/ExpandUtils.h>

#include "aten/random_op.h"
#include "aten/registration.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

constexpr FaultSite kBadRate{Fault::BadValue,
                             "invalid Poisson rate, expected rate to be non-negative"};

Tensor new_samples(const char* name, const Tensor& parameter) {
  TORCH_CHECK_NOT_IMPLEMENTED(parameter.is_floating_point(), name, " not implemented for '",
                              parameter.scalar_type(), "'");
  return new_tensor(parameter.device(), parameter.scalar_type(), parameter.sizes());
}

Tensor standard_gamma(const Tensor& shape, OptionalGenerator generator) {
  Tensor out = new_samples("gamma", shape);
  const ScalarType dtype = out.scalar_type();
  // The smallest normal number: callers take the logarithm of a sample.
  const double least = dtype == at::kDouble ? 0x1p-1022 : dtype == at::kHalf ? 0x1p-14 : 0x1p-126;
  RandomOp op("gamma", out, generator);
  const Value sample = op.sample("rare_gamma_sample($0, $1, $2, $3)", {op.load(shape)});
  op.store(out, compute("m_max($0, $1)", {sample, least}));
  op.submit();
  return out;
}

Tensor poisson(const Tensor& rates, OptionalGenerator generator) {
  Tensor out = new_samples("poisson", rates);
  RandomOp op("poisson", out, generator);
  const Value rate = op.load(rates), none = op.scalar(0, at::kLong);
  const Value valid = op.program.check(test("$0 >= 0", {rate}), kBadRate, none, none);
  op.store(out, op.sample("rare_poisson_sample($0, $1, $2, $3)", {select(valid, rate, 0)}));
  op.submit();
  return out;
}

Tensor binomial(const Tensor& count, const Tensor& prob, OptionalGenerator generator) {
  TORCH_CHECK_VALUE(
      count.is_floating_point(),
      "binomial only supports floating-point dtypes for count, got: ", count.scalar_type());
  TORCH_CHECK_VALUE(
      prob.is_floating_point(),
      "binomial only supports floating-point dtypes for prob, got: ", prob.scalar_type());
  TORCH_CHECK(count.dtype() == prob.dtype(), "Found dtype ", prob.scalar_type(), " but expected ",
              count.scalar_type());
  Tensor out = new_samples("binomial", count.expand(at::infer_size(count.sizes(), prob.sizes())));
  RandomOp op("binomial", out, generator);
  op.store(out,
           op.sample("rare_binomial_sample($0, $1, $2, $3, $4)", {op.load(count), op.load(prob)}));
  op.submit();
  return out;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "_standard_gamma", standard_gamma);
  implement(library, "poisson", poisson);
  implement(library, "binomial", binomial);
}

}  // namespace
}  // namespace npu::aten
