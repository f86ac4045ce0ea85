#pragma once

#include "aten/libraries.h"

namespace npu::aten {

// Returns false, having done nothing, unless the depthwise kernel suits the convolution.
bool convolve_depthwise(const Convolution& convolution, ConvolutionOutput output,
                        const Tensor& image, const Tensor& weight, const Tensor& result,
                        const Tensor& bias = {});

}  // namespace npu::aten
