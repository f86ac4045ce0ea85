// What the code generated from codegen/pointwise_table.py calls.
#pragma once

#include <span>

#include "aten/op.h"
#include "aten/structured.h"

namespace npu::aten {

// A row of the table, as it applies to one call.
struct Formula {
  const char* text;
  bool applies;
  uint8_t dtypes;  // Bits for bool, the integers and the floats.
  uint8_t uses;    // A bit for each input.
  int8_t divisor;  // Among the inputs used, or -1.
  bool is_test;
};

struct Input {
  Input(const Tensor& tensor) : tensor(&tensor) {}
  Input(const std::optional<Tensor>& tensor)
      : tensor(tensor && tensor->defined() ? &*tensor : nullptr) {}
  Input(const Scalar& number) : number(number) {}
  Input(const std::optional<Scalar>& number) : number(number.value_or(0)) {}
  Input(double number) : number(number) {}
  Input(std::optional<double> number) : number(number.value_or(0)) {}

  const Tensor* tensor = nullptr;
  Scalar number;
};

struct Pointwise {
  // Most calls have contiguous floating-point tensors of one shape, dtype and device. These two
  // serve them without TensorIterator, and do nothing for any other call.
  Tensor run_plain() const;
  bool run_plain_in_place(const Tensor& self) const;

  // `dtype` is what the inputs are promoted to.
  void run(const Tensor& out, ScalarType dtype) const;
  // For operators that have no meta(). Makes the output if `out` is undefined.
  Tensor promote_and_run(const Tensor& out, bool integers_to_float) const;

  const char* name;
  std::span<const Formula> formulas;
  std::span<const Input> inputs;
};

// For the table's conditions and scalars.
inline bool is(const Scalar& scalar, double value) {
  return scalar.toDouble() == value;
}
inline bool given(const std::optional<Scalar>& scalar) {
  return scalar.has_value();
}
inline bool given(const std::optional<Tensor>& tensor) {
  return tensor && tensor->defined();
}
// The largest finite value of the tensor's dtype, if that is a floating-point one.
double largest(const Tensor& tensor);

}  // namespace npu::aten
