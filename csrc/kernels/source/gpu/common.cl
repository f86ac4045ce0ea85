#if INDEX_BITS == 32
typedef i32 idx;
#define DIVIDE(n, divisor) (idx)((u32)((u64)(2 * (u32)(n)) * (u32)(divisor) >> 32) >> (i32)((divisor) >> 32))
#else
typedef i64 idx;
#define DIVIDE(n, divisor) ((n) / (divisor))
#endif
#define THREAD_ID ((idx)GROUP_ID * GROUP_SIZE + LOCAL_ID)

// A GPU keeps an array in registers only if every loop over it is unrolled. A CPU runs these
// kernels only to test them, and would merely compile for longer.
#if ON_CPU
#define IN_REGISTERS NO_UNROLL
#else
#define IN_REGISTERS UNROLL
#endif
#define EACH_LANE IN_REGISTERS for (int lane = 0; lane < LANES; ++lane) if (lane < count)

