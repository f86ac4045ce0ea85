// Dimension 0 runs in order. A block is one row or, if ACROSS, neighbouring rows side by side.
${preamble}
const i64 first_block = work_item * item_blocks;
for (i64 block = first_block; block < m_min(first_block + item_blocks, blocks); ++block) {
  ${locate_row}
#if ACROSS
  c1 = block % column_blocks * MAX_COLUMNS;
  const i64 width = m_min((i64)MAX_COLUMNS, size1 - c1);
  ${T} carried[MAX_COLUMNS] ALIGNED;
  for (i64 lane = 0; lane < width; ++lane) carried[lane] = ${initial};
  for (c0 = 0; c0 < size0; ++c0) {
    ${hoisted}
    SIMD for (i64 lane = 0; lane < width; ++lane) {
      const ${T} input = carried[lane];
      ${body}
      carried[lane] = ${next};
    }
  }
#else
  ${T} input = ${initial};
  ${hoisted}
  NO_UNROLL for (i64 lane = 0; lane < size0; ++lane) {
    ${body}
    input = ${next};
  }
#endif
}
