// Follows a few lanes at a time along k, so that far-apart lanes cannot evict one another.
#define GROUP (WIDTH % 4 == 0 ? 4 : 2)
a += batch * a_batch_stride;
for (i64 panel = first_panel; panel < last_panel; ++panel) {
  i64 m_offsets[WIDTH], k_offsets[RUN];
  const int lanes = m_min((i64)WIDTH, m - panel * WIDTH);
  FILL_OFFSETS(m_offsets, panel * WIDTH, lanes, m);
  for (int lane = lanes; lane < WIDTH; ++lane) m_offsets[lane] = m_offsets[0];
  for (i64 k = first_k; k < last_k; k += RUN) {
    const int count = m_min((i64)RUN, last_k - k);
    FILL_OFFSETS(k_offsets, k, count, k);
    NO_UNROLL for (int lane = 0; lane < WIDTH; lane += GROUP) {
      const GLOBAL stored_${dtype}* from[GROUP];
      UNROLL for (int g = 0; g < GROUP; ++g) from[g] = a + m_offsets[lane + g];
      GLOBAL ${T}* to = packed + (panel * depth + k) * WIDTH + lane;
      NO_UNROLL for (int i = 0; i < count; ++i, to += WIDTH) {
        ${T} values[GROUP];
        UNROLL for (int g = 0; g < GROUP; ++g) values[g] = decode_${dtype}(from[g][k_offsets[i]]);
        UNROLL for (int g = 0; g < GROUP; ++g) to[g] = values[g];
      }
    }
  }
}
