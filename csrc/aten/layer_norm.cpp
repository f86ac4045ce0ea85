// Layer norm, and RMS norm, which is the same without the mean and the bias.
#include <ATen/native/layer_norm.h>

#include <cfloat>

#include "aten/normalization.h"
#include "aten/registration.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

DimSet normalized_dims(const Tensor& input, IntArrayRef shape) {
  return dim_range(input.dim() - std::ssize(shape), input.dim());
}

Tensor new_contiguous_like(const Tensor& input) {
  return new_tensor(input.device(), input.scalar_type(), input.sizes());
}

ThreeTensors layer_norm(const Tensor& input, IntArrayRef shape, OptionalTensor optional_weight,
                        OptionalTensor optional_bias, double eps) {
  const Tensor weight = or_undefined(optional_weight), bias = or_undefined(optional_bias);
  at::native::_check_layer_norm_inputs(input, shape, weight, bias);
  const ScalarType dtype = parameter_dtype("layer_norm", input, {weight, bias});
  const Tensor out = new_contiguous_like(input);
  Reduction op("layer_norm", input, normalized_dims(input, shape));
  const Value x = op.load(input);
  const auto [mean, variance] = short_row_moments(op, x);
  const Value rstd = inverse_deviation(variance, eps), y = weighted(op, (x - mean) * rstd, weight);
  op.store(out, bias.defined() ? y + op.load(bias) : y);
  const ThreeTensors results{out, op.emit(mean, dtype, true), op.emit(rstd, dtype, true)};
  op.submit();
  return results;
}

std::tuple<Tensor, Tensor> rms_norm(const Tensor& input, IntArrayRef shape,
                                    OptionalTensor optional_weight, std::optional<double> eps) {
  const Tensor weight = or_undefined(optional_weight);
  at::native::_check_layer_norm_inputs(input, shape, weight, {});
  check_floating("rms_norm", input);
  const Tensor out = new_contiguous_like(input);
  Reduction op("rms_norm", input, normalized_dims(input, shape));
  const Value x = op.load(input);
  const Value rstd = inverse_deviation(
      op.mean(x * x), eps.value_or(x.type() == at::kDouble ? DBL_EPSILON : FLT_EPSILON));
  op.store(out, weighted(op, x * rstd, weight));
  const Tensor saved = op.emit(rstd, rstd.type(), true);
  op.submit();
  return {out, saved};
}

// `mean` is undefined for RMS norm.
ThreeTensors backward(const char* name, const Tensor& grad, const Tensor& input, IntArrayRef shape,
                      Tensor mean, Tensor rstd, const Tensor& weight, const Tensor& bias,
                      std::array<bool, 3> wanted) {
  at::native::_check_layer_norm_inputs(input, shape, weight, bias);
  check_floating(name, input);
  check_gradient_shape(name, grad, input);
  const int64_t outer_rank = input.dim() - std::ssize(shape);
  at::DimVector row_shape(input.sizes().slice(0, outer_rank));
  row_shape.resize(input.dim(), 1);
  for (Tensor* statistic : {&mean, &rstd}) {
    if (statistic->defined() && statistic->sizes() != IntArrayRef(row_shape))
      *statistic = statistic->reshape(row_shape);
  }
  const auto normalize = [&](Op& op) {
    const Value x = op.load(input);
    return (mean.defined() ? x - op.load(mean) : x) * op.load(rstd);
  };

  Tensor grad_input, grad_weight, grad_bias;
  if (wanted[0]) {
    grad_input = new_contiguous_like(input);
    Reduction op(name, input, normalized_dims(input, shape));
    const Value g = weighted(op, op.load(grad), weight), normalized = normalize(op);
    const Value grad_mean = mean.defined() ? op.mean(g) : op.scalar(0, g.type());
    op.store(grad_input,
             project(g, normalized, grad_mean, op.mean(g * normalized)) * op.load(rstd));
    op.submit();
  }
  if (wanted[1] || wanted[2]) {
    const ScalarType dtype = (weight.defined() ? weight
                              : bias.defined() ? bias
                                               : input)
                                 .scalar_type();
    Reduction op(name, input, dim_range(0, outer_rank));
    const Value g = op.load(grad);
    if (wanted[1]) grad_weight = op.emit(op.sum(g * normalize(op)), dtype);
    if (wanted[2]) grad_bias = op.emit(op.sum(g), dtype);
    op.submit();
  }
  return {grad_input, grad_weight, grad_bias};
}

ThreeTensors layer_norm_backward(const Tensor& grad, const Tensor& input, IntArrayRef shape,
                                 const Tensor& mean, const Tensor& rstd, OptionalTensor weight,
                                 OptionalTensor bias, std::array<bool, 3> wanted) {
  return backward("layer_norm_backward", grad, input, shape, mean, rstd, or_undefined(weight),
                  or_undefined(bias), wanted);
}

std::tuple<Tensor, Tensor> rms_norm_backward(const Tensor& grad, const Tensor& input,
                                             IntArrayRef shape, const Tensor& rstd,
                                             OptionalTensor weight, std::array<bool, 2> wanted) {
  const ThreeTensors grads = backward("rms_norm_backward", grad, input, shape, {}, rstd,
                                      or_undefined(weight), {}, {wanted[0], wanted[1], false});
  return {std::get<0>(grads), std::get<1>(grads)};
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "native_layer_norm", layer_norm);
  implement(library, "native_layer_norm_backward", layer_norm_backward);
  implement(library, "_fused_rms_norm", rms_norm);
  implement(library, "_fused_rms_norm_backward", rms_norm_backward);
}

}  // namespace
}  // namespace npu::aten
