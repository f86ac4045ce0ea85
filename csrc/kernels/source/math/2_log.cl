// Logarithms and the functions built on them.

// Returns log(m) and n, where x = m 2^n and sqrt(1/2) <= m < sqrt(2), for finite x > 0.
FN float log_split(float x, float* n) {
  // A denormal is its bits times 2^-149, so a conversion normalises it.
  u32 bits = float_bits(x), sqrt_half = 0x3f3504f3;
  bits = (i32)bits < 0x800000 ? float_bits((float)(i32)bits) - (149u << 23) : bits;
  bits -= sqrt_half;
  *n = (float)((i32)bits >> 23);
  float f = bits_float((bits & 0x7fffff) + sqrt_half) - 1;
  // log(1 + f) for -0.293 <= f <= 0.415, error 3.0e-8.
  float p = POLY8(f, -0.4999999f, 0.33333948f, -0.25001782f, 0.19962151f, -0.16570109f, 0.14916925f,
                  -0.1430936f, 0.087394305f);
  return m_fma(f * f, p, f);
}

#if HAS_FP64
// Returns m - 1 and n as above, for normal x. AVX2 cannot convert 64-bit integers, so n is
// assembled from bits.
FN double log_reduce(double x, double* n) {
  u64 sqrt_half = 0x3fe6a09e667f3bcd, bits = double_bits(x) + (double_bits(1.0) - sqrt_half);
  *n = bits_double(bits >> 52 | double_bits(0x1p52)) - (0x1p52 + 1023);
  return bits_double((bits & 0xfffffffffffff) + sqrt_half) - 1;
}

FN double log_split(double x, double* n) {
  double f = log_reduce(x * (x < 0x1p-1022 ? 0x1p54 : 1.0), n), s = f / (2 + f), z = s * s;
  *n -= x < 0x1p-1022 ? 54.0 : 0.0;
  // log(1 + f) = 2 atanh(s) = f - s f + s z p for |s| <= 0.172, error 1.2e-18.
  double p = POLY7(z, 0.6666666666666734, 0.39999999999416663, 0.2857142874202126,
                   0.2222219860586119, 0.18183562806647446, 0.15314086026351112,
                   0.14795621195559133);
  return m_fma(s, m_fma(z, p, -f), f);
}
#endif

// log_edges replaces a logarithm y of x where x is not finite and positive. m_log1p adds back
// what rounding 1 + x lost. Above 2^30, asinh(x) and acosh(x) are log(2 x), and x^2 may overflow.
#define MATH_LOG(T)                                                                           \
  FN T log_edges(T x, T y) {                                                                  \
    y = x < (T)INFINITY ? y : x;                                                              \
    y = x == 0 ? -(T)INFINITY : y;                                                            \
    return x < 0 ? (T)NAN : y;                                                                \
  }                                                                                           \
  FN T m_log(T x) {                                                                           \
    T n, y = log_split(x, &n);                                                                \
    return log_edges(x, m_fma(n, LN2_HI(T), y));                                              \
  }                                                                                           \
  FN T m_log2(T x) {                                                                          \
    T n, y = log_split(x, &n);                                                                \
    return log_edges(x, m_fma(y, LOG2_E(T), n));                                              \
  }                                                                                           \
  FN T m_log10(T x) {                                                                         \
    T n, y = log_split(x, &n), low = n * BY_TYPE(T, -1.4320989e-8f, -2.8037281277851704e-18); \
    y = m_fma(y, BY_TYPE(T, 0.4342945f, 0.4342944819032518), low);                            \
    return log_edges(x, m_fma(n, BY_TYPE(T, 0.30103f, 0.3010299956639812), y));               \
  }                                                                                           \
  FN T m_log1p(T x) {                                                                         \
    T u = 1 + x, n, y = log_split(u, &n) + (x - (u - 1)) / u;                                 \
    return log_edges(u, m_copysign(m_fma(n, LN2_HI(T), y), x));                               \
  }                                                                                           \
  FN T m_asinh(T x) {                                                                         \
    T a = m_abs(x), t = m_fma(a, a / (1 + m_sqrt(m_fma(a, a, (T)1))), a);                     \
    bool huge = a > (T)0x1p30f;                                                               \
    return m_copysign(m_log1p(huge ? a - 1 : t) + (huge ? LN2_HI(T) : (T)0), x);              \
  }                                                                                           \
  FN T m_acosh(T x) {                                                                         \
    T a = x - 1, t = a + m_sqrt(m_fma(a, a, a + a));                                          \
    bool huge = a > (T)0x1p30f;                                                               \
    T y = m_log1p(huge ? a : t) + (huge ? LN2_HI(T) : (T)0);                                  \
    return x < 1 ? (T)NAN : y;                                                                \
  }                                                                                           \
  FN T m_atanh(T x) {                                                                         \
    T a = m_abs(x);                                                                           \
    return m_copysign((T)0.5f * m_log1p(2 * (a / (1 - a))), x);                               \
  }
FOR_FLOAT_TYPES(MATH_LOG)
