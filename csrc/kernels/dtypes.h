// Kernels compute in four types: Int, Long, Float and Double. Narrower dtypes exist only in memory
// and as a rounding step.
#pragma once

#include <c10/core/ScalarType.h>

namespace npu::kernels {

using c10::ScalarType;

// Undefined for a dtype that kernels cannot compute with.
constexpr ScalarType math_type(ScalarType dtype) {
  using enum ScalarType;
  switch (dtype) {
    case Bool:
    case Byte:
    case Char:
    case Short:
    case UInt16:
    case Int:
      return Int;
    case UInt32:
    case Long:
      return Long;
    case Half:
    case BFloat16:
    case Float:
      return Float;
    case Double:
      return Double;
    default:
      return Undefined;
  }
}

// The names that source/types.cl gives to a dtype in memory and in registers.
inline std::string stored_name(ScalarType dtype) {
  return std::string("stored_") + c10::toString(dtype);
}

inline std::string math_name(ScalarType dtype) {
  using enum ScalarType;
  const ScalarType type = math_type(dtype);
  return type == Int ? "i32" : type == Long ? "i64" : type == Float ? "float" : "double";
}

constexpr int64_t ceil_div(int64_t a, int64_t b) {
  return (a + b - 1) / b;
}

constexpr int64_t round_up(int64_t a, int64_t multiple) {
  return ceil_div(a, multiple) * multiple;
}

}  // namespace npu::kernels
