// Maths for kernels. A CPU vectorises a loop only if it has no branches, tables or lib_* calls,
// so every function computes all its cases and selects one. Comparisons are ordered so that NaN
// passes through. Errors quoted for polynomials are relative to the function that they serve.

// POLYn(x, c0, c1, ...) is c0 + c1 x + ... with n coefficients.
#define POLY2(x, c0, c1) m_fma(x, c1, c0)
#define POLY3(x, c0, c1, c2) m_fma(x, POLY2(x, c1, c2), c0)
#define POLY4(x, c0, c1, c2, c3) m_fma(x, POLY3(x, c1, c2, c3), c0)
#define POLY5(x, c0, c1, c2, c3, c4) m_fma(x, POLY4(x, c1, c2, c3, c4), c0)
#define POLY6(x, c0, c1, c2, c3, c4, c5) m_fma(x, POLY5(x, c1, c2, c3, c4, c5), c0)
#define POLY7(x, c0, c1, c2, c3, c4, c5, c6) m_fma(x, POLY6(x, c1, c2, c3, c4, c5, c6), c0)
#define POLY8(x, c0, c1, c2, c3, c4, c5, c6, c7) m_fma(x, POLY7(x, c1, c2, c3, c4, c5, c6, c7), c0)
#define POLY9(x, c0, c1, c2, c3, c4, c5, c6, c7, c8) \
  m_fma(x, POLY8(x, c1, c2, c3, c4, c5, c6, c7, c8), c0)
#define POLY10(x, c0, c1, c2, c3, c4, c5, c6, c7, c8, c9) \
  m_fma(x, POLY9(x, c1, c2, c3, c4, c5, c6, c7, c8, c9), c0)

// A constant in code that float and double share.
#define BY_TYPE(T, for_float, for_double) BY_TYPE_##T(for_float, for_double)
#define BY_TYPE_float(for_float, for_double) (for_float)
#define BY_TYPE_double(for_float, for_double) (for_double)

// x + ROUNDER(T) is a "rounded" n: it holds the integer n nearest to x, with n plus the exponent
// bias in its low bits. Unlike a conversion, this is defined for every x.
#define ROUNDER(T) BY_TYPE(T, 0x1.8p23f + 127, 0x1.8p52 + 1023)

// High and low parts.
#define LN2_HI(T) BY_TYPE(T, 0.6931472f, 0.6931471805599453)
#define LN2_LO(T) BY_TYPE(T, -1.9046542e-9f, 2.3190468138462996e-17)
#define LOG2_E(T) BY_TYPE(T, 1.442695f, 1.4426950408889634)

// Some float functions work in double, which is fast only on a CPU.
#define FLOAT_VIA_DOUBLE (HAS_FP64 && ON_CPU)

#define MATH_BOUNDS(T)                                        \
  FN T no_more_than(T x, T top) { return top < x ? top : x; } \
  FN T no_less_than(T x, T bottom) { return bottom > x ? bottom : x; }
FOR_FLOAT_TYPES(MATH_BOUNDS)
