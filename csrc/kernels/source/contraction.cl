// A work item sums one block of the output in `tile`, then passes it through the store hook.
// The inner loop keeps ROWS x VECTORS sums in registers. It broadcasts elements of a, so a's
// layout is free, and streams b from panels of PANEL columns.
#define PANEL (VECTORS * WIDTH)
typedef ${T} T;
typedef VECTOR(${T}, WIDTH) Vector;
typedef Vector UnalignedVector __attribute__((aligned(sizeof(T))));
${preamble}
const i64 batch = work_item / m_blocks / n_blocks;
const i64 first_m = work_item % m_blocks * block_m, first_n = work_item / m_blocks % n_blocks * block_n;
const int height = m_min(block_m, m - first_m), width = m_min(block_n, n - first_n);
const int panels = (width + PANEL - 1) / PANEL, pitch = panels * PANEL;
a += batch * a_batch_stride;
b += batch * b_batch_stride + first_n / PANEL * b_panel_stride;

i64 m_offsets[MAX_M + 2 * ROWS], k_offsets[MAX_K];
T tile[MAX_TILE + 4 * MAX_N] ALIGNED;
FILL_OFFSETS(m_offsets, first_m, height, m);
// Rows past the end repeat the last one, and their sums are never stored.
for (int row = 0; row < 2 * ROWS; ++row) m_offsets[height + row] = m_offsets[height - 1];

c${batch_dim} = batch;
for (i64 first_k = 0; first_k < k; first_k += block_k) {
  const int depth = m_min(block_k, k - first_k);
  FILL_OFFSETS(k_offsets, first_k, depth, k);
  for (int top = 0; top < height; top += ROWS) {
    // Sums that are stored at once can all pass through the same cache lines.
    T* strip = tile + (LANES_ALONG_M || block_k < k ? top * pitch : 0);
    const GLOBAL T* rows[ROWS];
    UNROLL for (int r = 0; r < ROWS; ++r) rows[r] = a + m_offsets[top + r];
    NO_UNROLL for (int panel = 0; panel < panels; ++panel) {
#pragma OPENCL FP_CONTRACT ON
      Vector sums[ROWS][VECTORS];
      UNROLL for (int r = 0; r < ROWS; ++r) UNROLL for (int v = 0; v < VECTORS; ++v) sums[r][v] = 0;
      const GLOBAL T* line = b + panel * b_panel_stride + first_k * b_k_stride;
      NO_UNROLL for (i64 i = 0; i < depth; ++i, line += b_k_stride) {
        const i64 offset = k_offsets[i];
        Vector columns[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; ++v) columns[v] = ((const GLOBAL UnalignedVector*)line)[v];
        UNROLL for (int r = 0; r < ROWS; ++r) {
          const Vector factor = rows[r][offset];
          UNROLL for (int v = 0; v < VECTORS; ++v) sums[r][v] = factor * columns[v] + sums[r][v];
        }
      }
      UNROLL for (int r = 0; r < ROWS; ++r) {
        Vector* totals = (Vector*)(strip + r * pitch + panel * PANEL);
        UNROLL for (int v = 0; v < VECTORS; ++v) totals[v] = first_k ? totals[v] + sums[r][v] : sums[r][v];
      }
    }
#if !LANES_ALONG_M
    // These stores drain while the next strip is being summed.
    if (first_k + depth < k) continue;
    for (int column = 0, count; column < width; column += count) {
      ${locate_row}
      ${locate_column}
      count = m_min(size0 - c0, (i64)(width - column));
      NO_UNROLL for (int r = 0; r < m_min(ROWS, height - top); ++r) {
        ${hoisted}
        SIMD for (i64 lane = 0; lane < count; ++lane) {
          const T input = strip[r * pitch + column + lane];
          ${body}
        }
        ${next_row}
      }
    }
#endif
  }
}

#if LANES_ALONG_M
for (int left = 0; left < width; left += 4) {
  T columns[4][MAX_M + 4] ALIGNED;
  for (int top = 0; top < height; top += 4) {
    TRANSPOSE_4X4(${T}, tile + top * pitch + left, pitch, , &columns[0][top], MAX_M + 4);
  }
  for (int top = 0, count; top < height; top += count) {
    ${locate_row}
    count = m_min(size${lane_dim} - c${lane_dim}, (i64)(height - top));
    NO_UNROLL for (int column = left; column < m_min(left + 4, width); ++column) {
      ${locate_column}
      ${hoisted}
      SIMD for (i64 lane = 0; lane < count; ++lane) {
        const T input = columns[column - left][top + lane];
        ${body}
      }
    }
  }
}
#endif
