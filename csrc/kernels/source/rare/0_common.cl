// Functions that few kernels need. This folder precedes only a kernel that calls a rare_* function,
// which spares all the others the time to parse it. The functions branch and loop, and most work in
// the widest type, where series and continued fractions need no fitted coefficients.

#if HAS_FP64
typedef double real;
#define BY_WIDTH(for_float, for_double) ((real)(for_double))
#else
typedef float real;
#define BY_WIDTH(for_float, for_double) ((real)(for_float))
#endif

#define REAL(constant) ((real)(constant))
#define REAL_EPSILON BY_WIDTH(6e-8, 1.1e-16)
#define REAL_PI REAL(PI)
#define EULER_GAMMA REAL(0.57721566490153286061)

FN bool is_whole(real x) { return x == m_floor(x); }
FN bool is_infinite(real x) { return m_abs(x) == INFINITY; }
// True for NaN as well, so that it ends a series.
FN bool is_negligible(real term, real sum) { return !(m_abs(term) > REAL_EPSILON * m_abs(sum)); }
