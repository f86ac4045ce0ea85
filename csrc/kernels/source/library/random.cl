// Philox4x32-10 (Salmon et al., SC 2011). Each element has a counter of its own, so the numbers do
// not depend on layout, schedule or fusion.

// Returns one of the four words.
FN u32 philox(i64 seed, i64 offset, i64 element, int word) {
  u32 key0 = seed, key1 = (u64)seed >> 32;
  u32 x0 = (u64)offset >> 2, x1 = (u64)offset >> 34, x2 = element, x3 = (u64)element >> 32;
  UNROLL for (int step = 0; step < 10; ++step) {
    const u32 high0 = (u64)x0 * 0xD2511F53u >> 32, high2 = (u64)x2 * 0xCD9E8D57u >> 32;
    const u32 low0 = x0 * 0xD2511F53u, low2 = x2 * 0xCD9E8D57u;
    x0 = high2 ^ x1 ^ key0;
    x1 = low2;
    x2 = high0 ^ x3 ^ key1;
    x3 = low0;
    key0 += 0x9E3779B9u;
    key1 += 0xBB67AE85u;
  }
  return word == 0 ? x0 : word == 1 ? x1 : word == 2 ? x2 : x3;
}

// `draw` is 0 or 1: an element has two independent numbers.
FN i64 random_bits(i64 seed, i64 offset, i64 element, int draw) {
  return (u64)philox(seed, offset, element, 2 * draw) << 32 |
         philox(seed, offset, element, 2 * draw + 1);
}

// In [0, 1). The first argument only selects the type.
FN float random_unit(float type, i64 seed, i64 offset, i64 element, int draw) {
  return (i32)(philox(seed, offset, element, 2 * draw) >> 8) * 0x1p-24f;
}
#if HAS_FP64
FN double random_unit(double type, i64 seed, i64 offset, i64 element, int draw) {
  return (i64)((u64)random_bits(seed, offset, element, draw) >> 11) * 0x1p-53;
}
#endif
