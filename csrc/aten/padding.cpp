// Padding that reflects the input or replicates its edge.
#include <ATen/native/Padding.h>
#include <ATen/ops/empty.h>

#include "aten/compat.h"
#include "aten/registration.h"
#include "aten/structured.h"
#include "aten/windows.h"

namespace npu::aten {
namespace {

struct Edge {
  const char* name;
  // Brings the position $0 into the range from 0 to $1.
  const char* formula;
};
constexpr Edge kReflect{"reflection_pad", "m_max($1 - m_abs($1 - m_abs($0)), ($T)0)"};
constexpr Edge kReplicate{"replication_pad", "m_clamp($0, ($T)0, $1)"};

// `padding` has a pair to a dimension, last dimension first.
Windows edge_windows(const Edge& edge, const Tensor& input, IntArrayRef padding) {
  Windows windows;
  for (int64_t d = padding.size() / 2; d-- > 0;) {
    const int64_t before = padding[2 * d], last = input.size(-1 - d) - 1;
    windows.push_back({1, [&edge, before, last](Op&, Value output, Value) {
                         return Tap{compute(edge.formula, {output - before, last})};
                       }});
  }
  return windows;
}

void pad(const Edge& edge, const Tensor& input, IntArrayRef padding, const Tensor& out) {
  sum_windows(edge.name, edge_windows(edge, input, padding), input, out);
}

void pad_backward(const Edge& edge, const Tensor& grad, IntArrayRef padding, const Tensor& out) {
  sum_windows_backward(edge.name, edge_windows(edge, out, padding), grad, out);
}

// For the operators that have no meta().
template <int rank>
at::DimVector padded_shape(const Edge& edge, const Tensor& input, IntArrayRef padding) {
  at::native::padding::NPU_CHECK_PADDING(rank, input, padding);
  at::DimVector shape(input.sizes());
  for (int d = 0; d < rank; ++d) {
    int64_t& size = shape[input.dim() - 1 - d];
    TORCH_CHECK(
        &edge != &kReflect || std::max(padding[2 * d], padding[2 * d + 1]) < size,
        "Padding size should be less than the corresponding input dimension, but got: padding ",
        padding, " for input ", input.sizes());
    size += padding[2 * d] + padding[2 * d + 1];
  }
  return shape;
}

Tensor& reflection_pad2d_out(const Tensor& self, IntArrayRef padding, Tensor& out) {
  resize_like(out, padded_shape<2>(kReflect, self, padding), self, 2);
  pad(kReflect, self, padding, out);
  return out;
}

Tensor reflection_pad2d(const Tensor& self, IntArrayRef padding) {
  Tensor out = at::empty({0}, self.options());
  return reflection_pad2d_out(self, padding, out);
}

template <const Edge& edge, int rank>
Tensor& backward_out(const Tensor& grad, const Tensor& self, IntArrayRef padding, Tensor& out) {
  const at::DimVector shape = padded_shape<rank>(edge, self, padding);
  TORCH_CHECK(grad.sizes() == IntArrayRef(shape), edge.name, ": expected grad_output of size ",
              IntArrayRef(shape), ", but got ", grad.sizes());
  resize_like(out, self.sizes(), self, rank);
  pad_backward(edge, grad, padding, out);
  return out;
}

template <const Edge& edge, int rank>
Tensor backward(const Tensor& grad, const Tensor& self, IntArrayRef padding) {
  Tensor out = at::empty({0}, self.options());
  return backward_out<edge, rank>(grad, self, padding, out);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "reflection_pad2d", reflection_pad2d);
  implement(library, "reflection_pad2d.out", reflection_pad2d_out);
  implement(library, "reflection_pad2d_backward", backward<kReflect, 2>);
  implement(library, "reflection_pad2d_backward.grad_input", backward_out<kReflect, 2>);
  implement(library, "replication_pad2d_backward", backward<kReplicate, 2>);
  implement(library, "replication_pad2d_backward.grad_input", backward_out<kReplicate, 2>);
  implement(library, "replication_pad3d_backward", backward<kReplicate, 3>);
  implement(library, "replication_pad3d_backward.grad_input", backward_out<kReplicate, 3>);
}

}  // namespace

NPU_STRUCTURED(reflection_pad1d)(const Tensor& self, IntArrayRef padding, const Tensor& out) {
  pad(kReflect, self, padding, out);
}

NPU_STRUCTURED(reflection_pad1d_backward)(const Tensor& grad, const Tensor&, IntArrayRef padding,
                                          const Tensor& out) {
  pad_backward(kReflect, grad, padding, out);
}

NPU_STRUCTURED(reflection_pad3d)(const Tensor& self, IntArrayRef padding, const Tensor& out) {
  pad(kReflect, self, padding, out);
}

NPU_STRUCTURED(reflection_pad3d_backward)(const Tensor& grad, const Tensor&, IntArrayRef padding,
                                          const Tensor& out) {
  pad_backward(kReflect, grad, padding, out);
}

NPU_STRUCTURED(replication_pad1d)(const Tensor& self, IntArrayRef padding, const Tensor& out) {
  pad(kReplicate, self, padding, out);
}

NPU_STRUCTURED(replication_pad1d_backward)(const Tensor& grad, const Tensor&, IntArrayRef padding,
                                           const Tensor& out) {
  pad_backward(kReplicate, grad, padding, out);
}

NPU_STRUCTURED(replication_pad2d)(const Tensor& self, IntArrayRef padding, const Tensor& out) {
  pad(kReplicate, self, padding, out);
}

NPU_STRUCTURED(replication_pad3d)(const Tensor& self, IntArrayRef padding, const Tensor& out) {
  pad(kReplicate, self, padding, out);
}

}  // namespace npu::aten
