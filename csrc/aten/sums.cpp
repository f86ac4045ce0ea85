// Reductions that add or multiply: sums, means, products, counts, variances and vector norms.
#include <ATen/native/Resize.h>

#include <cmath>

#include "aten/reduction.h"
#include "aten/registration.h"
#include "aten/structured.h"

namespace npu::aten {
namespace {

using at::OptionalIntArrayRef;
using OptionalDtype = std::optional<ScalarType>;
using OptionalScalar = const std::optional<Scalar>&;

void accumulate(const char* name, Reducer reducer, const Tensor& self, OptionalIntArrayRef dims,
                const Tensor& out) {
  Reduction op(name, self, named_dims(self, dims));
  op.store_result(out, op.reduce(reducer, op.load(self).to(out.scalar_type())));
  op.submit();
}

ScalarType total_dtype(const Tensor& self, OptionalDtype dtype) {
  return dtype.value_or(self.is_floating_point() ? self.scalar_type() : at::kLong);
}

Tensor prod(const Tensor& self, OptionalDtype dtype) {
  const Tensor out = self.new_empty({}, total_dtype(self, dtype));
  accumulate("prod", Reducer::Product, self, std::nullopt, out);
  return out;
}

Tensor& nansum_out(const Tensor& self, OptionalIntArrayRef dims, bool keepdim, OptionalDtype dtype,
                   Tensor& out) {
  TORCH_CHECK(!dtype || *dtype == out.scalar_type(),
              "nansum: provided dtype must match dtype of result. Got ", out.scalar_type(), " and ",
              *dtype, ".");
  Reduction op("nansum", self, named_dims(self, dims));
  at::native::resize_output(out, op.result_shape(keepdim));
  op.store_result(out,
                  op.sum(compute("$0 != $0 ? ($T)0 : $0", {op.load(self)}).to(out.scalar_type())));
  op.submit();
  return out;
}

Tensor nansum(const Tensor& self, OptionalIntArrayRef dims, bool keepdim, OptionalDtype dtype) {
  Tensor out = self.new_empty({0}, total_dtype(self, dtype));
  return nansum_out(self, dims, keepdim, dtype, out);
}

Tensor count_nonzero(const Tensor& self, IntArrayRef dims) {
  Reduction op("count_nonzero", self, named_dims(self, dims));
  const Tensor out = op.emit(op.sum(test("$0 != 0", {op.load(self)}).to(at::kLong)), at::kLong);
  op.submit();
  return out;
}

enum class Spread { Variance, Deviation };

// Resizes and fills `out` and, if it is defined, `mean_out`.
void measure_spread(Spread kind, const Tensor& self, OptionalIntArrayRef dims,
                    OptionalScalar correction, bool keepdim, const Tensor& out,
                    const Tensor& mean_out = {}) {
  const char* name = kind == Spread::Variance ? "var" : "std";
  TORCH_CHECK(self.is_floating_point(),
              "std and var only support floating point and complex dtypes");
  TORCH_CHECK(out.is_floating_point(), "result type ", self.scalar_type(),
              " can't be cast to the desired output type ", out.scalar_type());
  Reduction op(name, self, named_dims(self, dims));
  const double freedom = op.count() - correction.value_or(1).toDouble();
  if (freedom <= 0) {
    TORCH_WARN(name,
               "(): degrees of freedom is <= 0. Correction should be strictly less than the "
               "reduction factor (input numel divided by output numel).");
  }
  const Value x = op.load(self).to(out.scalar_type());
  const Value rough_mean = op.mean(x), deviation = x - rough_mean;
  // The deviations' own mean is the rounding error of the first pass.
  const Value error = op.mean(deviation);
  // A deviation can fit a float although its square does not.
  const ScalarType type = kind == Spread::Deviation && has_fast_fp64(op) ? at::kDouble : x.type();
  const auto square = [&](Value value) { return compute("$0 * $0", {value.to(type)}); };
  const Value corrected =
      compute("m_max($0 - $1, ($T)0)", {op.sum(square(deviation)), square(error) * op.count()});
  const Value variance = corrected / std::max(freedom, 0.0);
  at::native::resize_output(out, op.result_shape(keepdim));
  op.store_result(out, kind == Spread::Variance ? variance : compute("m_sqrt($0)", {variance}));
  if (mean_out.defined()) {
    at::native::resize_output(mean_out, out.sizes());
    op.store_result(mean_out, compute("$1 == $1 ? $0 + $1 : $0", {rough_mean, error}));
  }
  op.submit();
}

template <Spread kind>
Tensor& spread_out(const Tensor& self, OptionalIntArrayRef dims, OptionalScalar correction,
                   bool keepdim, Tensor& out) {
  measure_spread(kind, self, dims, correction, keepdim, out);
  return out;
}

template <Spread kind>
Tensor spread(const Tensor& self, OptionalIntArrayRef dims, OptionalScalar correction,
              bool keepdim) {
  Tensor out = self.new_empty({0});
  return spread_out<kind>(self, dims, correction, keepdim, out);
}

template <Spread kind>
std::tuple<Tensor, Tensor> spread_and_mean(const Tensor& self, OptionalIntArrayRef dims,
                                           OptionalScalar correction, bool keepdim) {
  const Tensor out = self.new_empty({0}), mean = self.new_empty({0});
  measure_spread(kind, self, dims, correction, keepdim, out, mean);
  return {out, mean};
}

Value p_norm(Reduction& op, Value x, double p) {
  if (p == 0) return op.sum(test("$0 != 0", {x}).to(at::kLong));
  const Value size = compute("m_abs($0)", {x});
  // A lone element is its own norm, even if its power would overflow.
  if (p == 1 || op.count() == 1) return op.sum(size);
  if (p == 2) return compute("m_sqrt($0)", {op.sum(x * x)});
  if (p == INFINITY) return compute("m_max($0, ($T)0)", {op.reduce(Reducer::Max, size)});
  if (p == -INFINITY) return op.reduce(Reducer::Min, size);
  return compute("m_pow($0, $1)", {op.sum(compute("m_pow($0, $1)", {size, p})), 1 / p});
}

void vector_norm(const Tensor& self, OptionalScalar p, OptionalIntArrayRef dims,
                 const Tensor& out) {
  check_floating("norm", out);
  Reduction op("norm", self, named_dims(self, dims));
  op.store_result(out, p_norm(op, op.load(self).to(out.scalar_type()), p.value_or(2).toDouble()));
  op.submit();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "prod", prod);
  implement(library, "nansum", nansum);
  implement(library, "nansum.out", nansum_out);
  implement(library, "count_nonzero.dim_IntList", count_nonzero);
  implement(library, "var.correction", spread<Spread::Variance>);
  implement(library, "std.correction", spread<Spread::Deviation>);
  implement(library, "var.correction_out", spread_out<Spread::Variance>);
  implement(library, "std.correction_out", spread_out<Spread::Deviation>);
  implement(library, "var_mean.correction", spread_and_mean<Spread::Variance>);
  implement(library, "std_mean.correction", spread_and_mean<Spread::Deviation>);
}

}  // namespace

NPU_STRUCTURED(sum_dim_IntList)(const Tensor& self, OptionalIntArrayRef dims, bool, OptionalDtype,
                                const Tensor& out) {
  accumulate("sum", Reducer::Sum, self, dims, out);
}

NPU_STRUCTURED(prod_dim_int)(const Tensor& self, int64_t dim, bool, OptionalDtype,
                             const Tensor& out) {
  accumulate("prod", Reducer::Product, self, IntArrayRef(dim), out);
}

NPU_STRUCTURED(mean_dim)(const Tensor& self, OptionalIntArrayRef dims, bool, OptionalDtype,
                         const Tensor& out) {
  check_floating("mean", out);
  Reduction op("mean", self, named_dims(self, dims));
  op.store_result(out, op.mean(op.load(self).to(kernels::math_type(out.scalar_type()))));
  op.submit();
}

NPU_STRUCTURED(linalg_vector_norm)(const Tensor& self, const Scalar& p, OptionalIntArrayRef dims,
                                   bool, OptionalDtype, const Tensor& out) {
  vector_norm(self, p, dims, out);
}

NPU_STRUCTURED(norm_ScalarOpt_dim)(const Tensor& self, OptionalScalar p, IntArrayRef dims, bool,
                                   const Tensor& out) {
  vector_norm(self, p, dims, out);
}

NPU_STRUCTURED(norm_ScalarOpt_dim_dtype)(const Tensor& self, OptionalScalar p, IntArrayRef dims,
                                         bool, ScalarType, const Tensor& out) {
  vector_norm(self, p, dims, out);
}

}  // namespace npu::aten
