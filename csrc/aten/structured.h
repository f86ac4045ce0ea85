// PyTorch's structured operators check their arguments and shape their outputs in meta(), so the
// device supplies only the computation.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/core/Tensor.h>

#include "aten/compat.h"

// Defines the computation of the operator whose functional variant is `name`, with '_' for '.'.
// The parameters are those of that variant, then each output as a const Tensor&. The build finds
// this macro at the start of a line, and registers the functional, in-place and out variants.
#define NPU_STRUCTURED(name) void run_##name

namespace npu::aten {

// The outputs of one call: made here, or given by the caller. They may have any strides.
class Outputs {
 public:
  Outputs(std::initializer_list<const at::Tensor*> given, bool in_place);

  const at::Tensor& output(int index) const {
    return given_[index] ? *given_[index] : made_[index];
  }
  at::Tensor take(int index) { return std::move(made_[index]); }

 protected:
  void prepare(int index, at::IntArrayRef sizes, at::IntArrayRef strides,
               at::TensorOptions options);

 private:
  static constexpr int kMaxOutputs = 4;
  std::array<const at::Tensor*, kMaxOutputs> given_{};
  std::array<at::Tensor, kMaxOutputs> made_;
  bool in_place_;
};

template <class Meta>
struct Structured final : Meta, Outputs {
  using Outputs::output;
  using Outputs::Outputs;

  void set_output_raw_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                              at::TensorOptions options NPU_OUTPUT_NAMES) override {
    prepare(index, sizes, strides, options);
    if constexpr (std::is_base_of_v<at::TensorIteratorBase, Meta>) {
      Meta::set_output_raw_strided(index, sizes, strides, options NPU_NO_OUTPUT_NAMES);
    }
  }
  void set_output_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                          at::TensorOptions options NPU_OUTPUT_NAMES) override {
    set_output_raw_strided(index, sizes, strides, options NPU_NO_OUTPUT_NAMES);
  }
  const at::Tensor& maybe_get_output(int64_t index) override { return output(index); }
};

}  // namespace npu::aten
