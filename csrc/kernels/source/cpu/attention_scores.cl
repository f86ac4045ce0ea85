// Scores of a tile of queries against KEYS keys at a time. Lanes are queries, so that keys and
// values are read in place and the softmax adds whole vectors.
#define KEYS 96
#define DECLARE_MATRIX(name, rows)      \
  Vector name##_memory[(rows) * VECTORS]; \
  GLOBAL T* const name = FROM_STACK(name##_memory);
// Row `row` of a matrix, for the tile's queries.
#define AT(matrix, row) VECTOR_AT((matrix) + (row) * pitch + lane)
#define FOR_EACH_VECTOR NO_UNROLL for (int lane = 0; lane < pitch; lane += WIDTH)
// The start of one head's rows in a kernel argument.
#define HEAD(name, head) (name + batch * name##_stride3 + (head) * name##_stride2)

OUT_OF_LINE void product(GLOBAL T* c, i64 c_pitch, const GLOBAL T* a, i64 a_pitch, i64 a_step,
                         const GLOBAL T* b, i64 b_pitch, int rows, int columns, int depth, bool adds) {
  multiply(c, c_pitch, a, a_pitch, a_step, b, b_pitch, rows, columns / WIDTH, depth, adds);
}

OUT_OF_LINE void exponentiate(GLOBAL T* x, int count) {
  const int wide = count & -(4 * WIDTH);
  SIMD_WIDE for (i64 i = 0; i < wide; ++i) x[i] = m_exp(x[i]);
  SIMD for (i64 i = wide; i < count; ++i) x[i] = m_exp(x[i]);
}

typedef struct {
  i64 first;  // The position of the first query.
  int count, pitch, features;
  T scale;
  bool causal;
  GLOBAL T* queries;
  const GLOBAL T *keys, *mask;
  i64 key_pitch, mask_pitch, mask_step;
} Tile;

// Makes a matrix with a row for each of the `columns` of the tile's rows in memory.
FN void load_turned(const Tile* tile, GLOBAL T* to, const GLOBAL T* from, i64 from_pitch, i64 step, int columns) {
  const int pitch = tile->pitch;
  FOR_EACH_VECTOR gather_lanes(to + lane, pitch, from + (tile->first + lane) * from_pitch, from_pitch, tile->count - lane, step, columns);
}

FN void store_turned(const Tile* tile, const GLOBAL T* from, GLOBAL T* to, i64 to_pitch, int columns) {
  const int pitch = tile->pitch;
  FOR_EACH_VECTOR scatter_lanes(from + lane, pitch, to + (tile->first + lane) * to_pitch, to_pitch, tile->count - lane, 1, columns);
}

// Returns false if the mask hides all of these keys.
OUT_OF_LINE bool score(const Tile* tile, GLOBAL T* scores, i64 first_key, int keys) {
  const int pitch = tile->pitch;
  DECLARE_MATRIX(mask, KEYS)
  if (tile->mask) {
    load_turned(tile, mask, tile->mask + first_key * tile->mask_step, tile->mask_pitch, tile->mask_step, keys);
    int shown = 0;
    SIMD_WIDE for (i64 i = 0; i < keys * pitch; ++i) shown |= mask[i] != -INFINITY;
    if (!shown) return false;
  }
  product(scores, pitch, tile->keys + first_key * tile->key_pitch, tile->key_pitch, 1, tile->queries, pitch, keys, pitch, tile->features, false);
  Vector position;
  UNROLL for (int i = 0; i < WIDTH; ++i) position[i] = i;
  FOR_EACH_VECTOR {
    // Every query of this vector sees the keys up to here.
    const int seen = tile->causal ? m_min(tile->first + lane - first_key, (i64)KEYS) : KEYS;
    NO_UNROLL for (int key = 0; key < keys; ++key) {
      Vector x = AT(scores, key) * tile->scale;
      if (tile->mask) x += AT(mask, key);
      AT(scores, key) = key <= seen ? x : position < (T)(key - seen) ? (Vector)-INFINITY : x;
    }
  }
  return true;
}

// Turns scores into exp(score - shift), and adds those to `total` if there is one.
FN void weigh(int pitch, GLOBAL T* scores, int keys, const GLOBAL T* shift, GLOBAL T* total) {
  FOR_EACH_VECTOR {
    const Vector amount = AT(shift, 0);
    NO_UNROLL for (int key = 0; key < keys; ++key) AT(scores, key) -= amount;
  }
  exponentiate(scores, keys * pitch);
  if (!total) return;
  FOR_EACH_VECTOR {
    Vector sum = 0;
    NO_UNROLL for (int key = 0; key < keys; ++key) sum += AT(scores, key);
    AT(total, 0) += sum;
  }
}

FN void add_products(int pitch, GLOBAL T* total, const GLOBAL T* a, const GLOBAL T* b, int rows) {
  FOR_EACH_VECTOR {
    Vector sum = 0;
    NO_UNROLL for (int row = 0; row < rows; ++row) sum = multiply_add(AT(a, row), AT(b, row), sum);
    AT(total, 0) += sum;
  }
}

// Declares `tile` for the queries from `first`, its `pitch`, and the `end` of the keys that it sees.
#define START_TILE(head, first)                                                                    \
  const int count = m_min(tile_queries, queries - (first)), pitch = (count + WIDTH - 1) & -WIDTH;  \
  const Tile tile = {first, count, pitch, features, scale, causal, turned_queries, HEAD(key, (head) / group), \
                     has_mask ? HEAD(mask, head) : 0, key_stride1, mask_stride1, mask_stride0};    \
  const i64 end = causal ? m_min((first) + count, keys) : keys;                                    \
  load_turned(&tile, turned_queries, HEAD(query, head), query_stride1, 1, features);
#define FOR_EACH_KEY_BLOCK \
  NO_UNROLL for (i64 first_key = 0, some; some = m_min((i64)KEYS, end - first_key), some > 0; first_key += some)
