#include <algorithm>
#include <bit>

#include "kernels/gpu/grid.h"
#include "kernels/gpu/indexing.h"
#include "kernels/gpu/schedules.h"

namespace npu::kernels::gpu {
namespace {

// Counting is quadratic in a run's length, but saves a launch for each doubling.
constexpr int kFirstRunShift = 7;

}  // namespace

void sort_rows(Stream& stream, const char* name, const Block* keys, const Block* order,
               int64_t rows, int64_t length, int64_t wanted) {
  const int merges = std::bit_width<uint64_t>((length - 1) >> kFirstRunShift);
  const int group = group_size(stream);
  const BlockRef spare = merges ? allocate_block(stream, 2 * rows * length * 8) : BlockRef();

  Launch launch(stream, "sort", name);
  launch.set_group_size(group);
  launch.define("FIRST_RUN_SHIFT", kFirstRunShift);
  // A row's last run may be short, and still has the threads of a full one.
  Indexing indexing(launch, fits_32_bits(2 * rows * length));
  launch.pointer("keys", keys, 0, ScalarType::Long);
  launch.pointer("order", order, 0, ScalarType::Long);
  launch.pointer("spare", spare, 0, ScalarType::Long);
  indexing.word("rows", rows);
  indexing.word("row_length", length);
  indexing.word("wanted", wanted);
  launch.word("merges", merges, ScalarType::Int);
  const int merge_word = launch.word("merge", 0, ScalarType::Int);
  const int kept_word = indexing.word("kept", 0), runs_word = indexing.word("runs", 0);
  launch.body = [] {
    at::jit::TemplateEnv env;
    return kernel_body("sort.cl", env);
  };
  for (int merge = 0; merge <= merges; ++merge) {
    const int64_t run = int64_t{1} << (kFirstRunShift + std::max(merge - 1, 0));
    const int64_t runs = ceil_div(length, run), kept = std::min(run, merge ? wanted : length);
    launch.set_word(merge_word, merge);
    launch.set_word(kept_word, kept);
    launch.set_word(runs_word, runs);
    launch.run(ceil_div(rows * runs * kept, group));
  }
}

}  // namespace npu::kernels::gpu
