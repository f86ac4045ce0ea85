#include "kernels/cpu/thin_contraction.h"

#include <bit>

#include "kernels/cpu/factors.h"
#include "kernels/cpu/vectors.h"
#include "kernels/program_source.h"

namespace npu::kernels::cpu {
namespace {

constexpr int64_t kMaxRows = 16;
constexpr int64_t kMaxColumns = 2048;

}  // namespace

Producer::Run prepare_thin_contraction(Launch& launch, Contraction& c) {
  const Stream& stream = launch.stream();
  for (const Hook* hook : {&c.a, &c.b, &c.out}) {
    if (hook->program.sizes.size() != 3) return nullptr;
  }
  if (c.a.first_size() > c.b.first_size()) swap_factors(c);
  const int64_t m = c.a.first_size(), n = c.b.first_size(), k = c.a.second_size();
  const Dims &left = operand_of(c.a).strides, &right = operand_of(c.b).strides;
  const int width = Vectors(stream, c.type).width;
  const bool along_k = left[1] == 1 && right[1] == 1 && k >= 4 * width;
  if (m > kMaxRows || k > kMaxThinDepth || !(along_k || (right[0] == 1 && n >= 4 * width)))
    return nullptr;

  const int64_t batches = c.out.program.sizes.back();
  const int64_t cores =
      std::min<int64_t>(stream.device_info().compute_units,
                        work_items_for(stream, batches * n * k * (m + 8) / width));
  // Along k, short ranges cost nothing, and let a core that starts late take fewer.
  const int64_t wanted = ceil_div(cores > 1 && along_k ? 4 * cores : cores, batches);
  const int64_t n_cuts = std::min(round_up(ceil_div(n, kMaxColumns), wanted), ceil_div(n, width));

  launch.key(&"thin contraction");
  launch.define("ALONG_K", along_k);
  launch.define("ROWS", std::min<int>({int(std::bit_ceil<uint64_t>(m)), 4, width}));
  launch.define("MAX_M", kMaxRows);
  // One more vector keeps the rows out of each other's cache sets.
  launch.define("MAX_N", kMaxColumns + width);
  bind_factors(launch, c);
  bind(launch, c.out.program, 0);
  launch.word("n_cuts", n_cuts);
  launch.body = [&] {
    at::jit::TemplateEnv env;
    ProgramSource(c.out.program, 0).fill(env);
    return fill_template("cpu/thin_contraction.cl", env);
  };
  return bind_blocks(launch, batches * n_cuts, cores);
}

}  // namespace npu::kernels::cpu
