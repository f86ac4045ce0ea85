// A group computes one tile of the result over one split of k, SIDE steps of k at a time. A thread's
// rows and columns are SIDE apart, so that loads and stores coalesce, but lie side by side in local
// memory, so that it reads them as vectors. If k is split, a second launch, `merging`, adds the
// splits in order.
typedef ${T} T;
typedef struct ALIGNED_TO(16) { T item[4]; } Quad;
// The extra column keeps threads that write down the tile in different banks.
LOCAL Quad a_tile[SIDE][ROWS / 4 * SIDE + 1];
LOCAL Quad b_tile[SIDE][COLUMNS / 4 * SIDE + 1];

// Neighbouring threads move along a hook's first group or, if its bit is set, along its second.
#define FIRST_OF(bit) (turned & (bit) ? LOCAL_ID / SIDE : LOCAL_ID % SIDE)
#define SECOND_OF(bit) (turned & (bit) ? LOCAL_ID % SIDE : LOCAL_ID / SIDE)
const i32 a_row = FIRST_OF(1), a_depth = SECOND_OF(1), b_column = FIRST_OF(2), b_depth = SECOND_OF(2);
const i32 column = FIRST_OF(4), row = SECOND_OF(4);

// Tiles are visited in bands of BAND rows, so that those that run together share cached operands.
#define BAND 8
const i32 m_tiles = (m - 1) / (SIDE * ROWS) + 1, n_tiles = (n - 1) / (SIDE * COLUMNS) + 1;
const i32 split = GROUP_ID / tiles, tile = GROUP_ID % tiles;
const i32 batch = tile / (m_tiles * n_tiles), in_batch = tile % (m_tiles * n_tiles);
const i32 band_top = in_batch / n_tiles / BAND * BAND, in_band = in_batch - band_top * n_tiles;
const i32 band_height = m_min(m_tiles - band_top, BAND);
const idx top = (idx)(band_top + in_band % band_height) * (SIDE * ROWS);
const idx left = (idx)(in_band / band_height) * (SIDE * COLUMNS);
const idx begin = split * split_depth, end = m_min(begin + split_depth, k);

#define EACH_SUM UNROLL for (int i = 0; i < ROWS; ++i) UNROLL for (int j = 0; j < COLUMNS; ++j)
T sums[ROWS][COLUMNS];
EACH_SUM sums[i][j] = 0;

// Each turn loads the next tiles into registers while it multiplies the last ones.
const idx turns = merging ? 0 : (end - begin + SIDE - 1) / SIDE + 1;
for (idx turn = 0; turn < turns; ++turn) {
  Quad a_next[ROWS / 4], b_next[COLUMNS / 4];
  // Loads beyond an edge repeat the last element, because a branch would make each wait its turn.
  const idx a_step = begin + turn * SIDE + a_depth, b_step = begin + turn * SIDE + b_depth;
  IN_REGISTERS for (int i = 0; i < ROWS; ++i) {
    const idx first = m_min(top + a_row + i * SIDE, m - 1), second = m_min(a_step, end - 1);
    T factor;
    ${load_a}
    a_next[i / 4].item[i % 4] = factor;
  }
  IN_REGISTERS for (int j = 0; j < COLUMNS; ++j) {
    const idx first = m_min(left + b_column + j * SIDE, n - 1), second = m_min(b_step, end - 1);
    T factor;
    ${load_b}
    b_next[j / 4].item[j % 4] = factor;
  }
  if (turn > 0) {
    IN_REGISTERS for (int depth = 0; depth < SIDE; ++depth) {
      Quad a[ROWS / 4], b[COLUMNS / 4];
      UNROLL for (int q = 0; q < ROWS / 4; ++q) a[q] = a_tile[depth][q * SIDE + row];
      UNROLL for (int q = 0; q < COLUMNS / 4; ++q) b[q] = b_tile[depth][q * SIDE + column];
      EACH_SUM sums[i][j] = m_fma(a[i / 4].item[i % 4], b[j / 4].item[j % 4], sums[i][j]);
    }
  }
  UNROLL for (int i = 0; i < ROWS; ++i) if (a_step >= end) a_next[i / 4].item[i % 4] = 0;
  UNROLL for (int j = 0; j < COLUMNS; ++j) if (b_step >= end) b_next[j / 4].item[j % 4] = 0;
  LOCAL_BARRIER;
  UNROLL for (int q = 0; q < ROWS / 4; ++q) a_tile[a_depth][q * SIDE + a_row] = a_next[q];
  UNROLL for (int q = 0; q < COLUMNS / 4; ++q) b_tile[b_depth][q * SIDE + b_column] = b_next[q];
  LOCAL_BARRIER;
}

#define PARTIAL(number) \
  partials[((((number) * tiles + tile) * ROWS + i) * COLUMNS + j) * GROUP_SIZE + LOCAL_ID]
for (i32 other = 0; other < (merging ? splits : 0); ++other) {
  EACH_SUM sums[i][j] += PARTIAL(other);
}
if (splits > 1 && !merging) {
  EACH_SUM PARTIAL(split) = sums[i][j];
} else {
  // Moving the sums up after each row keeps them in registers without ROWS copies of the hook.
  NO_UNROLL for (idx second = top + row; second < m_min(top + SIDE * ROWS, m); second += SIDE) {
    IN_REGISTERS for (int j = 0; j < COLUMNS; ++j) {
      const idx first = left + column + j * SIDE;
      const T input = sums[0][j];
      if (first < n) ${store}
    }
    EACH_SUM if (i > 0) sums[i - 1][j] = sums[i][j];
  }
}
