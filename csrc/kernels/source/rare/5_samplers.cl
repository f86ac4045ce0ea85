// Samplers that need more numbers than the two that an element has. Every loop's test is written so
// that NaN ends it.

typedef struct {
  i64 seed, offset, element;
} Draws;

// In (0, 1). Each draw takes another Philox key, so it consumes none of the generator's offsets.
FN real next_unit(Draws* draws) {
  draws->seed = (u64)draws->seed + 0xD1342543DE82EF95;
  const real unit = random_unit(REAL(0), draws->seed, draws->offset, draws->element, 0);
  return m_max(unit, REAL_EPSILON);
}

FN real next_normal(Draws* draws) {
  const real radius = m_sqrt(-2 * m_log(next_unit(draws)));
  return radius * m_cos(2 * REAL_PI * next_unit(draws));
}

// Marsaglia and Tsang's rejection method, for a shape of at least 1.
FN real next_gamma(Draws* draws, real shape) {
  const real d = shape - REAL(1) / 3, c = 1 / m_sqrt(9 * d);
  while (true) {
    const real x = next_normal(draws), y = c * x;
    if (y <= -1) continue;
    const real excess = y * (3 + y * (3 + y));
    if (!(m_log(next_unit(draws)) > x * x / 2 + d * (3 * m_log1p(y) - excess))) {
      return d * (1 + excess);
    }
  }
}

FN real rare_gamma_sample(i64 seed, i64 offset, i64 element, real shape) {
  if (!(shape > 0)) return shape == 0 ? 0 : NAN;
  Draws draws = {seed, offset, element};
  const real boost = shape < 1 ? m_pow(next_unit(&draws), 1 / shape) : 1;
  return boost * next_gamma(&draws, shape < 1 ? shape + 1 : shape);
}

// Counts the uniform numbers below p among n. The median of them has a beta distribution, and
// drawing it settles half (Knuth, TAOCP 3.4.1).
FN real next_binomial(Draws* draws, real n, real p) {
  real count = 0;
  while (n > 16 && !is_infinite(n)) {
    const real rank = m_floor(n / 2) + 1, below = next_gamma(draws, rank);
    const real median = below / (below + next_gamma(draws, n + 1 - rank));
    if (median < p) {
      count += rank;
      n -= rank;
      p = (p - median) / (1 - median);
    } else {
      n = rank - 1;
      p /= median;
    }
  }
  if (!(n <= 16)) return n;
  for (; n >= 1; n -= 1) count += next_unit(draws) < p;
  return count;
}

FN real rare_binomial_sample(i64 seed, i64 offset, i64 element, real n, real p) {
  if (n <= 0 || p <= 0) return 0;
  if (!(p < 1)) return p >= 1 ? n : p;
  Draws draws = {seed, offset, element};
  return next_binomial(&draws, n, p);
}

// Counts the arrivals of a unit-rate process up to the time `rate`, by leaps of many arrivals.
FN real rare_poisson_sample(i64 seed, i64 offset, i64 element, real rate) {
  if (!(rate < INFINITY)) return rate;
  Draws draws = {seed, offset, element};
  real count = 0;
  while (rate > 16) {
    const real leap = m_floor(rate * REAL(0.875)), time = next_gamma(&draws, leap);
    if (time >= rate) return count + next_binomial(&draws, leap - 1, rate / time);
    count += leap;
    rate -= time;
  }
  const real least = m_exp(-rate);
  for (real product = next_unit(&draws); product > least; product *= next_unit(&draws)) count += 1;
  return count;
}
