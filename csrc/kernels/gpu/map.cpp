#include <algorithm>
#include <bit>

#include "kernels/gpu/grid.h"
#include "kernels/gpu/indexing.h"
#include "kernels/gpu/schedules.h"
#include "kernels/gpu/thread_source.h"

namespace npu::kernels::gpu {
namespace {

// Sixteen rows of a transposed operand are one whole burst of memory.
constexpr int kBandShift = 4;

// Enough for one vector load of the widest dtype.
int lanes_for(const Program& program) {
  const bool narrow = std::ranges::all_of(program.operands, [](const Operand& operand) {
    return !operand.in_memory() || c10::elementSize(operand.dtype) <= 2;
  });
  return narrow ? 8 : 4;
}

}  // namespace

Run prepare_map(Launch& launch, const Program& program, bool transposes) {
  const int rank = program.sizes.size(), lanes = lanes_for(program);
  const int group = group_size(launch.stream());
  const int64_t rows = product(program.sizes) / program.sizes[0];
  const int64_t packs = ceil_div(program.sizes[0], lanes);
  const int band_shift =
      transposes ? std::min<int>(std::bit_width<uint64_t>(program.sizes[1]) - 1, kBandShift) : 0;

  launch.set_group_size(group);
  launch.define("LANES", lanes);
  launch.define("HAS_ROWS", rank > 1);
  Indexing indexing(launch, fits_32_bits(program));
  indexing.bind(program, 0);
  if (rank > 1) {
    indexing.bind_split(program, 1, rank);
    indexing.word("rows", rows);
    indexing.word("packs", packs);
    indexing.divisor("packs_divisor", packs);
    launch.word("band_shift", band_shift, ScalarType::Int);
  }
  launch.body = [&program, rank, lanes] {
    const ThreadSource source(program, 0, lanes);
    at::jit::TemplateEnv env;
    env.v("declarations", source.declarations());
    env.s("locate_row", split(1, rank, "row"));
    env.s("elements", source.elements(source.writes()));
    return kernel_body("map.cl", env);
  };
  const int64_t groups = ceil_div(packs * round_up(rows, 1 << band_shift), group);
  return [&launch, groups] { launch.run(groups); };
}

}  // namespace npu::kernels::gpu
