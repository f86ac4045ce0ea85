// Trigonometric functions and their inverses.

#if FLOAT_VIA_DOUBLE
// Returns r, where |x| / pi = 2 k + odd + r and |r| < 0.53, and odd as a sign bit. Bits of 1 / pi
// that only add to k are left out of hi + lo, so a larger x takes later bits.
FN double trig_reduce(float x, u64* odd) {
  double a = m_abs(x), hi = 0x1.45f306dc9c883p-2, lo = -0x1.6b01ec5417056p-56;
  // The limits are not floats, or the compiler would compare floats and have to widen the masks.
  bool above_50 = a > 0x1.00000001p50, above_76 = a > 0x1.00000001p76;
  bool above_102 = a > 0x1.00000001p102;
  hi = above_50 ? -0x1.1b1bbead603d9p-29 : hi;
  lo = above_50 ? 0x1.5f47d4d377037p-83 : lo;
  hi = above_76 ? -0x1.5ac07b1505c16p-54 : hi;
  lo = above_76 ? 0x1.a6ee06db14acdp-108 : lo;
  hi = above_102 ? -0x1.505c1596447e5p-82 : hi;
  lo = above_102 ? 0x1.b14acc9e21c82p-136 : lo;
  double rounded = m_fma(a, hi, 0x1.8p52);
  *odd = double_bits(rounded) << 63;
  return m_fma(a, lo, m_fma(a, hi, 0x1.8p52 - rounded));
}

// sin(pi r) for |r| < 0.53, error 9.0e-9.
FN double trig_sin_pi(double r) {
  double z = r * r;
  return r * POLY5(z, 3.141592625410835, -5.167708096771607, 2.5500357303250105,
                   -0.5980115737717621, 0.0770761607439994);
}

// An odd function of x, given its value y at |x|.
FN float trig_odd(float y, float x) {
  return bits_float(float_bits(y) ^ (float_bits(x) & 0x80000000u));
}

FN float m_sin(float x) {
  u64 odd;
  double y = trig_sin_pi(trig_reduce(x, &odd));
  return trig_odd((float)bits_double(double_bits(y) ^ odd), x);
}

FN float m_cos(float x) {
  u64 odd;
  double y = trig_sin_pi(0.5 - m_abs(trig_reduce(x, &odd)));
  return (float)bits_double(double_bits(y) ^ odd);
}

FN float m_tan(float x) {
  u64 odd;
  double r = trig_reduce(x, &odd);
  return trig_odd((float)(trig_sin_pi(r) / trig_sin_pi(0.5 - m_abs(r))), x);
}
#else
FN float m_sin(float x) { return lib_sin(x); }
FN float m_cos(float x) { return lib_cos(x); }
FN float m_tan(float x) { return lib_tan(x); }
#endif

// quarters pi / 2 + y, with pi / 2 in two parts.
FN float trig_turn(float quarters, float y) {
  return m_fma(quarters, 1.5707964f, m_fma(quarters, -4.371139e-8f, y));
}

// asin(a) for 0 <= a <= 1/2, and acos(a) / 2 = asin(sqrt((1 - a) / 2)) above.
FN float asin_reduced(float a) {
  float z = a > 0.5f ? m_fma(a, -0.5f, 0.5f) : a * a, root = m_sqrt(z), s = a > 0.5f ? root : a;
  // asin(s) for s <= 1/2, error 5.0e-9.
  return m_fma(s * z, POLY5(z, 0.16666754f, 0.07495252f, 0.04547604f, 0.024152093f, 0.042211797f),
                            s);
}

FN float m_asin(float x) {
  float y = asin_reduced(m_abs(x));
  return m_copysign(m_abs(x) > 0.5f ? trig_turn(1.0f, -2 * y) : y, x);
}

FN float m_acos(float x) {
  float y = m_copysign(asin_reduced(m_abs(x)), x);
  bool outer = m_abs(x) > 0.5f;
  return trig_turn(outer ? (x < 0 ? 2.0f : 0.0f) : 1.0f, outer ? 2 * y : -y);
}

// atan(t) for 0 <= t <= 1, error 1.7e-8.
FN float atan_reduced(float t) {
  float z = t * t, p = POLY8(z, -0.33333153f, 0.19993769f, -0.14211024f, 0.10665893f, -0.075519934f,
                             0.043209426f, -0.01636652f, 0.0029203598f);
  return m_fma(t * z, p, t);
}

FN float m_atan(float x) {
  float a = m_abs(x), inverse = 1 / a, y = atan_reduced(no_more_than(a, inverse));
  return m_copysign(a > 1 ? trig_turn(1.0f, -y) : y, x);
}

FN float m_atan2(float y, float x) {
  float a = m_abs(y), b = m_abs(x);
  bool steep = a > b, left = (i32)float_bits(x) < 0;
  float t = (steep ? b : a) / (steep ? a : b);
  // C99 gives 0 / 0 the angle of the x axis and inf / inf that of the diagonal.
  t = atan_reduced(a == b ? (a == 0 ? 0.0f : 1.0f) : t);
  return m_copysign(trig_turn(steep ? 1.0f : left ? 2.0f : 0.0f, steep != left ? -t : t), y);
}

#if HAS_FP64
FN double m_sin(double x) { return lib_sin(x); }
FN double m_cos(double x) { return lib_cos(x); }
FN double m_tan(double x) { return lib_tan(x); }
FN double m_asin(double x) { return lib_asin(x); }
FN double m_acos(double x) { return lib_acos(x); }
FN double m_atan(double x) { return lib_atan(x); }
FN double m_atan2(double y, double x) { return lib_atan2(y, x); }
#endif
