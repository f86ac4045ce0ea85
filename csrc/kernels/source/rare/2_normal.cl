// The far tails of the normal distribution.

#define ROOT_HALF REAL(0.70710678118654752440)
#define ROOT_PI REAL(1.77245385090551602730)

FN real rare_erfcx(real x) {
  if (!(x > 6)) return m_exp(x * x) * m_erfc(x);
  // Laplace's continued fraction.
  real tail = x;
  for (int k = 16; k > 0; --k) tail = x + REAL(0.5) * k / tail;
  return 1 / (ROOT_PI * tail);
}

FN real rare_log_ndtr(real x) {
  const real t = x * ROOT_HALF;
  return x < -1 ? m_log(rare_erfcx(-t) / 2) - t * t : m_log1p(-m_erfc(t) / 2);
}

FN real rare_ndtri(real p) {
  const real tail = m_min(p, 1 - p);
  if (tail < 0) return NAN;
  if (!(tail > 0 && tail < REAL(0.01))) return m_erfinv(2 * p - 1) / ROOT_HALF;
  // Newton's method on the logarithm, which is concave.
  real x = -m_sqrt(-2 * m_log(tail));
  NO_UNROLL for (int step = 0; step < 5; ++step) {
    x -= (rare_log_ndtr(x) - m_log(tail)) * ROOT_PI * ROOT_HALF * rare_erfcx(-x * ROOT_HALF);
  }
  return p == tail ? x : -x;
}
