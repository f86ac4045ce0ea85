// Bessel functions of the orders n = 0 and 1, and Airy's function.

// Where the cancellation in a power series overtakes the error of an asymptotic one.
#define ASYMPTOTIC_FROM BY_WIDTH(6, 12.5)

// The power series of I if `sign` is 1, and of J if it is -1. `harmonic` gets the same series with
// the harmonic numbers H(k) + H(k + n) as weights.
FN real bessel_series(int n, real x, int sign, real* harmonic) {
  real term = n ? x / 2 : 1, sum = term, weight = n;
  *harmonic = term * weight;
  for (int k = 1; !is_negligible(term, sum) && k < 100; ++k) {
    sum += term *= sign * x * x / (4 * k * (k + n));
    *harmonic += term * (weight += REAL(1) / k + REAL(1) / (k + n));
  }
  return sum;
}

// Sums Hankel's asymptotic terms up to the smallest, apart by their number modulo 4.
FN void hankel_sums(real order, real x, real* sums) {
  real term = sums[0] = 1;
  sums[1] = sums[2] = sums[3] = 0;
  for (int k = 1; k < 2 * x && !is_negligible(term, REAL(1)); ++k) {
    sums[k & 3] += term *= (4 * order * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
  }
}

// For large x. A `lag` of order / 2 + 1 / 4 half turns gives J, and half a unit more gives Y.
FN real bessel_wave(real order, real x, real lag) {
  real sums[4];
  hankel_sums(order, x, sums);
  const real p = sums[0] - sums[2], q = sums[1] - sums[3];
  // Subtracting the lag from a large x would round it away.
  const real c = m_cos(REAL_PI * lag), s = m_sin(REAL_PI * lag);
  return m_sqrt(2 / (REAL_PI * x)) * ((p * c + q * s) * m_cos(x) + (p * s - q * c) * m_sin(x));
}

FN real rare_bessel_j(int n, real x) {
  real unused, a = m_abs(x);
  const real j = a < ASYMPTOTIC_FROM ? bessel_series(n, a, -1, &unused)
                                     : bessel_wave(REAL(n), a, REAL(2 * n + 1) / 4);
  return n ? m_copysign(REAL(1), x) * j : j;
}

FN real rare_bessel_y(int n, real x) {
  if (x <= 0) return x == 0 ? -INFINITY : NAN;
  if (!(x < ASYMPTOTIC_FROM)) return bessel_wave(REAL(n), x, REAL(2 * n + 3) / 4);
  real harmonic, j = bessel_series(n, x, -1, &harmonic);
  return (2 * (m_log(x / 2) + EULER_GAMMA) * j - 2 * n / x - harmonic) / REAL_PI;
}

// I(x) / e^|x|
FN real rare_scaled_bessel_i(int n, real x) {
  real sums[4], a = m_abs(x);
  if (a < 20) return bessel_series(n, x, 1, sums) * m_exp(-a);
  hankel_sums(REAL(n), a, sums);
  // Two roots, because 2 pi a can overflow.
  const real root = m_sqrt(2 * REAL_PI) * m_sqrt(a);
  return (n && x < 0 ? -1 : 1) * (sums[0] - sums[1] + sums[2] - sums[3]) / root;
}

// K(x) e^x is the integral of e^(x (1 - cosh t)) cosh(order t) over t > 0. On such an integrand the
// trapezoidal rule converges geometrically.
FN real rare_scaled_bessel_k(real order, real x) {
  if (x <= 0) return x == 0 ? INFINITY : NAN;
  if (is_infinite(x)) return 0;
  if (x < REAL(1e-17)) return order == 0 ? -m_log(x / 2) - EULER_GAMMA : 1 / x;
  const real step = 1 / (4 + 2 * m_sqrt(x));
  real term = REAL(0.5), sum = term;
  for (int k = 1; !is_negligible(term, sum); ++k) {
    const real root = m_sinh(k * step / 2);
    sum += term = m_exp(-2 * root * root * x) * m_cosh(order * k * step);
  }
  return sum * step;
}

FN real rare_airy_ai(real x) {
  if (is_infinite(x)) return NAN;
  const real a = m_abs(x), zeta = 2 * a * m_sqrt(a) / 3, third = REAL(1) / 3;
  if (x > 1) return m_sqrt(x / 3) / REAL_PI * m_exp(-zeta) * rare_scaled_bessel_k(third, zeta);
  if (zeta > ASYMPTOTIC_FROM) return m_sqrt(a / 3) * bessel_wave(third, zeta, REAL(0.25));
  // The two power series that solve y'' = x y, from Ai(0) and Ai'(0).
  real even = REAL(0.35502805388781723926), odd = REAL(-0.25881940379280679841) * x;
  real sum = even + odd;
  NO_UNROLL for (int k = 3; k <= 96; k += 3) {
    even *= x * x * x / (k * (k - 1));
    odd *= x * x * x / (k * (k + 1));
    sum += even + odd;
  }
  return sum;
}
