// Reductions that compare: maxima, minima, their indices, all, any and equal.
#include <ATen/native/Resize.h>

#include "aten/reduction.h"
#include "aten/registration.h"
#include "aten/structured.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

using at::OptionalIntArrayRef;
using OptionalDim = std::optional<int64_t>;

DimSet one_or_all(const Tensor& self, OptionalDim dim) {
  return named_dims(self, dim ? IntArrayRef(*dim) : IntArrayRef());
}

// Either output may be undefined.
void find_extreme(const char* name, Reducer reducer, const Tensor& self, DimSet dims,
                  const Tensor& values, const Tensor& indices = {}) {
  Reduction op(name, self, dims);
  const Value x = op.load(self), extreme = op.reduce(reducer, x);
  if (values.defined()) op.store_result(values, extreme);
  if (indices.defined()) {
    const Value position = op.position(op.count() <= INT32_MAX ? at::kInt : at::kLong);
    // Any NaN makes the extreme NaN. The last index stands in elsewhere, so none is out of range.
    const Value matches = test("$0 == $1 || $0 != $0", {x, extreme});
    op.store_result(indices, op.reduce(Reducer::Min, select(matches, position, op.count() - 1)));
  }
  op.submit();
}

template <Reducer reducer>
Tensor& overall_extreme_out(const Tensor& self, Tensor& out) {
  const char* name = reducer == Reducer::Max ? "max" : "min";
  TORCH_CHECK(self.numel() > 0, name,
              "(): Expected reduction dim to be specified for "
              "input.numel() == 0. Specify the reduction dim with the 'dim' argument.");
  TORCH_CHECK(c10::canCast(self.scalar_type(), out.scalar_type()), name, "(): result type ",
              self.scalar_type(), " can't be cast to the desired output type ", out.scalar_type());
  at::native::resize_output(out, {});
  find_extreme(name, reducer, self, one_or_all(self, {}), out);
  return out;
}

template <Reducer reducer>
Tensor overall_extreme(const Tensor& self) {
  Tensor out = self.new_empty({});
  return overall_extreme_out<reducer>(self, out);
}

// The identities of Max and Min are negative and positive, which also answers for an empty row.
Value quantify(Reduction& op, Reducer reducer, Value truth) {
  return test("$0 > 0", {op.reduce(reducer, truth)});
}

void all_or_any(Reducer reducer, const Tensor& self, DimSet dims, const Tensor& out) {
  Reduction op(reducer == Reducer::Min ? "all" : "any", self, dims);
  op.store_result(out, quantify(op, reducer, op.load(self).to(at::kBool)));
  op.submit();
}

// Unlike other reductions, all and any take an empty list literally.
DimSet listed_or_all(const Tensor& self, OptionalIntArrayRef dims) {
  return dims && dims->empty() ? DimSet() : named_dims(self, dims);
}

bool equal(const Tensor& self, const Tensor& other) {
  check_same_device(self.device(), other.device());
  if (self.sizes() != other.sizes()) return false;
  const ScalarType common = c10::promoteTypes(self.scalar_type(), other.scalar_type());
  Reduction op("equal", self, one_or_all(self, {}));
  const Value same = test("$0 == $1", {op.load(self).to(common), op.load(other).to(common)});
  const Tensor out = op.emit(quantify(op, Reducer::Min, same), at::kBool);
  op.submit();
  return out.item<bool>();
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "max", overall_extreme<Reducer::Max>);
  implement(library, "min", overall_extreme<Reducer::Min>);
  implement(library, "max.unary_out", overall_extreme_out<Reducer::Max>);
  implement(library, "min.unary_out", overall_extreme_out<Reducer::Min>);
  implement(library, "equal", equal);
}

}  // namespace

NPU_STRUCTURED(amax)(const Tensor& self, IntArrayRef dims, bool, const Tensor& out) {
  find_extreme("amax", Reducer::Max, self, named_dims(self, dims), out);
}

NPU_STRUCTURED(amin)(const Tensor& self, IntArrayRef dims, bool, const Tensor& out) {
  find_extreme("amin", Reducer::Min, self, named_dims(self, dims), out);
}

NPU_STRUCTURED(aminmax)(const Tensor& self, OptionalDim dim, bool, const Tensor& min,
                        const Tensor& max) {
  Reduction op("aminmax", self, one_or_all(self, dim));
  const Value x = op.load(self);
  op.store_result(min, op.reduce(Reducer::Min, x));
  op.store_result(max, op.reduce(Reducer::Max, x));
  op.submit();
}

NPU_STRUCTURED(max_dim)(const Tensor& self, int64_t dim, bool, const Tensor& values,
                        const Tensor& indices) {
  find_extreme("max", Reducer::Max, self, one_or_all(self, dim), values, indices);
}

NPU_STRUCTURED(min_dim)(const Tensor& self, int64_t dim, bool, const Tensor& values,
                        const Tensor& indices) {
  find_extreme("min", Reducer::Min, self, one_or_all(self, dim), values, indices);
}

NPU_STRUCTURED(argmax)(const Tensor& self, OptionalDim dim, bool, const Tensor& out) {
  TORCH_CHECK(self.scalar_type() != at::kBool, "argmax(): does not support bool input");
  find_extreme("argmax", Reducer::Max, self, one_or_all(self, dim), {}, out);
}

NPU_STRUCTURED(argmin)(const Tensor& self, OptionalDim dim, bool, const Tensor& out) {
  TORCH_CHECK(self.scalar_type() != at::kBool, "argmin(): does not support bool input");
  find_extreme("argmin", Reducer::Min, self, one_or_all(self, dim), {}, out);
}

NPU_STRUCTURED(all)(const Tensor& self, const Tensor& out) {
  all_or_any(Reducer::Min, self, one_or_all(self, {}), out);
}

NPU_STRUCTURED(all_dim)(const Tensor& self, int64_t dim, bool, const Tensor& out) {
  all_or_any(Reducer::Min, self, one_or_all(self, dim), out);
}

NPU_STRUCTURED(all_dims)(const Tensor& self, OptionalIntArrayRef dims, bool, const Tensor& out) {
  all_or_any(Reducer::Min, self, listed_or_all(self, dims), out);
}

NPU_STRUCTURED(any)(const Tensor& self, const Tensor& out) {
  all_or_any(Reducer::Max, self, one_or_all(self, {}), out);
}

NPU_STRUCTURED(any_dim)(const Tensor& self, int64_t dim, bool, const Tensor& out) {
  all_or_any(Reducer::Max, self, one_or_all(self, dim), out);
}

NPU_STRUCTURED(any_dims)(const Tensor& self, OptionalIntArrayRef dims, bool, const Tensor& out) {
  all_or_any(Reducer::Max, self, listed_or_all(self, dims), out);
}

}  // namespace npu::aten
