// The error function, its relatives, and lgamma.

// erf(a) = -expm1(log(erfc(a))) is accurate near both 0 and 1, so one formula covers the range.
FN float m_erf(float x) {
  float a = no_more_than(m_abs(x), 4.0f);
  // log(erfc(a)) / a + 1 for a <= 4, error 3.9e-8.
  float p = POLY8(a, -0.12837921f, -0.63661623f, -0.10281739f, 0.01933354f, -0.00022703367f,
                  -0.001232863f, 0.00037303072f, -3.9433893e-5f);
  float rounded, q = exp_split(m_fma(a, p, -a), &rounded), s = exp_power(rounded);
  return m_copysign(m_fma(s, q, s - 1), x);
}

FN float m_erfc(float x) {
  float a = no_more_than(m_abs(x), 10.5f), t = a / (a + 2), square = a * a;
  // 1 + t p is (1 + 2 a) e^(a^2) erfc(a) for a <= 10.5, error 1.6e-8.
  float p = t * POLY9(t, 1.7432427f, -3.2838051f, 1.6708356f, 0.5426962f, -0.43995115f, -0.0948199f,
                      -0.4076946f, 0.6008623f, -0.20307173f);
  // The exponential magnifies the rounding error of the square, so that is put back.
  float lost = m_fma(a, a, -square), e = exp_bounded(-square);
  float y = m_fma(e, p - m_fma(p, lost, lost), e) / m_fma(2.0f, a, 1.0f);
  return x < 0 ? 2 - y : y;
}

// erfinv(a) for a >= 0. rest is 1 - a, which a double knows better than its nearest float.
FN float erfinv_positive(float a, float rest) {
  bool tail = a > 0.99f;
  float w = -m_log(tail ? rest : m_fma(a, -a, 1.0f)), s = m_sqrt(w), t = 1 / s;
  // erfinv(a) / a for w = -log(1 - a^2) <= 4, error 3.7e-8.
  float p = POLY9(w, 0.8862269f, 0.23201495f, 0.011541224f, -0.002315895f, -0.00015003097f,
                  5.9936505e-5f, -2.1215715e-6f, -5.7368464e-7f, 4.8403624e-8f);
  // erfinv(a) - s for w = -log(1 - a) from 4.6 to 36.8, where doubles end, error 2.8e-8.
  float q = POLY8(t, -0.020329475f, -1.6331645f, 5.0967593f, -14.572149f, 32.498436f, -48.09126f,
                  41.326946f, -15.566017f);
  return tail ? s + q : a * p;
}

FN float m_erfinv(float x) { return m_copysign(erfinv_positive(m_abs(x), 1 - m_abs(x)), x); }

#if FLOAT_VIA_DOUBLE
// PoCL's float version overflows early and loses digits near the negative roots.
FN float m_lgamma(float x) { return (float)lib_lgamma((double)x); }
#else
FN float m_lgamma(float x) { return lib_lgamma(x); }
#endif

#if HAS_FP64
FN double m_erf(double x) { return lib_erf(x); }
FN double m_erfc(double x) { return lib_erfc(x); }
FN double m_lgamma(double x) { return lib_lgamma(x); }

// One step of Halley's method triples the digits of the float estimate.
FN double m_erfinv(double x) {
  double a = m_abs(x), y = erfinv_positive((float)a, (float)(1 - a));
  double excess = a < 0.5 ? lib_erf(y) - a : (1 - a) - lib_erfc(y);
  double step = excess * 0.886226925452758 * m_exp(y * y);
  return m_copysign(a == 1 ? y : y - step / m_fma(y, step, 1.0), x);
}
#endif
