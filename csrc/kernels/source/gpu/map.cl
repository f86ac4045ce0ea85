// A thread takes one pack of LANES elements along dimension 0. Neighbouring threads go down a band
// of rows and then along it, so that with a tall band they coalesce along both dimensions.
${declarations}
#if HAS_ROWS
const idx column = THREAD_ID >> band_shift, band = DIVIDE(column, packs_divisor);
const idx row = (band << band_shift) + (THREAD_ID & ((1 << band_shift) - 1));
if (row >= rows) return;
c0 = (column - band * packs) * LANES;
${locate_row}
#else
c0 = THREAD_ID * LANES;
if (c0 >= size0) return;
#endif
const int count = m_min(size0 - c0, (idx)LANES);
${elements}
