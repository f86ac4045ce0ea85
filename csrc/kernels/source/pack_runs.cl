${preamble}
c${batch_dim} = batch;
#if TRANSPOSES
for (i64 panel = first_panel; panel < last_panel; ++panel) {
  for (i64 k = first_k, count; k < last_k; k += count) {
    ${locate_k}
    count = m_min(m_min(size1 - c1, last_k - k), (i64)RUN);
    ${T} runs[WIDTH][RUN] ALIGNED;
    NO_UNROLL for (int row = 0; row < WIDTH; ++row) {
      c0 = panel * WIDTH + row;
      if (c0 < size0) {
        ${hoisted}
        SIMD for (i64 lane = 0; lane < count; ++lane) {
          ${body}
          runs[row][lane] = ${value};
        }
      } else {
        for (int lane = 0; lane < RUN; ++lane) runs[row][lane] = 0;
      }
    }
    GLOBAL ${T}* to = packed + (panel * depth + k) * WIDTH;
    i64 lane = 0;
#if WIDTH % 4 == 0
    for (; lane + 4 <= count; lane += 4) {
      UNROLL for (int row = 0; row < WIDTH; row += 4) {
        TRANSPOSE_4X4(${T}, &runs[row][lane], RUN, GLOBAL, to + lane * WIDTH + row, WIDTH);
      }
    }
#endif
    NO_UNROLL for (; lane < count; ++lane) {
      UNROLL for (int row = 0; row < WIDTH; ++row) to[lane * WIDTH + row] = runs[row][lane];
    }
  }
}
#else
// A few rows at a time, so that the reads stay in few streams and the writes fill whole lines.
for (i64 group = first_k; group < last_k; group += 16) {
  const int group_size = m_min((i64)16, last_k - group);
  for (i64 panel = first_panel; panel < last_panel; ++panel) {
    c0 = panel * WIDTH;
    const i64 count = m_min((i64)WIDTH, size0 - c0), k = group;
    ${locate_k}
    GLOBAL ${T}* to = packed + (panel * depth + k) * WIDTH;
    NO_UNROLL for (int row = 0; row < group_size; ++row, to += WIDTH) {
      ${hoisted}
      if (count == WIDTH) {
        SIMD for (i64 lane = 0; lane < WIDTH; ++lane) {
          ${body}
          to[lane] = ${value};
        }
      } else {
        for (i64 lane = 0; lane < WIDTH; ++lane) to[lane] = 0;
        SIMD for (i64 lane = 0; lane < count; ++lane) {
          ${body}
          to[lane] = ${value};
        }
      }
      ${next_k}
    }
  }
}
#endif
