// Offers work to the vendor libraries of the device's driver, under the settings that PyTorch has
// for CUDA's. Each returns false if our own kernels must do the work.
#pragma once

#include "aten/convolve.h"
#include "aten/product.h"
#include "driver/libraries.h"

namespace npu::aten {

// No size is zero, and no axis has a single step.
bool multiply_by_library(const Product& product);

using ConvolutionOutput = driver::ConvolutionRequest::Output;
bool convolve_by_library(const Convolution& convolution, ConvolutionOutput output,
                         const Tensor& image, const Tensor& weight, const Tensor& result,
                         const Tensor& bias = {});

// Writes `out` and `logsumexp`.
bool attend_by_library(const Tensor& query, const Tensor& key, const Tensor& value, double scale,
                       bool causal, const Tensor& out, const Tensor& logsumexp);

}  // namespace npu::aten
