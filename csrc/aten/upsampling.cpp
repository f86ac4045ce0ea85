// Nearest and linear interpolation.
#include <ATen/native/UpSample.h>

#include "aten/resampling.h"
#include "aten/structured.h"
#include "aten/windows.h"

namespace npu::aten {
namespace {

using Scale = std::optional<double>;
using Scales = std::initializer_list<Scale>;

enum class Mode { Nearest, NearestExact, Linear, LinearToCorners };

Mode linear(bool align_corners) {
  return align_corners ? Mode::LinearToCorners : Mode::Linear;
}

Value floor_within(Value place, int64_t size) {
  return compute("m_clamp($0, ($T)0, $1)", {place.to(at::kLong), size - 1});
}

Window nearest_window(bool exact, int64_t inputs, int64_t outputs, Scale given) {
  // The CPU, too, ignores the given scale where the size stays or doubles.
  if (!exact && (outputs == inputs || outputs == 2 * inputs)) given.reset();
  const float scale = at::native::compute_scales_value<float>(given, inputs, outputs);
  return {1, [=](Op&, Value output, Value) {
            return Tap{floor_within((output.to(at::kFloat) + (exact ? 0.5 : 0.0)) * scale, inputs)};
          }};
}

Window linear_window(bool corners, int64_t inputs, int64_t outputs, Scale given, ScalarType type) {
  if (outputs == inputs) given.reset();
  const double scale =
      type == at::kDouble
          ? at::native::area_pixel_compute_scale<double>(inputs, outputs, corners, given)
          : at::native::area_pixel_compute_scale<float>(inputs, outputs, corners, given);
  return {2, [=](Op&, Value output, Value tap) {
            const Value place = compute("m_max(($0 + $2) * $1 - $2, ($T)0)",
                                        {output.to(type), scale, corners ? 0.0 : 0.5});
            const Value below = floor_within(place, inputs);
            const Value fraction = compute("m_min($0 - $1, ($T)1)", {place, below.to(type)});
            return Tap{.position = compute("m_min($0, $1)", {below + tap, inputs - 1}),
                       .weight = compute("$1 ? $0 : 1 - $0", {fraction, test("$0 != 0", {tap})})};
          }};
}

Windows windows_for(Mode mode, Scales scales, const Tensor& input, const Tensor& output) {
  const bool nearest = mode == Mode::Nearest || mode == Mode::NearestExact;
  if (!input.is_floating_point() && !(nearest && input.scalar_type() == at::kByte))
    throw Unsupported();
  Windows windows;
  for (const Scale scale : scales) {
    const int64_t inputs = input.size(2 + windows.size()),
                  outputs = output.size(2 + windows.size());
    windows.push_back(nearest ? nearest_window(mode == Mode::NearestExact, inputs, outputs, scale)
                              : linear_window(mode == Mode::LinearToCorners, inputs, outputs, scale,
                                              kernels::math_type(input.scalar_type())));
  }
  return windows;
}

void upsample(Mode mode, Scales scales, const Tensor& input, const Tensor& output) {
  sum_windows("upsample", windows_for(mode, scales, input, output), input, output);
}

void upsample_backward(Mode mode, Scales scales, const Tensor& grad, const Tensor& grad_input) {
  sum_windows_backward("upsample_backward", windows_for(mode, scales, grad_input, grad), grad,
                       grad_input);
}

}  // namespace

NPU_STRUCTURED(upsample_nearest1d)(const Tensor& self, IntArrayRef, Scale w, const Tensor& out) {
  upsample(Mode::Nearest, {w}, self, out);
}

NPU_STRUCTURED(upsample_nearest1d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef, Scale w,
                                            const Tensor& out) {
  upsample_backward(Mode::Nearest, {w}, grad, out);
}

NPU_STRUCTURED(upsample_nearest2d)(const Tensor& self, IntArrayRef, Scale h, Scale w,
                                   const Tensor& out) {
  upsample(Mode::Nearest, {h, w}, self, out);
}

NPU_STRUCTURED(upsample_nearest2d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef, Scale h,
                                            Scale w, const Tensor& out) {
  upsample_backward(Mode::Nearest, {h, w}, grad, out);
}

NPU_STRUCTURED(upsample_nearest3d)(const Tensor& self, IntArrayRef, Scale d, Scale h, Scale w,
                                   const Tensor& out) {
  upsample(Mode::Nearest, {d, h, w}, self, out);
}

NPU_STRUCTURED(upsample_nearest3d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef, Scale d,
                                            Scale h, Scale w, const Tensor& out) {
  upsample_backward(Mode::Nearest, {d, h, w}, grad, out);
}

NPU_STRUCTURED(_upsample_nearest_exact1d)(const Tensor& self, IntArrayRef, Scale w,
                                          const Tensor& out) {
  upsample(Mode::NearestExact, {w}, self, out);
}

NPU_STRUCTURED(_upsample_nearest_exact1d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                                   Scale w, const Tensor& out) {
  upsample_backward(Mode::NearestExact, {w}, grad, out);
}

NPU_STRUCTURED(_upsample_nearest_exact2d)(const Tensor& self, IntArrayRef, Scale h, Scale w,
                                          const Tensor& out) {
  upsample(Mode::NearestExact, {h, w}, self, out);
}

NPU_STRUCTURED(_upsample_nearest_exact2d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                                   Scale h, Scale w, const Tensor& out) {
  upsample_backward(Mode::NearestExact, {h, w}, grad, out);
}

NPU_STRUCTURED(_upsample_nearest_exact3d)(const Tensor& self, IntArrayRef, Scale d, Scale h,
                                          Scale w, const Tensor& out) {
  upsample(Mode::NearestExact, {d, h, w}, self, out);
}

NPU_STRUCTURED(_upsample_nearest_exact3d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                                   Scale d, Scale h, Scale w, const Tensor& out) {
  upsample_backward(Mode::NearestExact, {d, h, w}, grad, out);
}

NPU_STRUCTURED(upsample_linear1d)(const Tensor& self, IntArrayRef, bool corners, Scale w,
                                  const Tensor& out) {
  upsample(linear(corners), {w}, self, out);
}

NPU_STRUCTURED(upsample_linear1d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                           bool corners, Scale w, const Tensor& out) {
  upsample_backward(linear(corners), {w}, grad, out);
}

NPU_STRUCTURED(upsample_bilinear2d)(const Tensor& self, IntArrayRef, bool corners, Scale h, Scale w,
                                    const Tensor& out) {
  if (self.scalar_type() == at::kByte) return interpolate_bytes(self, corners, h, w, out);
  upsample(linear(corners), {h, w}, self, out);
}

NPU_STRUCTURED(upsample_bilinear2d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                             bool corners, Scale h, Scale w, const Tensor& out) {
  upsample_backward(linear(corners), {h, w}, grad, out);
}

NPU_STRUCTURED(upsample_trilinear3d)(const Tensor& self, IntArrayRef, bool corners, Scale d,
                                     Scale h, Scale w, const Tensor& out) {
  upsample(linear(corners), {d, h, w}, self, out);
}

NPU_STRUCTURED(upsample_trilinear3d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                              bool corners, Scale d, Scale h, Scale w,
                                              const Tensor& out) {
  upsample_backward(linear(corners), {d, h, w}, grad, out);
}

}  // namespace npu::aten
