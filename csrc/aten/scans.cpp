// Running sums, products and extremes.
#include <ATen/WrapDimUtils.h>

#include "aten/out_variant.h"
#include "aten/scan_op.h"
#include "aten/selection.h"
#include "aten/structured.h"

namespace npu::aten {
namespace {

// `formula` joins the result so far, $0, with the next element, $1.
void accumulate(const char* name, const char* formula, const Scalar& identity, const Tensor& self,
                int64_t dim, const Tensor& out) {
  at::assert_no_internal_overlap(out);
  at::assert_no_partial_overlap(out, self);
  const ScalarType dtype = out.scalar_type();
  TORCH_CHECK_NOT_IMPLEMENTED(dtype != at::kBool, name, " not implemented for 'Bool'");
  // A serial float sum loses too much, and the CPU also carries a double.
  const ScalarType type = dtype == at::kFloat && has_fp64(out.device().index())
                              ? at::kDouble
                              : kernels::math_type(dtype);
  ScanOp op(name, self.device(), at_least_1d(self).sizes(), at::maybe_wrap_dim(dim, self.dim()),
            identity, type);
  const Value next = compute(formula, {op.carried, op.load(self).to(dtype).to(type)});
  op.store(out, next);
  op.run(next, /*associative=*/true);
}

Tensor& logcumsumexp(const Tensor& self, int64_t dim, Tensor& out) {
  TORCH_CHECK_NOT_IMPLEMENTED(self.is_floating_point(), "logcumsumexp not implemented for '",
                              self.scalar_type(), "'");
  make_or_resize(out, self.device(), self.scalar_type(), self.sizes());
  // The test keeps equal infinities from making a NaN.
  accumulate("logcumsumexp", "m_max($0, $1) + m_log1p(m_exp($0 == $1 ? 0 : -m_abs($0 - $1)))",
             -INFINITY, self, dim, out);
  return out;
}

// Carries the position of the best element. `beats` says whether $0 replaces the best, $1.
void running_extreme(const char* name, const char* beats, const Tensor& self, const Tensor& values,
                     const Tensor& indices, int64_t dim) {
  dim = at::maybe_wrap_dim(dim, self.dim());
  const Tensor input = at_least_1d(self);
  at::DimVector row_start(input.strides());
  row_start[dim] = 0;
  ScanOp op(name, self.device(), input.sizes(), dim, 0, at::kLong);
  const Value value = op.load(input);
  const Value best =
      op.gather({input, row_start}, op.carried * input.stride(dim), op.scalar(true, at::kBool));
  const Value wins = test(beats, {value, best});
  const Value position = select(wins, op.coordinate(dim), op.carried);
  op.store(values, select(wins, value, best));
  op.store(indices, position);
  op.run(position);
}

void cummax(const Tensor& self, Tensor& values, Tensor& indices, int64_t dim) {
  running_extreme("cummax", "($0 != $0) | ($0 >= $1)", self, values, indices, dim);
}

void cummin(const Tensor& self, Tensor& values, Tensor& indices, int64_t dim) {
  running_extreme("cummin", "($0 != $0) | ($0 <= $1)", self, values, indices, dim);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement_with_out<logcumsumexp>(library, "_logcumsumexp", "_logcumsumexp.out");
  implement(library, "_cummax_helper", cummax);
  implement(library, "_cummin_helper", cummin);
}

}  // namespace

NPU_STRUCTURED(cumsum)(const Tensor& self, int64_t dim, std::optional<ScalarType>,
                       const Tensor& out) {
  accumulate("cumsum", "m_add($0, $1)", 0, self, dim, out);
}

NPU_STRUCTURED(cumprod)(const Tensor& self, int64_t dim, std::optional<ScalarType>,
                        const Tensor& out) {
  accumulate("cumprod", "m_mul($0, $1)", 1, self, dim, out);
}

}  // namespace npu::aten
