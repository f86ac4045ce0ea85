// Relatives of the gamma function.

// B(2k) / 2k for the Bernoulli numbers B, as a polynomial in x.
#define BERNOULLI_RATIOS(x)                                                                 \
  POLY7(x, REAL(1) / 12, REAL(-1) / 120, REAL(1) / 252, REAL(-1) / 240, REAL(1) / 132,      \
        REAL(-691) / 32760, REAL(1) / 12)

FN real rare_digamma(real x) {
  if (x == 0) return m_copysign(REAL(INFINITY), -x);
  real sum = 0;
  if (x < 0) {
    if (is_whole(x)) return NAN;
    sum = -REAL_PI / m_tan(REAL_PI * (x - m_rint(x)));
    x = 1 - x;
  }
  for (; x < 10; x += 1) sum -= 1 / x;
  const real z = 1 / (x * x);
  return sum + m_log(x) - 1 / (2 * x) - z * BERNOULLI_RATIOS(z);
}

// The sum of (q + k)^-s over k >= 0, for q > 0, with the tail by Euler and Maclaurin's formula.
FN real zeta_of_positive(real s, real q) {
  real sum = 0;
  NO_UNROLL for (int k = 0; k < 16; ++k) sum += m_pow(q + k, -s);
  q += 16;
  const real first = m_pow(q, -s);
  if (first == 0) return sum + m_pow(q, 1 - s) / (s - 1);
  const real ratios[6] = {REAL(1) / 12,   REAL(-1) / 120, REAL(1) / 252,
                          REAL(-1) / 240, REAL(1) / 132,  REAL(-691) / 32760};
  real tail = q / (s - 1) + REAL(0.5), rising = s / q;
  for (int k = 1; k <= 6; ++k) {
    tail += ratios[k - 1] * rising;
    rising *= (s + 2 * k - 1) * (s + 2 * k) / (2 * k * (2 * k + 1) * q * q);
  }
  return sum + first * tail;
}

FN real rare_zeta(real s, real q) {
  if (s <= 1) return s == 1 ? INFINITY : NAN;
  if (!(q <= 0)) return zeta_of_positive(s, q);
  if (is_whole(q)) return INFINITY;
  if (!is_whole(s)) return NAN;
  // The negative terms, mirrored, are the difference of two sums.
  const real fraction = q - m_floor(q);
  const real mirrored = zeta_of_positive(s, 1 - fraction) - zeta_of_positive(s, 1 - q);
  return zeta_of_positive(s, fraction) + (is_whole(s / 2) ? mirrored : -mirrored);
}

FN real rare_polygamma(real n, real x) {
  return (is_whole(n / 2) ? -1 : 1) * m_exp(m_lgamma(n + 1)) * rare_zeta(n + 1, x);
}

// Lentz's way to evaluate b0 + a1 / (b1 + a2 / (b2 + ...)) from the front.
typedef struct {
  real value, c, d;
} Fraction;

FN real off_zero(real x) { return x == 0 ? REAL(1e-30) : x; }
FN Fraction start_fraction(real b0) {
  const Fraction f = {off_zero(b0), off_zero(b0), 0};
  return f;
}
// Returns whether the value still changed.
FN bool extend_fraction(Fraction* f, real a, real b) {
  f->d = 1 / off_zero(b + a * f->d);
  f->c = off_zero(b + a / f->c);
  f->value *= f->c * f->d;
  return !is_negligible(f->c * f->d - 1, REAL(4));
}

// The expansions take about sqrt(a) steps. Beyond this, a normal approximation is as good.
#define LARGE_SHAPE BY_WIDTH(1e3, 1e6)
#define MAX_STEPS 20000

// The lower or upper tail of the gamma distribution at x, over x times its density there.
FN real gamma_tail_ratio(real a, real x, bool lower) {
  if (lower) {
    real term = 1 / a, sum = term;
    for (int k = 1; k < MAX_STEPS && !is_negligible(term, sum); ++k) sum += term *= x / (a + k);
    return sum;
  }
  Fraction f = start_fraction(x + 1 - a);
  for (int k = 1; k < MAX_STEPS && extend_fraction(&f, k * (a - k), x + 1 - a + 2 * k);) ++k;
  return 1 / f.value;
}

FN real rare_igamma(real a, real x, bool lower) {
  if (a < 0 || x < 0) return NAN;
  if (a == 0) return x > 0 ? lower : NAN;
  if (x == 0) return !lower;
  if (is_infinite(a)) return is_infinite(x) ? NAN : !lower;
  if (is_infinite(x)) return lower;
  if (a > LARGE_SHAPE) {
    // Wilson and Hilferty: the cube root is nearly normal.
    const real z = (m_expm1(m_log(x / a) / 3) + 1 / (9 * a)) * m_sqrt(REAL(4.5) * a);
    return m_erfc(lower ? -z : z) / 2;
  }
  const bool below = x < a + 1;
  const real tail = m_exp(a * m_log(x) - x - m_lgamma(a)) * gamma_tail_ratio(a, x, below);
  return below == lower ? tail : 1 - tail;
}

// The same ratio for the lower tail of the beta distribution, with x (1 - x) in place of x.
FN real beta_tail_ratio(real a, real b, real x) {
  Fraction f = start_fraction(REAL(1));
  for (int k = 0; k < MAX_STEPS; ++k) {
    const real n = a + 2 * k;
    const bool odd = extend_fraction(&f, -(a + k) * (a + b + k) * x / (n * (n + 1)), REAL(1));
    const bool even = extend_fraction(&f, (k + 1) * (b - k - 1) * x / ((n + 1) * (n + 2)), REAL(1));
    if (!odd && !even) break;
  }
  return 1 / (a * f.value);
}

// How a sample x moves with the shape a while its quantile stays: minus the derivative of the
// distribution function by a, over the density. The smooth ratio gets a central difference.
FN real shape_step(real a) { return BY_WIDTH(1e-2, 1e-5) * m_min(a, m_sqrt(a)); }

FN real rare_gamma_slope(real a, real x) {
  if (x == 0) return 0;
  if (a > LARGE_SHAPE) return (1 + x / a) / 2;
  const bool lower = x < a + 1;
  const real h = shape_step(a);
  const real before = gamma_tail_ratio(a - h, x, lower), after = gamma_tail_ratio(a + h, x, lower);
  return (lower ? -x : x) *
         ((after + before) / 2 * (m_log(x) - rare_digamma(a)) + (after - before) / (2 * h));
}

// Over 1 - x, as the gradient of a Dirichlet sample needs it.
FN real rare_beta_slope(real a, real b, real x) {
  if (x == 0) return 0;
  const bool lower = x < (a + 1) / (a + b + 2);
  const real h = shape_step(a);
  real ratios[2];
  NO_UNROLL for (int i = 0; i < 2; ++i) {
    const real moved = i ? a + h : a - h;
    ratios[i] = beta_tail_ratio(lower ? moved : b, lower ? b : moved, lower ? x : 1 - x);
  }
  const real log_slope = m_log(x) - rare_digamma(a) + rare_digamma(a + b);
  return (lower ? -x : x) *
         ((ratios[1] + ratios[0]) / 2 * log_slope + (ratios[1] - ratios[0]) / (2 * h));
}
