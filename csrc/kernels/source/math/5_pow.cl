// Powers, hypot and fmod.

#if FLOAT_VIA_DOUBLE
// 2^(y log2|x|) in double, close enough that a result which a float can hold is exact.
FN float m_pow(float x, float y) {
  float a = m_abs(x);
  double n, f = log_reduce((double)a, &n), s = f / (2 + f), z = s * s;
  // log2(1 + f) = 2 atanh(s) / ln(2) for |s| <= 0.172, error 4.2e-12.
  double p = POLY5(z, 2.885390081790141, 0.9617966732840126, 0.577083594483855, 0.41167221747461175,
                   0.34073835817330955);
  double t = no_less_than(no_more_than(y * m_fma(s, p, n), 200.0), -200.0);
  double rounded = t + ROUNDER(double), r = t - (rounded - ROUNDER(double));
  // 2^r for |r| <= 1/2, error 2.0e-9.
  p = POLY7(r, 1.0, 0.6931472028551937, 0.24022647913645537, 0.05550332470957372,
            0.009618437355582286, 0.0013398874463076027, 0.00015353362496845242);
  float result = (float)(p * exp_power(rounded));

  // C99's special cases.
  bool whole = m_trunc(y) == y, odd = whole && m_trunc(0.5f * y) != 0.5f * y;
  float limit = (a == 0) == (y < 0) ? INFINITY : 0.0f;
  result = a == 0 || a == INFINITY ? limit : result;
  result = a == 1 ? 1.0f : result;
  result = odd ? m_copysign(result, x) : result;
  result = x != x || y != y || (x < 0 && a < INFINITY && !whole) ? NAN : result;
  return x == 1 || y == 0 ? 1.0f : result;
}
#else
FN float m_pow(float x, float y) { return lib_pow(x, y); }
#endif

FN float m_hypot(float x, float y) {
  float a = m_abs(x), b = m_abs(y), sum = a + b;
  // A power of two keeps the squares in range.
  float scale = sum > 0x1p50f ? 0x1p-90f : sum < 0x1p-50f ? 0x1p90f : 1.0f;
  float u = a * scale, v = b * scale, result = m_sqrt(m_fma(u, u, v * v)) / scale;
  return a == INFINITY || b == INFINITY ? INFINITY : result;
}

FN float m_fmod(float x, float y) { return lib_fmod(x, y); }

#if HAS_FP64
FN double m_pow(double x, double y) { return lib_pow(x, y); }
FN double m_hypot(double x, double y) { return lib_hypot(x, y); }
FN double m_fmod(double x, double y) { return lib_fmod(x, y); }
#endif
