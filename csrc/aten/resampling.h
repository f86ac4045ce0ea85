#pragma once

#include "aten/op.h"

namespace npu::aten {

// Bilinear interpolation of a byte image, in the CPU's fixed-point arithmetic.
void interpolate_bytes(const Tensor& input, bool align_corners, std::optional<double> height_scale,
                       std::optional<double> width_scale, const Tensor& output);

}  // namespace npu::aten
