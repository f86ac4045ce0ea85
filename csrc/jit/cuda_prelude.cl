// Maps the kernel dialect to CUDA C++. It defines what opencl_prelude.cl does, which explains the
// names. The driver's options turn off contraction, so only an explicit m_fma contracts.

// A plain char is unsigned on Arm hosts.
typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long u64;

#define FN static __device__ __forceinline__
#define KERNEL extern "C" __global__
#define GLOBAL
#define ALIGNED_TO(bytes) __attribute__((aligned(bytes)))
#define ALIGNED ALIGNED_TO(64)
#define WORK_ITEM ((i64)blockIdx.x * blockDim.x + threadIdx.x)

#define LOCAL __shared__
#define GROUP_ID ((i32)blockIdx.x)
#define LOCAL_ID ((i32)threadIdx.x)
#define BARRIER __syncthreads()
#define LOCAL_BARRIER __syncthreads()
#define FOR_GROUPS_OF(size) __launch_bounds__(size)

#define float_bits(x) __float_as_uint(x)
#define bits_float(x) __uint_as_float((u32)(x))
#define double_bits(x) ((u64)__double_as_longlong(x))
#define bits_double(x) __longlong_as_double((i64)(x))
#define INFINITY bits_float(0x7F800000)
#define NAN bits_float(0x7FC00000)

#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define SIMD
#define SIMD_WIDE

// These are CUDA's accurate functions, overloaded by type, and never its fast intrinsics.
#define LIBRARY_1(T, name, builtin) FN T name(T a) { return builtin(a); }
#define LIBRARY_2(T, name, builtin) FN T name(T a, T b) { return builtin(a, b); }
#define LIBRARY_3(T, name, builtin) FN T name(T a, T b, T c) { return builtin(a, b, c); }
#include "library_functions.inc"

#define EXACT LIBRARY
#include "exact_functions.inc"

// NVRTC comes without cuda_fp16.h.
FN float half_to_float(u16 bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
FN u16 float_to_half(float value) {
  u16 bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
