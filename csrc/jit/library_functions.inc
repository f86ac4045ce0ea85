// OpenCL C 1.2 has no variadic macros.
#if HAS_FP64
#define IF_FP64(code) code
#else
#define IF_FP64(code)
#endif
#define FOR_FLOAT_TYPES(define) define(float) IF_FP64(define(double))
#define LIBRARY(arity, name, builtin) \
  LIBRARY_##arity(float, name, builtin) IF_FP64(LIBRARY_##arity(double, name, builtin))

#define UNARY(name) LIBRARY(1, lib_##name, name)
#define BINARY(name) LIBRARY(2, lib_##name, name)
UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(erf) UNARY(erfc) UNARY(lgamma)
BINARY(pow) BINARY(atan2) BINARY(hypot) BINARY(fmod)
