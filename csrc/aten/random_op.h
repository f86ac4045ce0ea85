#pragma once

#include <c10/util/strides.h>

#include "aten/op.h"
#include "runtime/generator.h"

namespace npu::aten {

using OptionalGenerator = std::optional<at::Generator>;

// An Op whose elements each have two random numbers, draws 0 and 1. They depend only on the
// generator's state and the element's row-major position.
class RandomOp : public Op {
 public:
  RandomOp(const char* name, const Tensor& like, const OptionalGenerator& generator)
      : Op(name, like.device(), like.sizes()) {
    const PhiloxState state = next_philox_state(generator, like.device().index());
    seed_ = scalar(static_cast<int64_t>(state.seed), at::kLong);
    offset_ = scalar(static_cast<int64_t>(state.offset), at::kLong);
    element_ = index(c10::contiguous_strides(like.sizes()));
  }

  Value bits() { return compute("random_bits($0, $1, $2, 0)", {seed_, offset_, element_}); }
  // In [0, 1): a double if `dtype` is, and otherwise a float.
  Value unit(ScalarType dtype, int draw = 0) {
    return program.apply(
        draw == 0 ? "random_unit(($T)0, $0, $1, $2, 0)" : "random_unit(($T)0, $0, $1, $2, 1)",
        dtype == at::kDouble ? at::kDouble : at::kFloat, {seed_, offset_, element_});
  }
  // With rate 1. Never 0, even in half precision, because callers divide by it.
  Value exponential(ScalarType dtype) {
    return compute("-m_log1p(-m_max($0, $1))",
                   {unit(dtype), dtype == at::kDouble ? 0x1p-53 : 0x1p-24});
  }
  // For a sampler that draws for itself. $0 to $2 are its state, and the parameters follow.
  Value sample(const char* formula, c10::ArrayRef<Value> parameters) {
    c10::SmallVector<Value, 5> inputs{seed_, offset_, element_};
    inputs.append(parameters.begin(), parameters.end());
    return program.apply(formula, parameters[0].type(), inputs);
  }

 private:
  Value seed_, offset_, element_;
};

}  // namespace npu::aten
