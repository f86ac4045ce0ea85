// Building blocks of the tiled kernels.

#define JOIN(a, b) a##b
#define VECTOR(T, width) JOIN(T, width)

// Both blocks must be aligned to four elements. `SPACE` is the address space of `to`.
#define TRANSPOSE_4X4(T, from, from_stride, SPACE, to, to_stride)                       \
  {                                                                                     \
    typedef VECTOR(T, 4) Quad;                                                          \
    const Quad q0 = *(Quad*)(from), q1 = *(Quad*)((from) + (from_stride));              \
    const Quad q2 = *(Quad*)((from) + 2 * (from_stride));                               \
    const Quad q3 = *(Quad*)((from) + 3 * (from_stride));                               \
    *(SPACE Quad*)(to) = (Quad)(q0.x, q1.x, q2.x, q3.x);                                \
    *(SPACE Quad*)((to) + (to_stride)) = (Quad)(q0.y, q1.y, q2.y, q3.y);                \
    *(SPACE Quad*)((to) + 2 * (to_stride)) = (Quad)(q0.z, q1.z, q2.z, q3.z);            \
    *(SPACE Quad*)((to) + 3 * (to_stride)) = (Quad)(q0.w, q1.w, q2.w, q3.w);            \
  }

// Writes the offsets of `count` consecutive points, from `first`, of a four-dimensional space.
FN void fill_offsets(i64* offsets, i64 first, int count, const i64* sizes, const i64* strides) {
  for (int done = 0; done < count;) {
    const i64 point = first + done, i0 = point % sizes[0], rest = point / sizes[0];
    i64 i1 = rest % sizes[1];
    i64 row = i1 * strides[1] + rest / sizes[1] % sizes[2] * strides[2] +
              rest / sizes[1] / sizes[2] * strides[3];
    for (i64 i = i0; done < count && i1 < sizes[1]; ++i1, row += strides[1], i = 0) {
      NO_UNROLL for (; done < count && i < sizes[0]; ++i) offsets[done++] = row + i * strides[0];
    }
  }
}

// The same, for the space in the kernel's arguments <space>_size0 to <space>_stride3.
#define FILL_OFFSETS(offsets, first, count, space)                                             \
  {                                                                                            \
    const i64 sizes[] = {space##_size0, space##_size1, space##_size2};                         \
    const i64 steps[] = {space##_stride0, space##_stride1, space##_stride2, space##_stride3};  \
    fill_offsets(offsets, first, count, sizes, steps);                                         \
  }
