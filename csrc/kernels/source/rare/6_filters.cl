// Interpolation weights, as functions of the signed distance to a sample. These vectorise.

#define FILTERS(T)                                                                           \
  /* Keys's cubic, whose slope at a distance of 1 is `a`. */                                 \
  FN T rare_cubic(T x, T a) {                                                                \
    const T d = m_abs(x);                                                                    \
    const T outer = d >= 2 ? 0 : a * (d - 1) * (d - 2) * (d - 2);                            \
    return d < 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : outer;                              \
  }                                                                                          \
  FN T rare_cubic_slope(T x, T a) {                                                          \
    const T d = m_abs(x);                                                                    \
    const T outer = d >= 2 ? 0 : a * (d - 2) * (3 * d - 4);                                  \
    const T slope = d < 1 ? (3 * (a + 2) * d - 2 * (a + 3)) * d : outer;                     \
    return x < 0 ? -slope : slope;                                                           \
  }                                                                                          \
  FN T rare_lanczos(T x) {                                                                   \
    const T angle = (T)PI * x;                                                               \
    return x == 0 ? 1 : m_abs(x) >= 3 ? 0 : 3 * m_sin(angle) * m_sin(angle / 3) / (angle * angle); \
  }
FOR_FLOAT_TYPES(FILTERS)
