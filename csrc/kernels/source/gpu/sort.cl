// A merge sort in which a thread moves one key, straight to its place. The first launch sorts short
// runs by counting. Each later one joins pairs of runs, by searching for the key in the other run.
// A run keeps only its `wanted` smallest keys. Launches alternate between two sets of arrays, so
// that the first reads `keys` and the last writes `order`.
#define KEYS(launch) (((launch) & 1 ? keys : spare) + row * row_length)
#define ORDER(launch) (((merges - (launch)) & 1 ? spare + rows * row_length : order) + row * row_length)
const idx row = THREAD_ID / kept / runs, run = THREAD_ID / kept % runs;
const idx width = (idx)1 << (FIRST_RUN_SHIFT + m_max(merge - 1, 0));
const idx from = run * width + THREAD_ID % kept;
if (row >= rows || from >= row_length) return;
GLOBAL const i64* from_keys = KEYS(merge - 1);
const i64 key = from_keys[from];

idx start = run * width, rank = 0;
if (merge == 0) {
  for (idx other = start; other < m_min(start + width, row_length); ++other) {
    rank += (from_keys[other] < key) | ((from_keys[other] == key) & (other < from));
  }
} else {
  // Of equal keys, those of the left run come first.
  const idx other_start = (run ^ 1) * width;
  idx low = other_start, high = m_min(other_start + kept, row_length);
  while (low < high) {
    const idx middle = low + (high - low) / 2;
    const bool before = run & 1 ? from_keys[middle] <= key : from_keys[middle] < key;
    low = before ? middle + 1 : low;
    high = before ? high : middle;
  }
  rank = from - start + low - other_start;
  start = m_min(start, other_start);
}
if (rank >= wanted) return;
if (merge < merges) KEYS(merge)[start + rank] = key;
ORDER(merge)[start + rank] = merge == 0 ? from : ORDER(merge - 1)[from];
