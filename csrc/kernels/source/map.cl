// A work item takes a block of columns (dimension 0) in a block of rows (all the others).
${preamble}
c0 = WORK_ITEM % column_blocks * block_columns;
const i64 count = m_min(block_columns, size0 - c0);
const i64 first_row = WORK_ITEM / column_blocks * block_rows;
const i64 last_row = m_min(first_row + block_rows, rows);
${locate_row}
for (i64 row = first_row; row < last_row; ++row) {
  ${hoisted}
  const i64 wide = count & -(4 * VECTOR_FLOATS);
  SIMD_WIDE for (i64 lane = 0; lane < wide; ++lane) {
    ${body}
  }
  SIMD for (i64 lane = wide; lane < count; ++lane) {
    ${body}
  }
  ${next_row}
}
