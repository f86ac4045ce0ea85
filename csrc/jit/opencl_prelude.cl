// Maps the kernel dialect to OpenCL C 1.2. HAS_FP64, ON_CPU and VECTOR_FLOATS precede this file.

// Fused and unfused kernels must round alike, so only an explicit m_fma contracts.
#pragma OPENCL FP_CONTRACT OFF
#if HAS_FP64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef char i8;
typedef short i16;
typedef int i32;
typedef long i64;
typedef uchar u8;
typedef ushort u16;
typedef uint u32;
typedef ulong u64;

#define FN static inline __attribute__((overloadable, always_inline))
#define OUT_OF_LINE static __attribute__((noinline, min_vector_width(512)))
#define KERNEL __kernel
#define GLOBAL __global
#define ALIGNED __attribute__((aligned(64)))
#define WORK_ITEM ((i64)get_global_id(0))

// Work groups. LOCAL declares an array that a group shares, in the kernel's outermost scope.
#define LOCAL __local
#define GROUP_ID ((i32)get_group_id(0))
#define LOCAL_ID ((i32)get_local_id(0))
// Orders the group's accesses to both local and global memory.
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define LOCAL_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define ALIGNED_TO(bytes) __attribute__((aligned(bytes)))
// Precedes a kernel's name, and makes the compiler leave registers for a group of this size.
#if ON_CPU
#define FOR_GROUPS_OF(size)
#else
#define FOR_GROUPS_OF(size) __attribute__((reqd_work_group_size(size, 1, 1)))
#endif

#define float_bits(x) as_uint(x)
#define bits_float(x) as_float((u32)(x))
#define double_bits(x) as_ulong(x)
#define bits_double(x) as_double((u64)(x))

#define PRAGMA(text) _Pragma(#text)
#define UNROLL PRAGMA(unroll)
#if ON_CPU && defined(__clang__)
#define SIMD_LOOP(width, copies) \
  PRAGMA(clang loop vectorize(assume_safety) vectorize_width(width) interleave_count(copies))
// For a few iterations, which the compiler would otherwise unroll into scalar code.
#define SIMD_SHORT PRAGMA(clang loop vectorize(assume_safety) unroll(disable))
#define NO_UNROLL PRAGMA(clang loop unroll(disable))
#else
#define SIMD_LOOP(width, copies)
#define SIMD_SHORT
#define NO_UNROLL
#endif
// Both promise that iterations are independent. The wide form hides instruction latency.
#define SIMD SIMD_LOOP(VECTOR_FLOATS, 1)
#define SIMD_WIDE SIMD_LOOP(VECTOR_FLOATS, 4)
// For a short loop. Where the CPU has masks, its last iterations run as one partial vector.
#if ON_CPU && defined(__AVX512BW__)
#define HAS_MASKS 1
#define SIMD_MASKED SIMD PRAGMA(clang loop vectorize_predicate(enable)) NO_UNROLL
#else
#define HAS_MASKS 0
#define SIMD_MASKED SIMD NO_UNROLL
#endif

// The driver skips PoCL's header of all built-ins, which takes two thirds of a compilation to
// parse. Every built-in that a kernel calls is therefore declared here.
#ifdef DECLARE_BUILTINS
#define BUILTIN(signature) signature __attribute__((overloadable));
#define PURE_BUILTIN(signature) signature __attribute__((overloadable, const));
#else
#define BUILTIN(signature)
#define PURE_BUILTIN(signature)
#endif
PURE_BUILTIN(size_t get_global_id(uint))
PURE_BUILTIN(size_t get_group_id(uint))
PURE_BUILTIN(size_t get_local_id(uint))
BUILTIN(__attribute__((convergent)) void barrier(uint))
BUILTIN(float vload_half(size_t, const __private half*))
BUILTIN(void vstore_half_rte(float, size_t, __private half*))

// The vendor's maths library. On a CPU a loop that calls it is not vectorised.
#define LIBRARY_1(T, name, builtin) \
  PURE_BUILTIN(T builtin(T)) FN T name(T a) { return builtin(a); }
#define LIBRARY_2(T, name, builtin) \
  PURE_BUILTIN(T builtin(T, T)) FN T name(T a, T b) { return builtin(a, b); }
#define LIBRARY_3(T, name, builtin) \
  PURE_BUILTIN(T builtin(T, T, T)) FN T name(T a, T b, T c) { return builtin(a, b, c); }
#include "library_functions.inc"

// Exactly rounded operations. A CPU compiler vectorises them only as its own intrinsics.
#if ON_CPU && defined(__clang__)
#define EXACT_1(T, name, builtin) FN T name(T a) { return builtin(a); }
#define EXACT_2(T, name, builtin) FN T name(T a, T b) { return builtin(a, b); }
#define EXACT_3(T, name, builtin) FN T name(T a, T b, T c) { return builtin(a, b, c); }
#define EXACT(arity, name, builtin)                 \
  EXACT_##arity(float, name, __builtin_##builtin##f) \
  IF_FP64(EXACT_##arity(double, name, __builtin_##builtin))
#else
#define EXACT LIBRARY
#endif
#include "exact_functions.inc"

#if ON_CPU && (defined(__F16C__) || defined(__aarch64__))
#define LOAD_HALF(address) __builtin_load_halff(address)
#define STORE_HALF(value, address) __builtin_store_halff(value, address)
#else
#define LOAD_HALF(address) vload_half(0, address)
#define STORE_HALF(value, address) vstore_half_rte(value, 0, address)
#endif
FN float half_to_float(u16 bits) { return LOAD_HALF((const __private half*)&bits); }
FN u16 float_to_half(float value) {
  u16 bits;
  STORE_HALF(value, (__private half*)&bits);
  return bits;
}
