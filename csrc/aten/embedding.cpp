#include <ATen/TensorUtils.h>

#include "aten/registration.h"
#include "aten/selection.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

constexpr FaultSite kForward{Fault::IndexOutOfRange, "embedding"};
constexpr FaultSite kBackward{Fault::IndexOutOfRange, "embedding_backward"};
constexpr FaultSite kRenorm{Fault::IndexOutOfRange, "embedding_renorm_"};

Selection rows_of(const FaultSite& site, const Tensor& table, const Tensor& indices,
                  bool wraps = false) {
  TORCH_CHECK(table.dim() == 2, "'weight' must be 2-D");
  at::checkScalarTypes(site.what, {indices, "indices", 1}, {at::kLong, at::kInt});
  return Selection::slices(site, table, 0, indices, wraps);
}

Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t /*padding_idx*/,
                 bool /*scale_grad_by_freq*/, bool /*sparse*/) {
  const Selection rows = rows_of(kForward, weight, indices);
  Tensor out = new_tensor(weight.device(), weight.scalar_type(), rows.shape());
  rows.read(out);
  return out;
}

// How often each index occurs, in the shape of `indices` with a last dimension of 1.
Tensor frequencies(const Tensor& indices, int64_t num_weights) {
  const Tensor counts = new_tensor(indices.device(), at::kLong, {num_weights, 1}).zero_();
  rows_of(kBackward, counts, indices).add(indices.new_ones({}));
  return embedding(counts, indices, -1, false, false);
}

Tensor embedding_backward(const Tensor& grad, const Tensor& indices, int64_t num_weights,
                          int64_t padding_idx, bool scale_grad_by_freq) {
  const int64_t width = grad.size(-1);
  Tensor table = new_tensor(grad.device(), grad.scalar_type(), {num_weights, width}).zero_();
  rows_of(kBackward, table, indices).in_math_type([&](const Selection& rows) {
    Op op(kBackward.what, grad.device(), rows.shape(), rows.colliding());
    Value value = op.load(grad.sizes() == rows.shape() ? grad : grad.reshape(rows.shape()));
    if (scale_grad_by_freq)
      value = value / op.load(frequencies(indices, num_weights)).to(value.type());
    const auto [offset, valid] = rows.locate(op);
    const Value is_padding =
        test("$0 == $1", {op.load(indices.unsqueeze(-1)).to(at::kLong), padding_idx});
    op.scatter(rows.walk(), offset, value, test("$0 & !$1", {valid, is_padding}), true);
    op.submit();
  });
  return table;
}

// Works on a copy of the rows, so that a repeated index is scaled only once.
Tensor& embedding_renorm_(Tensor& self, const Tensor& indices, double max_norm, double norm_type) {
  const Selection selection = rows_of(kRenorm, self, indices, /*wraps=*/true);
  const Tensor rows = new_tensor(self.device(), self.scalar_type(), selection.shape());
  selection.read(rows);
  const Tensor norms = rows.norm(norm_type, -1, /*keepdim=*/true);
  Op op(kRenorm.what, self.device(), rows.sizes());
  op.store(rows, compute("$1 > $2 ? $0 * ($2 / ($1 + ($T)1e-7f)) : $0",
                         {op.load(rows), op.load(norms), max_norm}));
  op.submit();
  selection.write(rows);
  return self;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "embedding", embedding);
  implement(library, "embedding_dense_backward", embedding_backward);
  implement(library, "embedding_renorm_", embedding_renorm_);
}

}  // namespace
}  // namespace npu::aten
