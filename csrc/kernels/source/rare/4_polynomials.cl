// Orthogonal polynomials by their three-term recurrences. A negative degree gives 0.

// Returns the polynomial of degree n. `next` is that of degree k + 1, from `last` and `before`.
// It overflows where T would, as the CPU's does.
#define RETURN_BY_RECURRENCE(T, first, next)                     \
  if (n <= 0) return n == 0;                                     \
  real before = 1, last = first;                                 \
  for (i64 k = 1; k < n && last == last; ++k) {                  \
    const real following = next;                                 \
    before = last;                                               \
    last = is_infinite((T)following) ? (T)following : following; \
  }                                                              \
  return last;

#define POLYNOMIALS(T)                                                                       \
  /* The four kinds differ only in the polynomial of degree 1. */                            \
  FN T rare_chebyshev(T x, T first, i64 n) {                                                 \
    if (n > 0 && m_abs(x) == 1) return (n & 1 ? x : 1) * (1 + n * (first * x - 1));          \
    if (n > 8 && m_abs(x) < 1) {                                                             \
      const real angle = m_acos(REAL(x));                                                    \
      return m_cos(n * angle) + (first - x) * m_sin(n * angle) / m_sin(angle);               \
    }                                                                                        \
    RETURN_BY_RECURRENCE(T, first, 2 * x * last - before)                                    \
  }                                                                                          \
  /* `scale` is 2 for the physicists' polynomials, and 1 for the probabilists'. */           \
  FN T rare_hermite(T x, int scale, i64 n) {                                                 \
    if (n > BY_TYPE(T, 128, 512)) return NAN;                                                \
    RETURN_BY_RECURRENCE(T, scale * x, scale * x * last - scale * k * before)                \
  }                                                                                          \
  FN T rare_laguerre(T x, i64 n) {                                                           \
    if (n > 0 && x == 0) return 1;                                                           \
    RETURN_BY_RECURRENCE(T, 1 - x, ((2 * k + (1 - x)) * last - k * before) / (k + 1))        \
  }                                                                                          \
  FN T rare_legendre(T x, i64 n) {                                                           \
    if (n > 0 && m_abs(x) == 1) return n & 1 ? x : 1;                                        \
    RETURN_BY_RECURRENCE(T, x, ((2 * k + 1) * x * last - k * before) / (k + 1))              \
  }
FOR_FLOAT_TYPES(POLYNOMIALS)
