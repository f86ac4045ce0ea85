// im2col and col2im, which are behind torch.nn.functional.unfold and fold.
#include <ATen/TensorUtils.h>
#include <ATen/native/Resize.h>
#include <ATen/native/im2col_shape_check.h>
#include <ATen/ops/empty.h>

#include "aten/registration.h"
#include "aten/windows.h"

namespace npu::aten {
namespace {

struct Unfolding {
  IntArrayRef kernel, dilation, padding, stride;

  void check(const char* name, const Tensor& input, const Tensor& out) const {
    TORCH_CHECK(
        kernel.size() == 2 && dilation.size() == 2 && padding.size() == 2 && stride.size() == 2,
        name, ": expected two values each for kernel_size, dilation, padding and stride");
    TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point() || input.scalar_type() == at::kBool, '"',
                                name, "\" not implemented for '", input.scalar_type(), "'");
    TORCH_CHECK(out.dtype() == input.dtype(), name, ": expected out to have dtype ", input.dtype(),
                ", but got ", out.dtype());
  }

  std::array<int64_t, 2> positions(const Tensor& image) const {
    const auto along = [&](int d) {
      const int64_t span = dilation[d] * (kernel[d] - 1) + 1;
      return (image.size(d - 2) + 2 * padding[d] - span) / stride[d] + 1;
    };
    return {along(0), along(1)};
  }

  Windows windows(const Tensor& image) const {
    const auto along = [&](int d) {
      return sliding_window(image.size(d - 2), kernel[d], stride[d], padding[d], dilation[d]);
    };
    return {along(0), along(1)};
  }

  Tensor patches(const Tensor& columns, const Tensor& image) const {
    return columns.unflatten(-2, {image.size(-3), kernel[0], kernel[1]})
        .unflatten(-1, positions(image));
  }
};

Tensor& im2col_out(const Tensor& self, IntArrayRef kernel, IntArrayRef dilation,
                   IntArrayRef padding, IntArrayRef stride, Tensor& out) {
  const Unfolding u{kernel, dilation, padding, stride};
  u.check("im2col", self, out);
  at::native::im2col_shape_check(self, {}, kernel[0], kernel[1], dilation[0], dilation[1],
                                 padding[0], padding[1], stride[0], stride[1]);
  at::DimVector shape(self.sizes().slice(0, self.dim() - 3));
  shape.append({self.size(-3) * kernel[0] * kernel[1], kernels::product(u.positions(self))});
  at::native::resize_output(out, shape);
  unfold_windows("im2col", u.windows(self), self, u.patches(out, self));
  return out;
}

Tensor im2col(const Tensor& self, IntArrayRef kernel, IntArrayRef dilation, IntArrayRef padding,
              IntArrayRef stride) {
  Tensor out = at::empty({0}, self.options());
  return im2col_out(self, kernel, dilation, padding, stride, out);
}

Tensor& col2im_out(const Tensor& self, IntArrayRef size, IntArrayRef kernel, IntArrayRef dilation,
                   IntArrayRef padding, IntArrayRef stride, Tensor& out) {
  const Unfolding u{kernel, dilation, padding, stride};
  u.check("col2im", self, out);
  TORCH_CHECK(size.size() == 2, "col2im: expected two values for output_size, but got ", size);
  at::native::col2im_shape_check(self, {}, size[0], size[1], kernel[0], kernel[1], dilation[0],
                                 dilation[1], padding[0], padding[1], stride[0], stride[1]);
  at::DimVector shape(self.sizes().slice(0, self.dim() - 2));
  shape.append({self.size(-2) / (kernel[0] * kernel[1]), size[0], size[1]});
  at::native::resize_output(out, shape);
  fold_windows("col2im", u.windows(out), u.patches(self, out), out);
  return out;
}

Tensor col2im(const Tensor& self, IntArrayRef size, IntArrayRef kernel, IntArrayRef dilation,
              IntArrayRef padding, IntArrayRef stride) {
  Tensor out = at::empty({0}, self.options());
  return col2im_out(self, size, kernel, dilation, padding, stride, out);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "im2col", im2col);
  implement(library, "im2col.out", im2col_out);
  implement(library, "col2im", col2im);
  implement(library, "col2im.out", col2im_out);
}

}  // namespace
}  // namespace npu::aten
