#include "aten/reduction.h"

#include <ATen/WrapDimUtilsMulti.h>

#include "aten/tensors.h"

namespace npu::aten {
namespace {

// A program must reduce something, so where there is nothing it gets a leading dimension of size 1.
at::DimVector iteration_shape(const Tensor& input, DimSet dims) {
  at::DimVector shape(input.sizes());
  if (dims.none()) shape.insert(shape.begin(), 1);
  return shape;
}

at::DimVector reduced_dims(DimSet dims) {
  at::DimVector list;
  for (int64_t d = 0; (dims >> d).any(); ++d) {
    if (dims[d]) list.push_back(d);
  }
  if (list.empty()) list.push_back(0);
  return list;
}

}  // namespace

DimSet named_dims(const Tensor& tensor, at::OptionalIntArrayRef dims) {
  const DimSet all = dim_range(0, tensor.dim());
  return dims && !dims->empty() ? all & at::dim_list_to_bitset(dims, tensor.dim()) : all;
}

DimSet dim_range(int64_t first, int64_t last) {
  DimSet dims;
  TORCH_CHECK(last <= dims.size(), "only tensors with up to ", dims.size(), " dims are supported");
  for (int64_t d = first; d < last; ++d) dims.set(d);
  return dims;
}

void check_floating(const char* name, const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(), '"', name, "\" not implemented for '",
                              tensor.scalar_type(), "'");
}

void check_gradient_shape(const char* name, const Tensor& grad, const Tensor& output) {
  TORCH_CHECK(grad.sizes() == output.sizes(), name, ": expected a gradient of shape ",
              output.sizes(), ", but got ", grad.sizes());
}

bool has_fast_fp64(const Op& op) {
  const Stream& stream = op.stream();
  return stream.device_info().kind == driver::DeviceKind::Cpu && has_fp64(stream.device_index());
}

Reduction::Reduction(const char* name, const Tensor& input, DimSet dims)
    : Op(name, input.device(), iteration_shape(input, dims), reduced_dims(dims)),
      device_(input.device()),
      shape_(input.sizes()),
      dims_(dims) {}

int64_t Reduction::count() const {
  int64_t count = 1;
  for (size_t d = 0; d < shape_.size(); ++d) count *= dims_[d] ? shape_[d] : 1;
  return count;
}

Value Reduction::position(ScalarType dtype) {
  at::DimVector strides(program.sizes.size(), 0);
  for (int64_t d = std::ssize(shape_) - 1, stride = 1; d >= 0; --d) {
    if (dims_[d]) strides[d] = std::exchange(stride, stride * shape_[d]);
  }
  return index(strides, dtype);
}

at::DimVector Reduction::result_shape(bool keepdim) const {
  at::DimVector shape;
  for (size_t d = 0; d < shape_.size(); ++d) {
    if (!dims_[d] || keepdim) shape.push_back(dims_[d] ? 1 : shape_[d]);
  }
  return shape;
}

Tensor Reduction::new_result(ScalarType dtype, bool keepdim) const {
  return new_tensor(device_, dtype, result_shape(keepdim));
}

Tensor Reduction::emit(Value value, ScalarType dtype, bool keepdim) {
  Tensor result = new_result(dtype, keepdim);
  store_result(result, value);
  return result;
}

at::DimVector Reduction::result_strides(const Tensor& result) const {
  const bool keepdim = result.dim() == std::ssize(shape_);
  TORCH_CHECK(result.sizes() == IntArrayRef(result_shape(keepdim)), program.name,
              ": expected a tensor of shape ", IntArrayRef(result_shape(keepdim)), ", but got ",
              result.sizes());
  at::DimVector strides(dims_.none(), 0);
  for (size_t d = 0, own = 0; d < shape_.size(); ++d) {
    strides.push_back(dims_[d] ? 0 : result.stride(own));
    own += keepdim || !dims_[d];
  }
  return strides;
}

}  // namespace npu::aten
