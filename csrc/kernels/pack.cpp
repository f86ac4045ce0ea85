#include "kernels/pack.h"

#include <algorithm>

#include "kernels/program_source.h"

namespace npu::kernels {

bool packing_transposes(const Hook& hook) {
  const Dims& strides = hook.program.operands[0].strides;
  return strides[0] != 1 && strides[1] == 1 && hook.program.sizes[1] >= 8;
}

BlockRef pack(Stream& stream, const Hook& hook, ScalarType type, int width) {
  TORCH_INTERNAL_ASSERT(hook.first_rank == 1);
  const Program& program = hook.program;
  const int64_t panels = ceil_div(hook.first_size(), width), depth = hook.second_size();
  const int64_t batches = program.sizes.back(), elements = batches * panels * depth * width;
  BlockRef packed = allocate_block(stream, elements * c10::elementSize(type));

  // A work item follows the source's contiguous direction as far as it can.
  const bool transposes = packing_transposes(hook);
  const int64_t wanted = ceil_div(work_items_for(stream, 4 * elements), batches);
  const int64_t panel_cuts = transposes ? wanted : ceil_div(wanted, ceil_div(depth, 16));
  const int64_t block_panels = ceil_div(panels, panel_cuts);
  const int64_t panel_blocks = ceil_div(panels, block_panels);
  const int64_t block_depth = round_up(ceil_div(depth, ceil_div(wanted, panel_blocks)), 16);
  const int64_t depth_blocks = ceil_div(depth, block_depth);

  Launch launch(stream, "pack", program.name);
  launch.define("WIDTH", width);
  launch.define("TRANSPOSES", transposes);
  bind(launch, program, transposes);
  launch.pointer("packed", packed, 0, type);
  launch.word("panels", panels);
  launch.word("depth", depth);
  launch.word("block_panels", block_panels);
  launch.word("panel_blocks", panel_blocks);
  launch.word("block_depth", block_depth);
  launch.word("depth_blocks", depth_blocks);
  launch.body = [&] {
    const int batch_dim = program.sizes.size() - 1, last = program.nodes.size() - 1;
    const ProgramSource source(program, transposes);
    at::jit::TemplateEnv env;
    source.fill(env, {last});
    env.s("T", math_name(type));
    env.s("value", source.name(last));
    env.d("batch_dim", batch_dim);
    env.v("locate_k", locate(1, batch_dim, "k"));
    env.s("next_k", advance(1, batch_dim));
    return fill_template("pack.cl", env);
  };
  launch.run(batches * panel_blocks * depth_blocks);
  return packed;
}

}  // namespace npu::kernels
