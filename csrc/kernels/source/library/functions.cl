// Pointwise functions that are too long for a row of the table. Like the maths library, they
// compute every case and select one.

#define PI 3.14159265358979323846

#define COMPOSED_FUNCTIONS(T)                                                            \
  FN T m_logit(T a) { return m_log(a / (1 - a)); }                                       \
  /* Exact at both ends. */                                                              \
  FN T m_lerp(T start, T end, T weight) {                                                \
    const bool near_start = m_abs(weight) < (T)0.5;                                      \
    return m_fma(near_start ? weight : weight - 1, end - start, near_start ? start : end); \
  }                                                                                      \
  /* Equal infinities have no difference. */                                             \
  FN T m_gap(T a, T b) { return a == b ? 0 : m_abs(a - b); }                             \
  FN T m_logaddexp(T a, T b) { return m_max(a, b) + m_log1p(m_exp(-m_gap(a, b))); }      \
  FN T m_logaddexp2(T a, T b) {                                                          \
    return m_max(a, b) + m_log1p(m_exp2(-m_gap(a, b))) * LOG2_E(T);                      \
  }                                                                                      \
  FN T m_normal_cdf(T a) { return (T)0.5 * (1 + m_erf(a * (T)0.70710678118654752440)); } \
  FN T m_gelu_slope(T a) {                                                               \
    return m_normal_cdf(a) + a * (T)0.39894228040143267794 * m_exp((T)-0.5 * a * a);     \
  }                                                                                      \
  /* (1 + tanh(u)) / 2 is sigmoid(2u). */                                                \
  FN T m_tanh_cdf(T a) {                                                                 \
    return m_sigmoid((T)1.59576912160573071176 * a * (1 + (T)0.044715 * a * a));         \
  }                                                                                      \
  FN T m_tanh_gelu_slope(T a) {                                                          \
    const T cdf = m_tanh_cdf(a);                                                         \
    return cdf + a * cdf * (1 - cdf) * (T)1.59576912160573071176 * (1 + (T)0.134145 * a * a); \
  }                                                                                      \
  FN T m_mish_slope(T a) {                                                               \
    const T gate = m_tanh(m_softplus(a));                                                \
    return gate + a * m_sigmoid(a) * (1 - gate * gate);                                  \
  }
FOR_FLOAT_TYPES(COMPOSED_FUNCTIONS)
