#include "fusion/step.h"

#include <algorithm>
#include <unordered_map>

#include "kernels/layout.h"
#include "kernels/map.h"

namespace npu::fusion {

using namespace kernels;

namespace {

std::pair<int64_t, int64_t> byte_range(const Operand& operand, const Dims& sizes) {
  int64_t first = 0, last = 0;
  for (size_t d = 0; d < sizes.size(); ++d) {
    (operand.strides[d] < 0 ? first : last) += (sizes[d] - 1) * operand.strides[d];
  }
  const int64_t width = c10::elementSize(operand.dtype);
  return {operand.offset + first * width, operand.offset + (last + 1) * width};
}

// Conservative: each stride must step over all that the smaller ones span.
bool visits_each_once(const Operand& operand, const Dims& sizes) {
  for (size_t d = 0; d < sizes.size(); ++d) {
    int64_t span = 1;
    for (size_t other = 0; other < sizes.size(); ++other) {
      const int64_t stride = std::abs(operand.strides[other]);
      if (other != d && stride <= std::abs(operand.strides[d])) span += (sizes[other] - 1) * stride;
    }
    if (sizes[d] > 1 && std::abs(operand.strides[d]) < span) return false;
  }
  return true;
}

void mark_failed(std::span<Step> steps, const std::exception& error) {
  const auto* detailed = dynamic_cast<const c10::Error*>(&error);
  const auto cause =
      std::make_shared<std::string>(detailed ? detailed->what_without_backtrace() : error.what());
  for (const Step& step : steps) {
    for (const Node& node : step.program.nodes) {
      if (!node.writes() || !step.makes_outputs) continue;
      if (const BlockRef& block = step.program.operands[node.slot].block) block->failure = cause;
    }
  }
}

}  // namespace

bool overlap(const Operand& a, const Dims& a_sizes, const Operand& b, const Dims& b_sizes) {
  if (a.block != b.block || !a.block) return false;
  const auto [a_begin, a_end] = byte_range(a, a_sizes);
  const auto [b_begin, b_end] = byte_range(b, b_sizes);
  return a_begin < b_end && b_begin < a_end;
}

Step::Step(Program&& given) : program(std::move(given)) {
  if (program.reduced) {
    plan = plan_reduction(program);
  } else if (program.sizes.size() != 1) {
    normalize(program);
  }
  for (const Node& node : program.nodes) {
    if (!node.has_operand()) continue;
    Operand& operand = program.operands[node.slot];
    if (node.writes() && operand.block && operand.block->writes > 1) makes_outputs = false;
    // Equal mappings then have equal strides.
    for (size_t d = 0; d < program.sizes.size(); ++d) {
      if (program.sizes[d] == 1) operand.strides[d] = 0;
    }
  }
}

bool Step::can_wait() const {
  const Dims& sizes = program.sizes;
  for (const Node& node : program.nodes) {
    if (node.kind == Kind::Gather || node.kind > Kind::Store) return false;
    if (!node.writes()) continue;
    const Operand& target = program.operands[node.slot];
    if (node.level == Level::Element && !visits_each_once(target, sizes)) return false;
    for (const Operand& other : program.operands) {
      if (&other != &target && overlap(target, sizes, other, sizes) && other != target)
        return false;
    }
  }
  return product(sizes) > 0;
}

void Step::run(Stream& stream) {
  plan ? ReduceKernel(stream, program, *plan).run() : MapKernel(stream, program).run();
}

void run_separately(Stream& stream, std::span<Step> steps) {
  struct Temporary {
    BlockRef block;
    size_t last_step;
  };
  std::unordered_map<int64_t, Temporary> temporaries;
  std::vector<bool> wanted(steps.size());
  for (size_t i = steps.size(); i-- > 0;) {
    for (const Node& node : steps[i].program.nodes) {
      if (node.kind != Kind::Store) continue;
      const auto scratch = std::ranges::find(steps[i].scratch, node.slot, &Step::Scratch::slot);
      if (scratch == steps[i].scratch.end() || temporaries.contains(scratch->id)) wanted[i] = true;
    }
    if (!wanted[i]) continue;
    for (const Step::Scratch& scratch : steps[i].scratch) temporaries.insert({scratch.id, {{}, i}});
  }

  for (size_t i = 0; i < steps.size(); ++i) {
    if (!wanted[i]) continue;
    Step& step = steps[i];
    try {
      for (const auto& [slot, id, bytes] : step.scratch) {
        BlockRef& block = temporaries[id].block;
        if (!block) block = allocate_block(stream, bytes);
        step.program.operands[slot].block = block;
      }
      step.run(stream);
    } catch (const std::exception& error) {
      mark_failed(steps.subspan(i), error);
      throw;
    }
    step.program.operands.clear();
    for (const Step::Scratch& scratch : step.scratch) {
      if (temporaries[scratch.id].last_step == i) temporaries[scratch.id].block = {};
    }
  }
}

}  // namespace npu::fusion
