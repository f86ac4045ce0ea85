#include "kernels/reduce.h"

#include <algorithm>

#include "kernels/cost.h"
#include "kernels/gpu/schedules.h"
#include "kernels/layout.h"
#include "kernels/passes.h"
#include "kernels/program_source.h"

namespace npu::kernels {
namespace {

using c10::str;

class ReduceSource {
 public:
  ReduceSource(const Program& program, const ReducePlan& plan)
      : program_(program),
        plan_(plan),
        stages_(stages_of(program)),
        source_(program, plan.lanes_are_rows ? plan.reduced_rank : 0, plan.lanes_are_rows) {}

  std::string text() const {
    Lines steps;
    for (int stage = 0; stage <= stages_.count; ++stage) {
      steps.push_back(row_loop(
          [&](const Node& node, int id) { return !node.writes() && source_.stage(id) == stage; }));
      if (stages_.has_pass(stage)) steps.push_back(pass(stage));
    }
    steps.push_back("if (part != 0) continue;");
    steps.push_back(row_loop([](const Node& node, int) { return node.writes(); }));

    const int first_kept = plan_.reduced_rank;
    Lines locate_row = locate(first_kept + plan_.lanes_are_rows, program_.sizes.size(), "row");
    if (plan_.lanes_are_rows) locate_row.push_back(str("c", first_kept, " = first_column;"));
    at::jit::TemplateEnv env;
    env.v("preamble", source_.preamble());
    env.v("locate_row", locate_row);
    env.s("next_row", advance(first_kept + plan_.lanes_are_rows, program_.sizes.size()));
    env.v("steps", steps);
    return fill_template("reduce.cl", env);
  }

 private:
  template <class Predicate>
  std::string row_loop(Predicate wanted) const {
    const auto loop = source_.emit(source_.find(wanted), Level::Row);
    if (loop.body.empty()) return "";
    at::jit::TemplateEnv env;
    env.v("hoisted", loop.hoisted);
    env.v("body", loop.body);
    return fill_template("reduce_results.cl", env);
  }

  std::string pass(int number) const {
    const auto [reducers, roots] = pass_of(source_, stages_, number);
    auto loop = source_.emit(roots, Level::Element, number);

    Lines declare, start, take, put, fold, save, merge, declare_banks, deposit, withdraw;
    for (int id : reducers) {
      const Node& node = program_.nodes[id];
      const std::string type = math_name(node.dtype), total = str("total", id, "[slot]");
      const std::string partial = str("PARTIAL(", type, ", ", reducer_number(program_, id), ")");
      const auto combine = [&](const std::string& other) {
        return str(total, " = ", substitute(node.formula, type, {total, other}), ";");
      };
      declare.push_back(str(type, " total", id, "[SLOTS] ALIGNED;"));
      start.push_back(str(total, " = ", source_.name(node.inputs[1]), ";"));
      const std::string running = str("running", id);
      const Lines terms = {running, source_.name(node.inputs[0])};
      take.push_back(str(type, " ", running, " = ", total, ";"));
      loop.body.push_back(str(running, " = ", substitute(node.formula, type, terms), ";"));
      put.push_back(str(total, " = ", running, ";"));
      fold.push_back(combine(str("total", id, "[slot + half_width]")));
      save.push_back(str(partial, " = ", total, ";"));
      merge.push_back(combine(partial));
      if (c10::isFloatingType(node.dtype) && std::string_view(node.formula).starts_with("m_add")) {
        const std::string bank = str("bank", id, "[slot]");
        declare_banks.push_back(str(type, " bank", id, "[SLOTS] ALIGNED;"));
        deposit.push_back(str(bank, " = position - begin < 32 ? ", total, " : ", bank, " + ", total,
                              "; ", total, " = 0;"));
        withdraw.push_back(combine(bank));
      }
    }

    at::jit::TemplateEnv env;
    env.d("number", number);
    env.d("reduces", !reducers.empty());
    env.v("declare", declare);
    env.v("start", start);
    env.v("take", take);
    env.v("put", put);
    env.v("fold", fold);
    env.v("save", save);
    env.v("merge", merge);
    env.d("banks", !deposit.empty());
    env.v("declare_banks", declare_banks);
    env.v("deposit", deposit);
    env.v("withdraw", withdraw);
    env.v("hoisted", loop.hoisted);
    env.v("body", loop.body);
    env.v("locate_position", locate(0, plan_.reduced_rank, "begin"));
    env.s("next_position", advance(plan_.lanes_are_rows ? 0 : 1, plan_.reduced_rank));
    env.s("walk",
          fill_template(plan_.lanes_are_rows ? "reduce_across.cl" : "reduce_along.cl", env));
    return fill_template("reduce_pass.cl", env);
  }

  const Program& program_;
  const ReducePlan& plan_;
  Stages stages_;
  ProgramSource source_;
};

}  // namespace

ReduceKernel::ReduceKernel(Stream& stream, const Program& given, const ReducePlan& plan)
    : launch(stream, "reduce", given.name) {
  if (uses_gpu_schedules(stream)) {
    run_on_gpu_ = gpu::prepare_reduce(launch, given, plan);
    return;
  }
  const int lane_dim = plan.lanes_are_rows ? plan.reduced_rank : 0;
  relayout_ = cpu::Relayout::find(stream, given, lane_dim);
  const Program& program = relayout_ ? relayout_->program() : given;
  const driver::DeviceInfo& device = stream.device_info();
  const Stages stages = stages_of(program);
  const c10::ArrayRef<int64_t> sizes = program.sizes;
  const int64_t length = product(sizes.slice(0, plan.reduced_rank));
  const int64_t columns = plan.lanes_are_rows ? sizes[plan.reduced_rank] : 1;
  const int64_t rows = product(sizes.slice(plan.reduced_rank)) / columns;
  stages_ = stages.count;
  has_final_pass_ = stages.store_pass == stages.count;
  parts_ = length > 0 ? ceil_div(length, plan.part_length) : 1;

  // Every value of a row takes an array of this size, on the stack.
  const int column_slots = program.nodes.size() <= 16 ? 4096 : 1024;
  const int slots = plan.lanes_are_rows ? column_slots : device.vector_bytes;  // Or four vectors.
  const int64_t cost = cost_of(program, lane_dim);
  const int64_t wanted = ceil_div(work_items_for(stream, cost), parts_);
  // Wide blocks read memory best, so columns are shared out only as far as there are cores.
  const int64_t column_cuts =
      ceil_div(std::min<int64_t>(wanted, ceil_div(device.compute_units, parts_)), rows);
  const int64_t block_columns =
      std::min<int64_t>(slots, round_up(ceil_div(columns, column_cuts), 16));
  const int64_t column_blocks = ceil_div(columns, block_columns);
  const int64_t block_rows = ceil_div(rows, ceil_div(wanted, column_blocks));
  blocks_ = column_blocks * ceil_div(rows, block_rows);
  if (parts_ > 1) {
    const int64_t reducers = std::ranges::count(program.nodes, Kind::Reduce, &Node::kind);
    partials_ =
        allocate_block(stream, std::max<int64_t>(reducers, 1) * parts_ * rows * columns * 8);
  }

  launch.key(plan.reduced_rank);
  launch.define("LANES_ARE_ROWS", plan.lanes_are_rows);
  launch.define("SLOTS", slots);
  const bool in_order = scatters(program) && !plan.lanes_are_rows;
  launch.define("SCALAR", in_order || checks_index_of_each_lane(program, lane_dim));
  bind(launch, program, lane_dim);
  launch.pointer("partials", partials_, 0, ScalarType::Long);
  launch.word("rows", rows);
  launch.word("columns", columns);
  launch.word("block_rows", block_rows);
  launch.word("block_columns", block_columns);
  launch.word("column_blocks", column_blocks);
  launch.word("row_length", length);
  launch.word("period", plan.period);
  launch.word("part_length", plan.part_length);
  launch.word("parts", parts_);
  launched_parts_word_ = launch.word("launched_parts", parts_);
  pass_word_ = launch.word("pass", 0);
  launch.body = [&program, plan] { return ReduceSource(program, plan).text(); };
}

void ReduceKernel::run() {
  if (run_on_gpu_) return run_on_gpu_();
  if (relayout_) relayout_->copy_inputs();
  run_passes();
  if (relayout_) relayout_->copy_outputs();
}

void ReduceKernel::run_passes() {
  if (parts_ == 1) return launch.run(blocks_);
  // Parts exchange their totals through memory, so each pass is a launch.
  for (int pass = 0; pass <= stages_; ++pass) {
    const int64_t parts = pass < stages_ || has_final_pass_ ? parts_ : 1;
    launch.set_word(pass_word_, pass);
    launch.set_word(launched_parts_word_, parts);
    launch.run(blocks_ * parts);
  }
}

}  // namespace npu::kernels
