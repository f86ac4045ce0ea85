// A convolution ties three tensors together, and any two of them give the third or its gradient:
//   result[n, g, o, x] = sum over i and t of image[n, g, i, x * stride + t * dilation - padding]
//                                            * weight[g, o, i, t]
// A transposed convolution is the same with the image as its output.
#pragma once

#include "aten/op.h"

namespace npu::aten {

// The caller has checked that batches and channels agree. Spatial sizes need not: whatever lies
// outside a tensor counts as zero.
struct Convolution {
  const char* name;
  // One to a spatial dimension.
  IntArrayRef stride, padding, dilation;
  int64_t groups;

  // Each writes its last argument. `bias` may be undefined.
  void to_result(const Tensor& image, const Tensor& weight, const Tensor& bias,
                 const Tensor& result) const;
  void to_image(const Tensor& result, const Tensor& weight, const Tensor& bias,
                const Tensor& image) const;
  void to_weight(const Tensor& image, const Tensor& result, const Tensor& weight) const;
};

}  // namespace npu::aten
