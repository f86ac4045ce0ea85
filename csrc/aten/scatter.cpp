// The structured indexing operators: gather, the scatters, index_add, index_copy and index_reduce.
#include <ATen/ScalarOps.h>
#include <ATen/native/ReductionType.h>

#include "aten/selection.h"
#include "aten/structured.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

using at::native::ReductionType;

constexpr FaultSite kGather{Fault::IndexOutOfRange, "gather"};
constexpr FaultSite kScatter{Fault::IndexOutOfRange, "scatter"};
constexpr FaultSite kIndexAdd{Fault::IndexOutOfRange, "index_add"};
constexpr FaultSite kIndexCopy{Fault::IndexOutOfRange, "index_copy"};
constexpr FaultSite kIndexReduce{Fault::IndexOutOfRange, "index_reduce"};

// Raises if the dtype cannot hold the value.
Tensor on_host(const Scalar& value, const Tensor& like) {
  return at::detail::scalar_tensor_static(value, like.scalar_type(), at::kCPU);
}

// Copies `self` to `out`, and returns whether there is anything to write over it.
bool start_from(const Tensor& self, const Tensor& index, const Tensor& out) {
  check_same_device(out.device(), self.device());
  if (!out.is_same(self)) out.copy_(self);
  return index.numel() > 0;
}

// `select_in` makes the operator's selection in any tensor with the shape of `out`.
template <class SelectIn>
void reduce_into(const Tensor& out, SelectIn select_in, const Walk& source, ReductionType reduction,
                 bool include_self) {
  const Selection selection = select_in(out);
  if (reduction == ReductionType::MAX || reduction == ReductionType::MIN) {
    if (!include_self) selection.write(source);
    return selection.combine(reduction == ReductionType::MAX ? "m_max($0, $1)" : "m_min($0, $1)",
                             source);
  }
  if (!include_self) selection.write(on_host(int{reduction == ReductionType::PROD}, out));
  if (reduction == ReductionType::PROD) {
    return selection.in_math_type(
        [&](const Selection& products) { products.combine("m_mul($0, $1)", source); });
  }
  selection.add(source);
  if (reduction != ReductionType::MEAN) return;

  const Tensor counts = new_tensor(out.device(), at::kLong, out.sizes()).fill_(int{include_self});
  select_in(counts).add(on_host(1, counts));
  Op op("mean", out.device(), out.sizes());
  const Value sum = op.load(out), count = compute("m_max($0, $1)", {op.load(counts), 1});
  op.store(out, out.is_floating_point()
                    ? sum / count.to(sum.type())
                    : compute("m_div_floor($0, $1)", {sum.to(at::kLong), count}));
  op.submit();
}

void scatter(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
             const Tensor& out, std::optional<ReductionType> reduction = {},
             bool include_self = true) {
  if (!start_from(self, index, out)) return;
  const auto select_in = [&](const Tensor& to) {
    return Selection::elements(kScatter, to, dim, index);
  };
  // The source may be larger than the index.
  const Walk source = src.dim() == 0 ? Walk(src) : Walk(src, src.strides());
  reduction ? reduce_into(out, select_in, source, *reduction, include_self)
            : select_in(out).write(source);
}

ReductionType legacy_reduction(std::string_view name) {
  return at::native::get_operator_enum(name, /*use_new_options=*/false);
}

// meta() compares the source with `self` only if neither is 0-dim.
Selection slices_for(const FaultSite& site, const Tensor& to, int64_t dim, const Tensor& index,
                     const Tensor& source) {
  Selection selection = Selection::slices(site, to, dim, at_least_1d(index));
  TORCH_CHECK(source.numel() == c10::multiply_integers(selection.shape()), site.what,
              "(): a source of shape ", source.sizes(), " cannot fill slices of shape ",
              selection.shape());
  return selection;
}

}  // namespace

NPU_STRUCTURED(gather)(const Tensor& self, int64_t dim, const Tensor& index, bool /*sparse_grad*/,
                       const Tensor& out) {
  if (index.numel() > 0) Selection::elements(kGather, self, dim, index).read(out);
}

NPU_STRUCTURED(scatter_src)(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
                            const Tensor& out) {
  scatter(self, dim, index, src, out);
}

NPU_STRUCTURED(scatter_value)(const Tensor& self, int64_t dim, const Tensor& index,
                              const Scalar& value, const Tensor& out) {
  scatter(self, dim, index, on_host(value, self), out);
}

NPU_STRUCTURED(scatter_reduce)(const Tensor& self, int64_t dim, const Tensor& index,
                               const Tensor& src, std::string_view reduce, const Tensor& out) {
  scatter(self, dim, index, src, out, legacy_reduction(reduce));
}

NPU_STRUCTURED(scatter_value_reduce)(const Tensor& self, int64_t dim, const Tensor& index,
                                     const Scalar& value, std::string_view reduce,
                                     const Tensor& out) {
  scatter(self, dim, index, on_host(value, self), out, legacy_reduction(reduce));
}

NPU_STRUCTURED(scatter_add)(const Tensor& self, int64_t dim, const Tensor& index, const Tensor& src,
                            const Tensor& out) {
  scatter(self, dim, index, src, out, ReductionType::SUM);
}

NPU_STRUCTURED(scatter_reduce_two)(const Tensor& self, int64_t dim, const Tensor& index,
                                   const Tensor& src, std::string_view reduce, bool include_self,
                                   const Tensor& out) {
  scatter(self, dim, index, src, out, at::native::get_reduction_enum(reduce), include_self);
}

NPU_STRUCTURED(index_add)(const Tensor& self, int64_t dim, const Tensor& index,
                          const Tensor& source, const Scalar& alpha, const Tensor& out) {
  if (!start_from(self, index, out)) return;
  slices_for(kIndexAdd, out, dim, index, source).add(source, alpha);
}

NPU_STRUCTURED(index_copy)(const Tensor& self, int64_t dim, const Tensor& index,
                           const Tensor& source, const Tensor& out) {
  if (!start_from(self, index, out)) return;
  slices_for(kIndexCopy, out, dim, index, source).write(source);
}

NPU_STRUCTURED(index_reduce)(const Tensor& self, int64_t dim, const Tensor& index,
                             const Tensor& source, std::string_view reduce, bool include_self,
                             const Tensor& out) {
  if (!start_from(self, index, out)) return;
  const auto select_in = [&](const Tensor& to) {
    return slices_for(kIndexReduce, to, dim, index, source);
  };
  reduce_into(out, select_in, source, at::native::get_reduction_enum(reduce), include_self);
}

}  // namespace npu::aten
