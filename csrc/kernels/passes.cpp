#include "kernels/passes.h"

#include <algorithm>

namespace npu::kernels {

bool scatters(const Program& program) {
  return program.has(Kind::Scatter) || program.has(Kind::ScatterAdd);
}

int reducer_number(const Program& program, int id) {
  return std::ranges::count(program.nodes.begin(), program.nodes.begin() + id, Kind::Reduce,
                            &Node::kind);
}

Stages stages_of(const Program& program) {
  c10::SmallVector<int, 64> stage;
  Stages stages;
  for (const Node& node : program.nodes) {
    int ready = 0;
    for (int input : node.args()) ready = std::max(ready, stage[input]);
    stage.push_back(ready + (node.kind == Kind::Reduce));
    stages.count = std::max(stages.count, stage.back());
    if (node.writes() && node.level == Level::Element) {
      stages.store_pass = std::max(stages.store_pass, ready);
    }
  }
  if (stages.store_pass >= 0) stages.store_pass = std::max(stages.store_pass, stages.count - 1);
  return stages;
}

Pass pass_of(const ProgramSource& source, const Stages& stages, int number) {
  Pass pass;
  pass.reducers = source.find([&](const Node& node, int id) {
    return node.kind == Kind::Reduce && source.stage(id) == number + 1;
  });
  pass.roots = source.find([&](const Node& node, int id) {
    return node.kind == Kind::Stash ? source.stage(id) == number
                                    : node.writes() && number == stages.store_pass;
  });
  for (int id : pass.reducers) pass.roots.push_back(source.program().nodes[id].inputs[0]);
  return pass;
}

}  // namespace npu::kernels
