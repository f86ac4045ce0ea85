#include "aten/softmax.h"

#include <cmath>

#include "aten/registration.h"
#include "aten/structured.h"

namespace npu::aten {
namespace {

Value exp(Value x) {
  return compute("m_exp($0)", {x});
}

Value log(Value x) {
  return compute("m_log($0)", {x});
}

Reduction along(const char* name, const Tensor& input, int64_t dim) {
  check_floating(name, input);
  return {name, input, named_dims(input, IntArrayRef(dim))};
}

Tensor safe_softmax(const Tensor& self, int64_t dim, std::optional<ScalarType> dtype) {
  const Tensor out = self.new_empty(self.sizes(), dtype.value_or(self.scalar_type()));
  Reduction op = along("_safe_softmax", out, dim);
  store_safe_softmax(op, op.load(self).to(out.scalar_type()), out);
  op.submit();
  return out;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "_safe_softmax", safe_softmax);
}

}  // namespace

Value store_safe_softmax(Reduction& op, Value x, const Tensor& out) {
  const Value peak = op.reduce(Reducer::Max, x);
  const Value open = test("$0 != $1", {peak, -INFINITY});
  const Value shift = select(open, peak, 0);
  const Value weight = op.stash(out, exp(x - shift));
  const Value total = select(open, op.sum(weight), 1);
  op.store(out, weight * compute("1 / $0", {total}));
  return shift + log(total);
}

NPU_STRUCTURED(_softmax)(const Tensor& self, int64_t dim, bool, const Tensor& out) {
  Reduction op = along("softmax", self, dim);
  const Value x = op.load(self);
  const Value weight = op.stash(out, exp(x - op.reduce(Reducer::Max, x)));
  op.store(out, weight * compute("1 / $0", {op.sum(weight)}));
  op.submit();
}

NPU_STRUCTURED(_log_softmax)(const Tensor& self, int64_t dim, bool, const Tensor& out) {
  Reduction op = along("log_softmax", self, dim);
  const Value x = op.load(self), shifted = x - op.reduce(Reducer::Max, x);
  op.store(out, shifted - log(op.sum(exp(shifted))));
  op.submit();
}

NPU_STRUCTURED(_softmax_backward_data)(const Tensor& grad, const Tensor& output, int64_t dim,
                                       ScalarType, const Tensor& grad_input) {
  check_gradient_shape("softmax_backward", grad, output);
  Reduction op = along("softmax_backward", grad, dim);
  const Value g = op.load(grad), y = op.load(output);
  op.store(grad_input, y * (g - op.sum(g * y)));
  op.submit();
}

NPU_STRUCTURED(_log_softmax_backward_data)(const Tensor& grad, const Tensor& output, int64_t dim,
                                           ScalarType, const Tensor& grad_input) {
  check_gradient_shape("log_softmax_backward", grad, output);
  Reduction op = along("log_softmax_backward", grad, dim);
  const Value g = op.load(grad);
  op.store(grad_input, g - exp(op.load(output)) * op.sum(g));
  op.submit();
}

}  // namespace npu::aten
