// A plane of the image is padded and split into one phase for each position modulo the stride. With
// the result laid out at the same pitch, each tap is a fixed offset and a plane is one long row.
#define RESULT 0
#define FOR_TAPS UNROLL for (int ty = 0; ty < TAPS_Y; ++ty) UNROLL for (int tx = 0; tx < TAPS_X; ++tx)
#define PHASE(y, x) (phases + ((y) % STRIDE_Y * STRIDE_X + (x) % STRIDE_X) * phase_size)
#define SHIFT (ty / STRIDE_Y * pitch + tx / STRIDE_X)
#define TAP weight[channel * weight_stride3 + ty * weight_stride1 + tx * weight_stride0]
#define PLANE(name) (name + n * name##_stride3 + channel * name##_stride2)
// Where the pixels of row y go that are x modulo the stride.
#define CELLS(y, x) (PHASE((u32)(y + padding1), (u32)(x + padding0)) + (u32)(y + padding1) / STRIDE_Y * pitch + (u32)(x + padding0) / STRIDE_X)

#define LOAD_IMAGE(name)                                                                      \
  NO_UNROLL for (int y = 0; y < image_size1; ++y) {                                           \
    const GLOBAL T* row = PLANE(name) + y * name##_stride1;                                   \
    NO_UNROLL for (int x = 0, left = image_size0; left > 0; x += WIDTH, left -= STRIDE_X * WIDTH) { \
      const Vector first = load_first(row + STRIDE_X * x, left);                              \
      if (STRIDE_X == 1) {                                                                    \
        store_first(CELLS(y, 0) + x, first, left);                                            \
      } else {                                                                                \
        const Vector second = load_first(row + 2 * x + WIDTH, m_max(left - WIDTH, 0));        \
        store_first(CELLS(y, 0) + x, EVEN_LANES(first, second), (left + 1) / 2);              \
        store_first(CELLS(y, 1) + x, ODD_LANES(first, second), left / 2);                     \
      }                                                                                       \
    }                                                                                         \
  }
#define LOAD_RESULT(name)                                                                     \
  NO_UNROLL for (int y = 0; y < result_size1; ++y) {                                          \
    NO_UNROLL for (int x = 0, left = result_size0; left > 0; x += WIDTH, left -= WIDTH) {     \
      store_first(flat + y * pitch + x, load_first(PLANE(name) + y * name##_stride1 + x, left), left); \
    }                                                                                         \
  }
// A load of what several stores have just written stalls, so small planes are staged in batches,
// each in a `slot` of its own.
#define USE_SLOT phases = all_phases + slot * phases_size, flat = all_flat + (2 * slot + 1) * phase_size
#define FOR_SLOTS NO_UNROLL for (i64 slot = 0; USE_SLOT, slot < slots; ++slot)

// Cells outside the planes stay zero. `flat` has a margin, which the image's gradient reaches into.
Vector phases_memory[CAPACITY / WIDTH], flat_memory[CAPACITY / WIDTH];
GLOBAL T *const all_phases = FROM_STACK(phases_memory), *const all_flat = FROM_STACK(flat_memory), *phases, *flat;
const i64 phases_size = STRIDE_X * STRIDE_Y * phase_size, flat_size = result_size1 * pitch;
const i64 max_slots = m_max(m_min(1024 / phase_size, (i64)16), (i64)1);
for (i64 i = 0; i < max_slots * phases_size / WIDTH; ++i) phases_memory[i] = 0;
for (i64 i = 0; i < max_slots * 2 * phase_size / WIDTH; ++i) flat_memory[i] = 0;
const i64 first_task = work_item * item_tasks, last_task = m_min(tasks, first_task + item_tasks);
