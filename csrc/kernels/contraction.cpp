#include "kernels/contraction.h"

#include <algorithm>
#include <numeric>

#include "kernels/gpu/schedules.h"
#include "kernels/layout.h"
#include "kernels/pack.h"
#include "kernels/program_source.h"

namespace npu::kernels {
namespace {

struct Tiling {
  // The register tile: 12 sums where there are 16 vector registers, and 24 where there are 32.
  int rows = 6;
  int vectors;
  int width;
  // Bounds on a work item's block, which keep it and a slice of b in the second-level cache.
  int max_m = 384, max_k = 256;
  int max_n, max_tile;

  int panel() const { return vectors * width; }
};

Tiling tiling_for(const driver::DeviceInfo& device, ScalarType type, int64_t n) {
#ifdef __aarch64__
  const bool has_32_registers = true;
#else
  const bool has_32_registers = device.vector_bytes >= 64;
#endif
  Tiling tiling;
  tiling.width = device.vector_bytes / c10::elementSize(type);
  tiling.vectors = has_32_registers && n > 2 * tiling.width ? 4 : 2;
  if (n <= tiling.width) {
    // Eight sums are the fewest that keep two multiply-add units busy.
    tiling.vectors = 1;
    tiling.rows = 8;
  }
  tiling.max_n = 1024 / c10::elementSize(type);
  tiling.max_tile = 192 * tiling.max_n;
  return tiling;
}

void simplify(Hook& hook) {
  const int second_rank = hook.second_rank();
  hook.first_rank = coalesce(hook.program, 0, hook.first_rank);
  coalesce(hook.program, hook.first_rank, second_rank);
}

const Operand* plain_load(const Hook& hook, ScalarType type) {
  const Operand* operand = hook.plain_load();
  return operand && operand->dtype == type ? operand : nullptr;
}

// Strides this long put a whole column into a few cache sets.
constexpr int64_t kLongStride = 256;

bool reads_a_in_place(const Hook& a, int64_t n, ScalarType type, const Tiling& tiling) {
  const Operand* operand = plain_load(a, type);
  return operand && (a.first_rank > 1 || a.second_rank() > 1 || n <= 2 * tiling.panel() ||
                     std::abs(operand->strides[1]) < kLongStride);
}

bool reads_b_in_place(const Hook& b, ScalarType type, const Tiling& tiling) {
  const Operand* operand = plain_load(b, type);
  return operand && b.first_rank == 1 && b.second_rank() == 1 &&
         b.first_size() % tiling.panel() == 0 && operand->strides[0] == 1 &&
         operand->strides[1] < kLongStride;
}

const Operand& destination(const Hook& out) {
  return out.program.operands[out.program.nodes.back().slot];
}

// In processor cycles, roughly.
double estimate(const driver::DeviceInfo& device, const Hook& a, const Hook& b, bool stores_along_n,
                ScalarType type) {
  const int64_t m = a.first_size(), n = b.first_size(), k = a.second_size();
  const Tiling tiling = tiling_for(device, type, n);
  const auto packing = [k](const Hook& hook) {
    return (packing_of(hook) == Packing::Copies ? 1.0 : 1.5) * hook.first_size() * k;
  };
  return 1.0 * round_up(m, tiling.rows) * round_up(n, tiling.panel()) * k / tiling.width +
         (reads_a_in_place(a, n, type, tiling) ? 0 : 1.5 * packing(a)) +
         (reads_b_in_place(b, type, tiling) ? 0 : packing(b)) + (stores_along_n ? 0 : 1.0 * m * n);
}

// Computing the transpose instead can spare a large operand its packing.
void choose_orientation(const driver::DeviceInfo& device, Contraction& c) {
  const Dims& strides = destination(c.out).strides;
  if (estimate(device, c.b, c.a, strides[c.out.first_rank] == 1, c.type) <
      estimate(device, c.a, c.b, strides[0] == 1, c.type)) {
    std::swap(c.a, c.b);
    Dims order(strides.size());
    std::iota(order.begin(), order.end(), 0);
    std::rotate(order.begin(), order.begin() + c.out.first_rank, order.end() - 1);
    permute(c.out.program, order);
    c.out.first_rank = c.out.second_rank();
  }
}

// The returned block, if any, must live until the launch.
BlockRef bind_a(Launch& launch, const Contraction& c, const Tiling& tiling) {
  const Hook& a = c.a;
  if (reads_a_in_place(a, c.b.first_size(), c.type, tiling)) {
    bind_in_place(launch, a);
    return {};
  }
  BlockRef packed = pack(launch.stream(), a, c.type, tiling.rows);
  const int64_t panels = ceil_div(a.first_size(), tiling.rows), k = a.second_size();
  launch.pointer("a", packed, 0, c.type);
  launch.word("a_batch_stride", panels * k * tiling.rows);
  bind_walk(launch, "m_size", "m_stride", {tiling.rows, panels}, {1, k * tiling.rows});
  bind_walk(launch, "k_size", "k_stride", {k}, {tiling.rows});
  return packed;
}

BlockRef bind_b(Launch& launch, const Contraction& c, const Tiling& tiling) {
  const int64_t panel = tiling.panel(), k = c.b.second_size();
  const Operand* operand =
      reads_b_in_place(c.b, c.type, tiling) ? &c.b.program.operands[0] : nullptr;
  BlockRef block = operand ? BlockRef(operand->block) : pack(launch.stream(), c.b, c.type, panel);
  launch.pointer("b", block, operand ? operand->offset : 0, c.type);
  launch.word("b_k_stride", operand ? operand->strides[1] : panel);
  launch.word("b_panel_stride", operand ? panel : panel * k);
  launch.word("b_batch_stride",
              operand ? operand->strides[2] : round_up(c.b.first_size(), panel) * k);
  return block;
}

}  // namespace

void run_contraction(Stream& stream, Contraction c) {
  const driver::DeviceInfo& device = stream.device_info();
  for (Hook* hook : {&c.a, &c.b, &c.out}) simplify(*hook);
  if (uses_gpu_schedules(stream)) {
    Launch launch(stream, "contraction", c.out.program.name);
    return gpu::prepare_contraction(launch, c)();
  }
  choose_orientation(device, c);
  const Program& out = c.out.program;
  const int64_t m = c.a.first_size(), n = c.b.first_size(), k = c.a.second_size();
  const int64_t batches = out.sizes.back();
  const Tiling tiling = tiling_for(device, c.type, n);

  // Blocks are as large as the cache allows, then cut until each core has the same number.
  const int64_t wanted = std::min<int64_t>(
      work_items_for(stream, 2 * batches * m * n * k / tiling.width), 4 * device.compute_units);
  const int64_t m_tiles = ceil_div(m, tiling.rows), panels = ceil_div(n, tiling.panel());
  int64_t n_cuts = ceil_div(panels, tiling.max_n / tiling.panel());
  const int64_t tallest = std::min<int64_t>(
      tiling.max_m, tiling.max_tile / (ceil_div(panels, n_cuts) * tiling.panel()));
  int64_t m_cuts = ceil_div(m_tiles, tallest / tiling.rows);
  while (wanted > 1 && (batches * m_cuts * n_cuts < wanted ||
                        (batches * m_cuts * n_cuts % device.compute_units != 0 &&
                         batches * m_cuts * n_cuts < 4 * wanted))) {
    const bool cut_m = m_cuts < m_tiles && (n_cuts == panels || m / m_cuts >= n / n_cuts);
    if (!cut_m && n_cuts == panels) break;
    ++(cut_m ? m_cuts : n_cuts);
  }
  const int64_t block_m = ceil_div(m_tiles, m_cuts) * tiling.rows;
  const int64_t block_n = ceil_div(panels, n_cuts) * tiling.panel();
  const int64_t m_blocks = ceil_div(m, block_m), n_blocks = ceil_div(n, block_n);
  const Dims& out_strides = destination(c.out).strides;
  const int n_rank = c.out.first_rank;
  const bool lanes_along_m = out_strides[n_rank] < out_strides[0];
  const int lane_dim = lanes_along_m ? n_rank : 0;

  Launch launch(stream, "contraction", out.name);
  launch.define("ROWS", tiling.rows);
  launch.define("VECTORS", tiling.vectors);
  launch.define("WIDTH", tiling.width);
  launch.define("MAX_M", tiling.max_m);
  launch.define("MAX_N", tiling.max_n);
  launch.define("MAX_K", tiling.max_k);
  launch.define("MAX_TILE", tiling.max_tile);
  launch.define("LANES_ALONG_M", lanes_along_m);
  const BlockRef a = bind_a(launch, c, tiling), b = bind_b(launch, c, tiling);
  launch.key(n_rank);
  bind(launch, out, lane_dim);
  launch.word("m", m);
  launch.word("n", n);
  launch.word("k", k);
  launch.word("block_m", block_m);
  launch.word("block_n", block_n);
  launch.word("block_k", ceil_div(k, ceil_div(k, tiling.max_k)));
  launch.word("m_blocks", m_blocks);
  launch.word("n_blocks", n_blocks);
  launch.body = [&] {
    const int batch_dim = out.sizes.size() - 1;
    at::jit::TemplateEnv env;
    ProgramSource(out, lane_dim).fill(env);
    env.s("T", math_name(c.type));
    env.d("batch_dim", batch_dim);
    env.d("lane_dim", lane_dim);
    env.v("locate_row", locate(n_rank, batch_dim, "first_m + top"));
    env.v("locate_column", locate(0, n_rank, "first_n + column"));
    env.s("next_row", advance(n_rank, batch_dim));
    return fill_template("contraction.cl", env);
  };
  launch.run(batches * m_blocks * n_blocks);
}

}  // namespace npu::kernels
