// A work item takes a block of columns (dimension 0) in a block of rows (all the others).
${preamble}
c0 = work_item % column_blocks * block_columns;
const i64 count = m_min(block_columns, size0 - c0);
const i64 first_row = work_item / column_blocks * block_rows;
const i64 last_row = m_min(first_row + block_rows, rows);
${locate_row}
for (i64 row = first_row; row < last_row; ++row) {
  ${hoisted}
  const i64 wide = count & -(COPIES * VECTOR_FLOATS);
  SIMD_LOOP(VECTOR_FLOATS, COPIES) for (i64 lane = 0; lane < wide; ++lane) {
    ${body}
  }
  SIMD for (i64 lane = wide; lane < count; ++lane) {
    ${body}
  }
  ${next_row}
}
