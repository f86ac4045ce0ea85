// Pooling to a given output size.
#include <ATen/ops/empty.h>

#include <numeric>

#include "aten/registration.h"
#include "aten/structured.h"
#include "aten/windows.h"

namespace npu::aten {
namespace {

Window adaptive_window(int64_t inputs, int64_t outputs) {
  // Equal windows spare the kernel its divisions.
  if (outputs == 0 || inputs % outputs == 0) {
    const int64_t taps = outputs ? inputs / outputs : 1;
    return {taps, [taps](Op& op, Value output, Value tap) {
              return Tap{.position = output * taps + tap, .divisor = op.scalar(taps, at::kLong)};
            }};
  }
  const int64_t longest = kernels::ceil_div(inputs + outputs - std::gcd(inputs, outputs), outputs);
  return {longest, [=](Op&, Value output, Value tap) {
            const Value start = output * inputs / outputs;
            const Value length = (output * inputs + (inputs + outputs - 1)) / outputs - start;
            return Tap{.position = start + tap,
                       .valid = test("$0 < $1", {tap, length}),
                       .divisor = length};
          }};
}

void check_input(const char* name, int64_t rank, const Tensor& input) {
  TORCH_CHECK(input.dim() == rank + 1 || input.dim() == rank + 2, name, "(): Expected ", rank + 1,
              "D or ", rank + 2, "D tensor, but got ", input.sizes());
  TORCH_CHECK(
      kernels::product(input.sizes().slice(input.dim() - rank)) > 0, name,
      "(): Expected input to have non-zero size for non-batch dimensions, but input has sizes ",
      input.sizes());
  TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(), '"', name, "\" not implemented for '",
                              input.scalar_type(), "'");
}

Windows adaptive_windows(int64_t rank, const Tensor& input, const Tensor& output) {
  Windows windows;
  for (int64_t d = -rank; d < 0; ++d)
    windows.push_back(adaptive_window(input.size(d), output.size(d)));
  return windows;
}

template <int rank>
Tensor& average_out(const Tensor& self, IntArrayRef size, Tensor& out) {
  const char* name = rank == 2 ? "adaptive_avg_pool2d" : "adaptive_avg_pool3d";
  check_input(name, rank, self);
  TORCH_CHECK(size.size() == rank, name, ": output_size must be ", rank);
  at::DimVector shape(self.sizes().slice(0, self.dim() - rank));
  shape.append(size.begin(), size.end());
  resize_like(out, shape, self, rank);
  sum_windows(name, adaptive_windows(rank, self, out), self, out);
  return out;
}

template <int rank>
Tensor average(const Tensor& self, IntArrayRef size) {
  Tensor out = at::empty({0}, self.options());
  return average_out<rank>(self, size, out);
}

template <int rank>
Tensor& average_backward_out(const Tensor& grad, const Tensor& self, Tensor& out) {
  const char* name = rank == 2 ? "adaptive_avg_pool2d_backward" : "adaptive_avg_pool3d_backward";
  check_input(name, rank, self);
  check_input(name, rank, grad);
  resize_like(out, self.sizes(), self, rank);
  sum_windows_backward(name, adaptive_windows(rank, self, grad), grad, out);
  return out;
}

template <int rank>
Tensor average_backward(const Tensor& grad, const Tensor& self) {
  Tensor out = at::empty({0}, self.options());
  return average_backward_out<rank>(grad, self, out);
}

void maximum(const char* name, int64_t rank, const Tensor& self, const Tensor& out,
             const Tensor& indices) {
  check_input(name, rank, self);
  max_windows(name, adaptive_windows(rank, self, out), self, out, indices);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "_adaptive_avg_pool2d", average<2>);
  implement(library, "_adaptive_avg_pool3d", average<3>);
  implement(library, "adaptive_avg_pool2d.out", average_out<2>);
  implement(library, "adaptive_avg_pool3d.out", average_out<3>);
  implement(library, "_adaptive_avg_pool2d_backward", average_backward<2>);
  implement(library, "_adaptive_avg_pool3d_backward", average_backward<3>);
  implement(library, "adaptive_avg_pool3d_backward.grad_input", average_backward_out<3>);
}

}  // namespace

NPU_STRUCTURED(adaptive_max_pool2d)(const Tensor& self, IntArrayRef, const Tensor& out,
                                    const Tensor& indices) {
  maximum("adaptive_max_pool2d", 2, self, out, indices);
}

NPU_STRUCTURED(adaptive_max_pool2d_backward)(const Tensor& grad, const Tensor&,
                                             const Tensor& indices, const Tensor& out) {
  max_windows_backward("adaptive_max_pool2d_backward", 2, grad, indices, out);
}

NPU_STRUCTURED(adaptive_max_pool3d)(const Tensor& self, IntArrayRef, const Tensor& out,
                                    const Tensor& indices) {
  maximum("adaptive_max_pool3d", 3, self, out, indices);
}

NPU_STRUCTURED(adaptive_max_pool3d_backward)(const Tensor& grad, const Tensor&,
                                             const Tensor& indices, const Tensor& out) {
  max_windows_backward("adaptive_max_pool3d_backward", 3, grad, indices, out);
}

}  // namespace npu::aten
