#include "kernels/scan.h"

#include <algorithm>

#include "kernels/cpu/relayout.h"
#include "kernels/gpu/schedules.h"
#include "kernels/layout.h"
#include "kernels/program_source.h"

namespace npu::kernels {
namespace {

constexpr int kMaxColumns = 256;

// Puts `dim` first and the nearest other dimension second. Returns whether lanes should run along
// the second, each carrying a value of its own.
bool arrange(Program& program, int dim) {
  Dims order;
  for (int d = 0; d < std::ssize(program.sizes); ++d) {
    if (d != dim) order.push_back(d);
  }
  sort_by_strides(program, order, true);
  order.insert(order.begin(), dim);
  permute(program, order);
  coalesce(program, 1, order.size() - 1);
  const Node& write = *std::ranges::find_if(program.nodes, &Node::writes);
  const Dims& strides = program.operands[write.slot].strides;
  return write.kind == Kind::Store && program.sizes[1] > 1 &&
         (strides[0] == 0 || strides[1] < strides[0]);
}

}  // namespace

void run_scan(Stream& stream, Program& given, int dim, Value initial, Value next,
              bool associative) {
  const int64_t elements = product(given.sizes);
  if (elements == 0) return;
  const bool across = arrange(given, dim);
  // A serial sum needs float64 to carry it. The GPU schedule adds in a tree.
  if (uses_gpu_schedules(stream) || (associative && !has_fp64(stream.device_index())))
    return gpu::run_scan(stream, given, across, initial, next, associative);
  auto relayout = cpu::Relayout::find(stream, given, across);
  const Program& program = relayout ? relayout->program() : given;
  if (relayout) relayout->copy_inputs();
  const int64_t columns = across ? program.sizes[1] : 1;
  const int64_t column_blocks = ceil_div(columns, kMaxColumns);
  const int64_t blocks = elements / program.sizes[0] / columns * column_blocks;
  const int64_t item_blocks =
      ceil_div(blocks, work_items_for(stream, elements * std::ssize(program.nodes)));

  Launch launch(stream, "scan", program.name);
  launch.define("MAX_COLUMNS", kMaxColumns);
  launch.define("ACROSS", across);
  launch.key(std::array{initial.id, next.id});
  bind(launch, program, across);
  launch.word("blocks", blocks);
  launch.word("item_blocks", item_blocks);
  launch.word("column_blocks", column_blocks);
  launch.body = [&] {
    const ProgramSource source(program, across);
    at::jit::TemplateEnv env;
    source.fill(env, {next.id});
    env.s("T", math_name(initial.type()));
    env.s("initial", source.name(initial.id));
    env.s("next", source.name(next.id));
    env.v("locate_row", locate(1 + across, program.sizes.size(), "block / column_blocks"));
    return fill_template("scan.cl", env);
  };
  launch.run(ceil_div(blocks, item_blocks));
  if (relayout) relayout->copy_outputs();
}

}  // namespace npu::kernels
