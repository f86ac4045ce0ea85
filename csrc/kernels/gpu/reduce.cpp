#include "kernels/reduce.h"

#include <algorithm>
#include <set>

#include "kernels/gpu/grid.h"
#include "kernels/gpu/indexing.h"
#include "kernels/gpu/schedules.h"
#include "kernels/gpu/thread_source.h"
#include "kernels/passes.h"

namespace npu::kernels::gpu {
namespace {

using c10::str;

// Below this, a row that neighbouring threads do not walk together is left to one of them.
constexpr int64_t kShortRow = 32;
constexpr int64_t kMaxOwners = 32;

// The program's one write, if it is a scatter whose target within a row is its offset alone.
const Node* scatter_by_offset(const Program& program, int reduced_rank) {
  if (program.has(Kind::Reduce) || std::ranges::count_if(program.nodes, &Node::writes) != 1) {
    return nullptr;
  }
  const Node& node = *std::ranges::find_if(program.nodes, &Node::writes);
  for (int d = 0; d < reduced_rank; ++d) {
    if (program.operands[node.slot].strides[d] != 0) return nullptr;
  }
  return node.kind >= Kind::Scatter ? &node : nullptr;
}

// The Row values that some element or reduction uses. The rest only lead to the row's results.
std::vector<bool> used_by_elements(const Program& program) {
  std::vector<bool> used(program.nodes.size());
  for (int id = std::ssize(program.nodes) - 1; id >= 0; --id) {
    const Node& node = program.nodes[id];
    used[id] = used[id] || node.level == Level::Element || node.kind == Kind::Reduce;
    for (int input : node.args()) used[input] = used[input] || used[id];
  }
  return used;
}

class ReduceSource {
 public:
  ReduceSource(const Program& program, int reduced_rank, int lane_dim, int lanes,
               const Node* shared_scatter)
      : program_(program),
        reduced_rank_(reduced_rank),
        shared_scatter_(shared_scatter),
        stages_(stages_of(program)),
        source_(program, lane_dim, lanes) {}

  std::string text() const {
    const std::vector<bool> early = used_by_elements(program_);
    Lines steps;
    for (int stage = 0; stage <= stages_.count; ++stage) {
      steps.push_back(source_.row_values(source_.find(
          [&](const Node&, int id) { return early[id] && source_.stage(id) == stage; })));
      if (stages_.has_pass(stage)) steps.push_back(pass(stage));
    }
    std::set<std::string> exchanges;
    for (const Node& node : program_.nodes) {
      if (node.kind == Kind::Reduce) exchanges.insert(str("EXCHANGE(", math_name(node.dtype), ")"));
    }

    at::jit::TemplateEnv env;
    env.v("exchanges", Lines(exchanges.begin(), exchanges.end()));
    env.v("declarations", source_.declarations());
    env.s("locate_row", split(reduced_rank_, program_.sizes.size(), "row"));
    env.v("steps", steps);
    env.d("stages", stages_.count);
    env.s("results",
          source_.row_values(source_.find([&](const Node&, int id) { return !early[id]; })));
    return kernel_body("reduce.cl", env);
  }

 private:
  std::string pass(int number) const {
    const Pass pass = pass_of(source_, stages_, number);
    Lines start, accumulate, merge, finish;
    for (int id : pass.reducers) {
      const Node& node = program_.nodes[id];
      const std::string type = math_name(node.dtype), total = str("total", id, "[0]");
      const std::string partial = str("PARTIAL(", type, ", ", reducer_number(program_, id), ", ");
      const auto combine = [&](const std::string& other) {
        return str(total, " = ", substitute(node.formula, type, {total, other}), ";");
      };
      start.push_back(str(type, " total", id, "[1] = {", source_.name(node.inputs[1]), "};"));
      accumulate.push_back(combine(source_.name(node.inputs[0])));
      merge.push_back(combine(partial + "other)"));
      finish.push_back(str("SHARE_TOTAL(", type, ", ", total, ", ", combine("theirs"), ")"));
      finish.push_back(str("if (saves && pass == ", number, ") ", partial, "part) = ", total, ";"));
    }

    at::jit::TemplateEnv env;
    env.d("number", number);
    env.v("start", start);
    env.s("locate_position", split(0, reduced_rank_, "position"));
    env.s("skip_unowned", shared_scatter_ ? skip_unowned(shared_scatter_->inputs[1]) : "");
    env.s("elements", source_.elements(pass.roots, accumulate, number));
    env.v("merge", merge);
    env.v("finish", finish);
    return fill_template("gpu/reduce_pass.cl", env);
  }

  std::string skip_unowned(int offset) const {
    const Lines skip = {str("if (OWNER(", source_.name(offset), ") != part) continue;")};
    return "{\n" + source_.elements({offset}, skip) + "}";
  }

  const Program& program_;
  int reduced_rank_;
  const Node* shared_scatter_;
  Stages stages_;
  ThreadSource source_;
};

}  // namespace

// The teams, and with them the order of arithmetic, follow from the plan and from the number and
// length of the rows. Fusion changes none of these.
Run prepare_reduce(Launch& launch, const Program& program, const ReducePlan& plan) {
  Stream& stream = launch.stream();
  const int reduced_rank = plan.reduced_rank;
  const c10::ArrayRef<int64_t> sizes = program.sizes;
  const int64_t length = product(sizes.slice(0, reduced_rank));
  const int64_t rows = product(sizes.slice(reduced_rank));
  const bool in_order = scatters(program), across = plan.lanes_are_rows || in_order;
  const bool alone = in_order || (across && length < kShortRow);
  Teams teams = alone ? Teams::one_thread_to_a_row(rows, length, true)
                      : Teams::for_rows(stream, rows, length, across);
  const Stages stages = stages_of(program);
  const bool exchanges_totals = teams.parts > 1 && stages.count > 0;
  const int64_t reducers = reducer_number(program, program.nodes.size());
  const BlockRef partials =
      exchanges_totals ? allocate_block(stream, reducers * teams.parts * rows * 8) : BlockRef();

  // Colliding writes must keep their order, so parts share out the targets instead of the row.
  const Node* shared_scatter = scatter_by_offset(program, reduced_rank);
  if (shared_scatter) {
    const int64_t idle = threads_to_fill(stream) / round_up(rows, group_size(stream));
    teams.parts = std::clamp<int64_t>(std::min(idle, length / kShortRow), 1, kMaxOwners);
  }

  const int lane_dim = across ? reduced_rank : 0, lanes = teams.lanes();
  Indexing indexing(launch, fits_32_bits(program));
  const int64_t row_groups = bind(launch, indexing, teams);
  launch.define("ALONE", alone);
  launch.define("PARTS_OWN_TARGETS", shared_scatter != nullptr);
  launch.define("ONE_RUN", reduced_rank == 1);
  indexing.bind(program, lane_dim);
  indexing.bind_split(program, 0, reduced_rank);
  indexing.bind_split(program, reduced_rank, sizes.size());
  launch.pointer("partials", partials, 0, ScalarType::Long);
  const int pass_word = launch.word("pass", 0, ScalarType::Int);
  launch.body = [=, &program] {
    return ReduceSource(program, reduced_rank, lane_dim, lanes, shared_scatter).text();
  };
  return [=, &launch, keep = partials] {
    for (int pass = exchanges_totals ? 0 : stages.count; pass <= stages.count; ++pass) {
      launch.set_word(pass_word, pass);
      launch.run(row_groups * (stages.has_pass(pass) ? teams.parts : 1));
    }
  };
}

}  // namespace npu::kernels::gpu
