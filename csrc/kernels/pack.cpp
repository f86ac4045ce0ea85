#include "kernels/pack.h"

#include <algorithm>

#include "kernels/program_source.h"

namespace npu::kernels {

Packing packing_of(const Hook& hook) {
  if (hook.first_rank > 1) return Packing::Gathers;
  const Dims& strides = hook.program.operands[0].strides;
  if (strides[0] == 1) return Packing::Copies;
  if (strides[1] == 1 && hook.program.sizes[1] >= 16) return Packing::Transposes;
  return hook.plain_load() ? Packing::Gathers : Packing::Copies;
}

void bind_walk(Launch& launch, const char* size_name, const char* stride_name,
               c10::ArrayRef<int64_t> sizes, c10::ArrayRef<int64_t> strides) {
  TORCH_INTERNAL_ASSERT(sizes.size() <= 4);
  for (int d = 0; d < 4; ++d) {
    if (d < 3) launch.word({size_name, d}, d < std::ssize(sizes) ? sizes[d] : 1);
    launch.word({stride_name, d}, d < std::ssize(sizes) ? strides[d] : 0);
  }
}

void bind_in_place(Launch& launch, const Hook& hook) {
  const Operand* operand = hook.plain_load();
  TORCH_INTERNAL_ASSERT(operand);
  const c10::ArrayRef<int64_t> sizes = hook.program.sizes, strides = operand->strides;
  launch.pointer("a", operand->block, operand->offset, operand->dtype);
  launch.word("a_batch_stride", strides.back());
  bind_walk(launch, "m_size", "m_stride", sizes.slice(0, hook.first_rank), strides);
  bind_walk(launch, "k_size", "k_stride", sizes.slice(hook.first_rank, hook.second_rank()),
            strides.slice(hook.first_rank));
}

BlockRef pack(Stream& stream, const Hook& hook, ScalarType type, int width) {
  const Program& program = hook.program;
  const int64_t panels = ceil_div(hook.first_size(), width), depth = hook.second_size();
  const int64_t batches = program.sizes.back(), elements = batches * panels * depth * width;
  BlockRef packed = allocate_block(stream, elements * c10::elementSize(type));

  // A work item follows the source's contiguous direction as far as it can.
  const Packing packing = packing_of(hook);
  const bool transposes = packing == Packing::Transposes, gathers = packing == Packing::Gathers;
  const int64_t wanted = ceil_div(work_items_for(stream, 4 * elements), batches);
  const int64_t panel_cuts = transposes ? wanted : ceil_div(wanted, ceil_div(depth, 16));
  const int64_t block_panels = ceil_div(panels, panel_cuts);
  const int64_t panel_blocks = ceil_div(panels, block_panels);
  const int64_t block_depth = round_up(ceil_div(depth, ceil_div(wanted, panel_blocks)), 16);
  const int64_t depth_blocks = ceil_div(depth, block_depth);

  Launch launch(stream, "pack", program.name);
  launch.define("WIDTH", width);
  launch.define("TRANSPOSES", transposes);
  launch.define("GATHERS", gathers);
  if (gathers) {
    bind_in_place(launch, hook);
    launch.word("m", hook.first_size());
  } else {
    bind(launch, program, transposes);
  }
  launch.pointer("packed", packed, 0, type);
  launch.word("panels", panels);
  launch.word("depth", depth);
  launch.word("block_panels", block_panels);
  launch.word("panel_blocks", panel_blocks);
  launch.word("block_depth", block_depth);
  launch.word("depth_blocks", depth_blocks);
  launch.body = [&] {
    at::jit::TemplateEnv env;
    env.s("T", math_name(type));
    if (gathers) {
      env.s("dtype", c10::toString(hook.plain_load()->dtype));
      env.s("walk", fill_template("pack_elements.cl", env));
      return fill_template("pack.cl", env);
    }
    const int batch_dim = program.sizes.size() - 1, last = program.nodes.size() - 1;
    const ProgramSource source(program, transposes);
    source.fill(env, {last});
    env.s("value", source.name(last));
    env.d("batch_dim", batch_dim);
    env.v("locate_k", locate(1, batch_dim, "k"));
    env.s("next_k", advance(1, batch_dim));
    env.s("walk", fill_template("pack_runs.cl", env));
    return fill_template("pack.cl", env);
  };
  launch.run(batches * panel_blocks * depth_blocks);
  return packed;
}

}  // namespace npu::kernels
