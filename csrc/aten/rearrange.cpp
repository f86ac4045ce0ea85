// Operators that move elements to places known on the host.
#include <ATen/WrapDimUtilsMulti.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/roll_native.h>

#include "aten/registration.h"
#include "aten/structured.h"

namespace npu::aten {
namespace {

// `keeps` compares an element's diagonal with the given one.
void triangle(const char* name, const char* keeps, const Tensor& self, int64_t diagonal,
              const Tensor& out) {
  Op op(name, self.device(), self.sizes());
  at::DimVector column_minus_row(self.dim() - 2, 0);
  column_minus_row.append({-1, 1});
  op.store(out, select(test(keeps, {op.index(column_minus_row), diagonal}), op.load(self), 0));
  op.submit();
}

Tensor flip(const Tensor& self, IntArrayRef dims) {
  const auto flipped = at::dim_list_to_bitset(dims, self.dim());
  at::DimVector strides(self.strides());
  int64_t offset = 0;
  for (int64_t d = 0; d < self.dim(); ++d) {
    if (!flipped[d]) continue;
    offset += (self.size(d) - 1) * strides[d];
    strides[d] = -strides[d];
  }
  Tensor out = at::empty_like(self);
  Op op("flip", self.device(), self.sizes());
  op.store(out, op.load({self, strides, offset}));
  op.submit();
  return out;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "flip", flip);
  implement(library, "roll", at::native::roll);  // Made of narrow and cat.
}

}  // namespace

// One copy to an input, so that each can fuse with the operator that made it.
NPU_STRUCTURED(cat)(const at::ITensorListRef& tensors, int64_t dim, const Tensor& out) {
  int64_t position = 0;
  for (const Tensor& part : tensors) {
    if (part.numel() == 0) continue;
    Op op("cat", out.device(), part.sizes());
    op.store({out, out.strides(), position * out.stride(dim)}, op.load(part));
    op.submit();
    position += part.size(dim);
  }
}

NPU_STRUCTURED(tril)(const Tensor& self, int64_t diagonal, const Tensor& out) {
  triangle("tril", "$0 <= $1", self, diagonal, out);
}

NPU_STRUCTURED(triu)(const Tensor& self, int64_t diagonal, const Tensor& out) {
  triangle("triu", "$0 >= $1", self, diagonal, out);
}

}  // namespace npu::aten
