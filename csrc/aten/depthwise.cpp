#include "aten/depthwise.h"

#include "kernels/depthwise.h"
#include "kernels/launch.h"

namespace npu::aten {
namespace {

using kernels::Depthwise;

Depthwise::Planes planes_of(const char* name, const Tensor& tensor, bool is_output) {
  Op op(name, tensor.device(), tensor.sizes());
  is_output ? op.store(tensor, op.scalar(0, at::kFloat)) : void(op.load(tensor));
  return {op.program.operands[0], op.program.sizes};
}

bool has_dense_rows(const Tensor& tensor) {
  return tensor.numel() > 0 && (tensor.size(3) == 1 || tensor.stride(3) == 1);
}

}  // namespace

bool convolve_depthwise(const Convolution& c, ConvolutionOutput output, const Tensor& image,
                        const Tensor& weight, const Tensor& result, const Tensor& bias) {
  Stream& stream = Stream::current(image.get_device());
  if (image.dim() != 4 || image.size(1) != c.groups || result.size(1) != c.groups ||
      image.scalar_type() != at::kFloat || c.dilation[0] != 1 || c.dilation[1] != 1 ||
      !has_dense_rows(image) || !has_dense_rows(result) || kernels::uses_gpu_schedules(stream)) {
    return false;
  }
  const Depthwise::Output target = output == ConvolutionOutput::Result  ? Depthwise::kResult
                                   : output == ConvolutionOutput::Image ? Depthwise::kImage
                                                                        : Depthwise::kWeight;
  Depthwise depthwise{.name = c.name,
                      .output = target,
                      .image = planes_of(c.name, image, target == Depthwise::kImage),
                      .result = planes_of(c.name, result, target == Depthwise::kResult),
                      .weight = planes_of(c.name, weight, target == Depthwise::kWeight),
                      .stride = {c.stride[1], c.stride[0]},
                      .padding = {c.padding[1], c.padding[0]}};
  if (bias.defined()) depthwise.bias = planes_of(c.name, bias, false).operand;
  return kernels::run_depthwise(stream, depthwise);
}

}  // namespace npu::aten
