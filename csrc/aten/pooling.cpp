// Pooling over sliding windows.
#include <ATen/native/Pool.h>
#include <ATen/ops/empty.h>

#include "aten/registration.h"
#include "aten/structured.h"
#include "aten/windows.h"

namespace npu::aten {
namespace {

// The operator's arguments, with one entry to a spatial dimension.
struct Sliding {
  Sliding(const char* name, size_t rank, IntArrayRef kernel, IntArrayRef stride,
          IntArrayRef padding, IntArrayRef dilation = {1})
      : name(name),
        kernel(expand("kernel_size", kernel, rank)),
        stride(expand("stride", stride.empty() ? kernel : stride, rank)),
        padding(expand("padding", padding, rank)),
        dilation(expand("dilation", dilation, rank)) {}

  at::DimVector expand(const char* role, IntArrayRef values, size_t rank) const {
    TORCH_CHECK(values.size() == 1 || values.size() == rank, name, ": ", role,
                " must either be a single int, or a tuple of ", rank, " ints");
    return values.size() == 1 ? at::DimVector(rank, values[0]) : at::DimVector(values);
  }

  const char* name;
  at::DimVector kernel, stride, padding, dilation;
};

Windows plain_windows(const Sliding& s, const Tensor& input) {
  TORCH_CHECK_NOT_IMPLEMENTED(input.scalar_type() != at::kBool, '"', s.name,
                              "\" not implemented for 'Bool'");
  Windows windows;
  for (size_t d = 0; d < s.kernel.size(); ++d) {
    const int64_t size = input.size(input.dim() - s.kernel.size() + d);
    windows.push_back(sliding_window(size, s.kernel[d], s.stride[d], s.padding[d], s.dilation[d]));
  }
  return windows;
}

Windows averaging_windows(const Sliding& s, const Tensor& input, bool count_padding,
                          std::optional<int64_t> divisor) {
  TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point() || input.scalar_type() == at::kLong, '"',
                              s.name, "\" not implemented for '", input.scalar_type(), "'");
  Windows windows = plain_windows(s, input);
  for (size_t d = 0; d < windows.size(); ++d) {
    const int64_t size = input.size(input.dim() - windows.size() + d);
    const int64_t margin = count_padding ? s.padding[d] : 0;
    windows[d].locate = [=, &s, plain = windows[d].locate](Op& op, Value output, Value number) {
      Tap tap = plain(op, output, number);
      tap.divisor =
          divisor
              ? op.scalar(d == 0 ? *divisor : 1, at::kLong)
              : compute("m_min($0 + $1, $2) - m_max($0, $3)",
                        {output * s.stride[d] - s.padding[d], s.kernel[d], size + margin, -margin});
      return tap;
    };
  }
  return windows;
}

// Alone among these operators, max_pool3d has no meta() to check it.
at::DimVector checked_shape_3d(const Sliding& s, const Tensor& input, bool ceil_mode) {
  TORCH_CHECK(input.dim() == 4 || input.dim() == 5,
              "non-empty 4D or 5D (batch mode) tensor expected for input");
  at::DimVector shape(input.sizes());
  int64_t* out = &shape[input.dim() - 3];
  for (int d = 0; d < 3; ++d) {
    out[d] = at::native::pooling_output_shape(out[d], s.kernel[d], s.padding[d], s.stride[d],
                                              s.dilation[d], ceil_mode);
  }
  at::native::pool3d_shape_check(input, input.size(-4), s.kernel[0], s.kernel[1], s.kernel[2],
                                 s.stride[0], s.stride[1], s.stride[2], s.padding[0], s.padding[1],
                                 s.padding[2], s.dilation[0], s.dilation[1], s.dilation[2],
                                 input.size(-3), input.size(-2), input.size(-1), out[0], out[1],
                                 out[2], s.name);
  return shape;
}

std::tuple<Tensor&, Tensor&> max_pool3d_out(const Tensor& self, IntArrayRef kernel,
                                            IntArrayRef stride, IntArrayRef padding,
                                            IntArrayRef dilation, bool ceil_mode, Tensor& out,
                                            Tensor& indices) {
  const Sliding s("max_pool3d", 3, kernel, stride, padding, dilation);
  const at::DimVector shape = checked_shape_3d(s, self, ceil_mode);
  TORCH_CHECK(indices.scalar_type() == at::kLong, "max_pool3d: expected Long indices, but got ",
              indices.scalar_type());
  resize_like(out, shape, self, 3);
  resize_like(indices, shape, self, 3);
  max_windows(s.name, plain_windows(s, self), self, out, indices);
  return {out, indices};
}

std::tuple<Tensor, Tensor> max_pool3d(const Tensor& self, IntArrayRef kernel, IntArrayRef stride,
                                      IntArrayRef padding, IntArrayRef dilation, bool ceil_mode) {
  Tensor out = at::empty({0}, self.options()),
         indices = at::empty({0}, self.options().dtype(at::kLong));
  return max_pool3d_out(self, kernel, stride, padding, dilation, ceil_mode, out, indices);
}

Tensor& max_pool3d_backward_out(const Tensor& grad, const Tensor& self, IntArrayRef kernel,
                                IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                                bool ceil_mode, const Tensor& indices, Tensor& out) {
  const Sliding s("max_pool3d_backward", 3, kernel, stride, padding, dilation);
  const at::DimVector shape = checked_shape_3d(s, self, ceil_mode);
  TORCH_CHECK(grad.sizes() == IntArrayRef(shape), s.name, ": expected grad_output of size ",
              IntArrayRef(shape), ", but got ", grad.sizes());
  resize_like(out, self.sizes(), self, 3);
  max_windows_backward(s.name, 3, grad, indices, out);
  return out;
}

Tensor max_pool3d_backward(const Tensor& grad, const Tensor& self, IntArrayRef kernel,
                           IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                           bool ceil_mode, const Tensor& indices) {
  Tensor out = at::empty({0}, self.options());
  return max_pool3d_backward_out(grad, self, kernel, stride, padding, dilation, ceil_mode, indices,
                                 out);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "max_pool3d_with_indices", max_pool3d);
  implement(library, "max_pool3d_with_indices.out", max_pool3d_out);
  implement(library, "max_pool3d_with_indices_backward", max_pool3d_backward);
  implement(library, "max_pool3d_with_indices_backward.grad_input", max_pool3d_backward_out);
}

}  // namespace

NPU_STRUCTURED(max_pool2d_with_indices)(const Tensor& self, IntArrayRef kernel, IntArrayRef stride,
                                        IntArrayRef padding, IntArrayRef dilation, bool,
                                        const Tensor& out, const Tensor& indices) {
  const Sliding s("max_pool2d", 2, kernel, stride, padding, dilation);
  max_windows(s.name, plain_windows(s, self), self, out, indices);
}

NPU_STRUCTURED(max_pool2d_with_indices_backward)(const Tensor& grad, const Tensor&, IntArrayRef,
                                                 IntArrayRef, IntArrayRef, IntArrayRef, bool,
                                                 const Tensor& indices, const Tensor& out) {
  max_windows_backward("max_pool2d_backward", 2, grad, indices, out);
}

NPU_STRUCTURED(avg_pool2d)(const Tensor& self, IntArrayRef kernel, IntArrayRef stride,
                           IntArrayRef padding, bool, bool count_padding,
                           std::optional<int64_t> divisor, const Tensor& out) {
  const Sliding s("avg_pool2d", 2, kernel, stride, padding);
  sum_windows(s.name, averaging_windows(s, self, count_padding, divisor), self, out);
}

NPU_STRUCTURED(avg_pool2d_backward)(const Tensor& grad, const Tensor& self, IntArrayRef kernel,
                                    IntArrayRef stride, IntArrayRef padding, bool,
                                    bool count_padding, std::optional<int64_t> divisor,
                                    const Tensor& out) {
  const Sliding s("avg_pool2d_backward", 2, kernel, stride, padding);
  sum_windows_backward(s.name, averaging_windows(s, self, count_padding, divisor), grad, out);
}

NPU_STRUCTURED(avg_pool3d)(const Tensor& self, IntArrayRef kernel, IntArrayRef stride,
                           IntArrayRef padding, bool, bool count_padding,
                           std::optional<int64_t> divisor, const Tensor& out) {
  const Sliding s("avg_pool3d", 3, kernel, stride, padding);
  sum_windows(s.name, averaging_windows(s, self, count_padding, divisor), self, out);
}

NPU_STRUCTURED(avg_pool3d_backward)(const Tensor& grad, const Tensor& self, IntArrayRef kernel,
                                    IntArrayRef stride, IntArrayRef padding, bool,
                                    bool count_padding, std::optional<int64_t> divisor,
                                    const Tensor& out) {
  const Sliding s("avg_pool3d_backward", 3, kernel, stride, padding);
  sum_windows_backward(s.name, averaging_windows(s, self, count_padding, divisor), grad, out);
}

}  // namespace npu::aten
