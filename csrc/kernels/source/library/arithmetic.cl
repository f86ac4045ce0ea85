// PyTorch's arithmetic where it differs from C's. Integers wrap, and division never traps.

#define INTEGER_ARITHMETIC(T, U, BITS)                                                           \
  FN T m_add(T a, T b) { return (U)a + (U)b; }                                                   \
  FN T m_sub(T a, T b) { return (U)a - (U)b; }                                                   \
  FN T m_mul(T a, T b) { return (U)a * (U)b; }                                                   \
  FN T m_fma(T a, T b, T c) { return m_add(m_mul(a, b), c); }                                    \
  FN T m_neg(T a) { return -(U)a; }                                                              \
  FN T m_abs(T a) { return a < 0 ? m_neg(a) : a; }                                               \
  FN T m_max(T a, T b) { return a > b ? a : b; }                                                 \
  FN T m_min(T a, T b) { return a < b ? a : b; }                                                 \
  FN T m_div_trunc(T a, T b) { return b == 0 ? 0 : b == -1 ? m_neg(a) : a / b; }                 \
  FN T m_fmod(T a, T b) { return b == 0 || b == -1 ? 0 : a % b; }                                \
  FN T m_shift_left(T a, T b) { return (U)b < BITS ? (U)a << b : 0; }                            \
  FN T m_shift_right(T a, T b) { return a >> ((U)b < BITS ? b : BITS - 1); }                     \
  FN T m_div_floor(T a, T b) { return m_div_trunc(a, b) - (m_fmod(a, b) != 0 && (a ^ b) < 0); }  \
  FN T m_pow(T base, T exponent) {                                                               \
    if (exponent < 0) return base == 1 ? 1 : base == -1 ? 1 - 2 * (exponent & 1) : 0;            \
    T result = 1;                                                                                \
    for (; exponent; exponent >>= 1, base = m_mul(base, base)) {                                 \
      if (exponent & 1) result = m_mul(result, base);                                            \
    }                                                                                            \
    return result;                                                                               \
  }                                                                                              \
  FN T m_gcd(T a, T b) {                                                                         \
    while (b != 0) {                                                                             \
      const T rest = m_fmod(a, b);                                                               \
      a = b;                                                                                     \
      b = rest;                                                                                  \
    }                                                                                            \
    return m_abs(a);                                                                             \
  }
INTEGER_ARITHMETIC(i32, u32, 32)
INTEGER_ARITHMETIC(i64, u64, 64)

// Minimum and maximum propagate NaN.
#define FLOAT_ARITHMETIC(T)                                                    \
  FN T m_add(T a, T b) { return a + b; }                                       \
  FN T m_sub(T a, T b) { return a - b; }                                       \
  FN T m_mul(T a, T b) { return a * b; }                                       \
  FN T m_neg(T a) { return -a; }                                               \
  FN T m_max(T a, T b) { return a != a ? a : a > b ? a : b; }                  \
  FN T m_min(T a, T b) { return a != a ? a : a < b ? a : b; }                  \
  FN T m_div_trunc(T a, T b) { return m_trunc(a / b); }                        \
  FN T m_softplus(T a) { return m_max(a, (T)0) + m_log1p(m_exp(-m_abs(a))); }  \
  FN T m_div_floor(T a, T b) {                                                 \
    if (b == 0) return a / b;                                                  \
    const T rest = m_fmod(a, b);                                               \
    const T exact = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0));     \
    return exact == 0 ? m_copysign((T)0, a / b) : m_rint(exact);               \
  }
FOR_FLOAT_TYPES(FLOAT_ARITHMETIC)

#define SHARED_ARITHMETIC(T)                                                   \
  FN T m_sign(T a) { return (a > 0) - (a < 0); }                               \
  FN T m_clamp(T a, T low, T high) { return m_min(m_max(a, low), high); }      \
  FN T m_remainder(T a, T b) {                                                 \
    const T rest = m_fmod(a, b);                                               \
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;               \
  }
SHARED_ARITHMETIC(i32)
SHARED_ARITHMETIC(i64)
FOR_FLOAT_TYPES(SHARED_ARITHMETIC)

FN i32 report_unless(i32 ok, GLOBAL i64* fault, i64 site, i64 value, i64 limit) {
  if (!ok) {
    fault[0] = site;
    fault[1] = value;
    fault[2] = limit;
  }
  return ok;
}
