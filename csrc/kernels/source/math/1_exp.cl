// Exponentials and the functions built on them.

// 2^n for a rounded n in the normal range. One below that range gives zero.
FN float exp_power(float rounded) { return bits_float(float_bits(rounded) << 23); }

// p 2^n for twice that range, rounded once.
FN float exp_scale(float p, float rounded) {
  u32 both = float_bits(rounded) + 127, first = both >> 1;
  return p * bits_float(first << 23) * bits_float((both - first) << 23);
}

// e^r - 1 for |r| <= ln(2) / 2, error 1.4e-8.
FN float expm1_near_zero(float r) {
  return m_fma(r * r, POLY5(r, 0.49999997f, 0.16666546f, 0.04166744f, 0.008366251f, 0.0013870278f),
                            r);
}

// e^x for x <= 90, as p 2^n 2^n: two equal factors reach denormals and infinity most cheaply.
FN float exp_bounded(float x) {
  // -176 makes the factors zero, which spares masked inputs a slow underflow.
  x = x < -104.0f ? -176.0f : x;
  float rounded = m_fma(x, LOG2_E(float) / 2, ROUNDER(float)), n = rounded - ROUNDER(float);
  float r = m_fma(n, -2 * LN2_LO(float), m_fma(n, -2 * LN2_HI(float), x));
  // e^r for |r| <= ln(2), error 1.4e-8.
  float p = POLY8(r, 1.0f, 1.0f, 0.50000036f, 0.16666618f, 0.041661233f, 0.008335936f,
                  0.0014104671f, 0.0001962938f);
  return p * exp_power(rounded) * exp_power(rounded);
}

#if HAS_FP64
FN double exp_power(double rounded) { return bits_double(double_bits(rounded) << 52); }

FN double exp_scale(double p, double rounded) {
  u64 both = double_bits(rounded) + 1023, first = both >> 1;
  return p * bits_double(first << 52) * bits_double((both - first) << 52);
}

// e^r - 1 for |r| <= ln(2) / 2, error 1.8e-17.
FN double expm1_near_zero(double r) {
  double p = POLY10(r, 0.5000000000000006, 0.1666666666666665, 0.04166666666657633,
                    0.008333333333360437, 0.0013888888931363785, 0.000198412697693943,
                    2.4801505648199735e-5, 2.7557370356391176e-6, 2.7625871440994347e-7,
                    2.5063732797282016e-8);
  return m_fma(r * r, p, r);
}
#endif

// Returns q and a rounded n with e^x = (1 + q) 2^n.
#define MATH_EXP_SPLIT(T)                                                  \
  FN T exp_split(T x, T* rounded) {                                        \
    *rounded = m_fma(x, LOG2_E(T), ROUNDER(T));                            \
    T n = *rounded - ROUNDER(T);                                           \
    return expm1_near_zero(m_fma(n, -LN2_LO(T), m_fma(n, -LN2_HI(T), x))); \
  }
FOR_FLOAT_TYPES(MATH_EXP_SPLIT)

#if HAS_FP64
// e^x for x <= 711. -1418 makes both factors of exp_scale zero.
FN double exp_bounded(double x) {
  double rounded, q = exp_split(x < -746.0 ? -1418.0 : x, &rounded);
  return exp_scale(1 + q, rounded);
}
#endif

// Even e^x / 2 overflows here.
#define EXP_TOP(T) BY_TYPE(T, 89.5f, 710.5)

// expm1, sinh and cosh work on a quarter of e^x, so that they do not overflow early.
#define MATH_EXP(T)                                                                              \
  FN T m_exp(T x) { return exp_bounded(no_more_than(x, EXP_TOP(T))); }                           \
  FN T m_exp2(T x) {                                                                             \
    x = no_more_than(x, BY_TYPE(T, 128.0f, 1024.0));                                             \
    x = x < BY_TYPE(T, -151.0f, -1076.0) ? BY_TYPE(T, -254.0f, -2046.0) : x;                     \
    T rounded = x + ROUNDER(T), r = x - (rounded - ROUNDER(T));                                  \
    return exp_scale(1 + expm1_near_zero(r * LN2_HI(T)), rounded);                               \
  }                                                                                              \
  FN T expm1_quarter(T x) {                                                                      \
    T rounded, q = exp_split(no_more_than(x, EXP_TOP(T)), &rounded), s = exp_power(rounded - 2); \
    return m_fma(s, q, s - (T)0.25f);                                                            \
  }                                                                                              \
  FN T m_expm1(T x) {                                                                            \
    T y = 4 * expm1_quarter(no_less_than(x, (T)-40));                                            \
    return m_abs(x) < (T)0x1p-60f ? x : y;                                                       \
  }                                                                                              \
  FN T m_sinh(T x) {                                                                             \
    T e = expm1_quarter(m_abs(x)), y = m_fma((T)2, e, e / m_fma((T)2, e, (T)0.5f));              \
    return m_abs(x) < (T)0x1p-60f ? x : m_copysign(y, x);                                        \
  }                                                                                              \
  FN T m_cosh(T x) {                                                                             \
    T rounded, q = exp_split(no_more_than(m_abs(x), EXP_TOP(T)), &rounded);                      \
    T s = exp_power(rounded - 2), e = m_fma(s, q, s);                                            \
    return m_fma((T)2, e, (T)0.125f / e);                                                        \
  }                                                                                              \
  FN T m_tanh(T x) {                                                                             \
    T rounded, q = exp_split(no_less_than(-2 * m_abs(x), (T)-40), &rounded);                     \
    T s = exp_power(rounded);                                                                    \
    return m_copysign(m_fma(s, q, s - 1) / m_fma(s, q, s + 1), x);                               \
  }                                                                                              \
  FN T m_sigmoid(T x) {                                                                          \
    T e = exp_bounded(-m_abs(x));                                                                \
    return (x < 0 ? e : (T)1) / (1 + e);                                                         \
  }
FOR_FLOAT_TYPES(MATH_EXP)
