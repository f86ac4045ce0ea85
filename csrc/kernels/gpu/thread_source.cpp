#include "kernels/gpu/thread_source.h"

#include <algorithm>

namespace npu::kernels::gpu {
namespace {

using c10::str;

constexpr int kWidestAccess = 16;

std::string joined(std::initializer_list<const Lines*> blocks) {
  std::string text;
  for (const Lines* lines : blocks) {
    for (const std::string& line : *lines) text += line + "\n";
  }
  return text;
}

// The copies between memory and registers, in one direction.
struct Transfers {
  std::string misalignment;
  Lines vector, unit, strided;

  void set(at::jit::TemplateEnv& env, const char* direction) const {
    env.s(str(direction, "_misalignment"), misalignment);
    env.v(str("vector_", direction, "s"), vector);
    env.v(str("unit_", direction, "s"), unit);
    env.v(str("strided_", direction, "s"), strided);
  }
};

}  // namespace

Lines ThreadSource::declarations() const {
  Lines lines = preamble("idx");
  lines.push_back("const int lane = 0;");
  return lines;
}

std::vector<int> ThreadSource::writes() const {
  return find([](const Node& node, int) { return node.writes(); });
}

bool ThreadSource::in_registers(const Node& node) const {
  return lanes_ > 1 && node.level == Level::Element &&
         (node.kind == Kind::Load || node.kind == Kind::Stash || node.kind == Kind::Store) &&
         step(node) != Step::None;
}

std::string ThreadSource::element(const Node& node, const std::string& offset) const {
  return in_registers(node) ? str("pack", node.slot, ".item[lane]")
                            : ProgramSource::element(node, offset);
}

std::string ThreadSource::elements(const std::vector<int>& roots, const Lines& then,
                                   int pass) const {
  Loop loop = emit(roots, Level::Element, pass);
  if (lanes_ == 1) return joined({&loop.hoisted, &loop.body, &then});

  Lines declare;
  Transfers loads, stores;
  for (int id : loop.nodes) {
    const Node& node = program_.nodes[id];
    if (!in_registers(node)) continue;
    const bool reads = node.kind == Kind::Load || reloads(id, pass);
    const auto copy = [reads](const std::string& registers, const std::string& memory) {
      return reads ? str(registers, " = ", memory, ";") : str(memory, " = ", registers, ";");
    };
    const int alignment = std::min<int>(lanes_ * c10::elementSize(node.dtype), kWidestAccess);
    declare.push_back(str("struct ALIGNED_TO(", alignment, ") Pack", node.slot, " { ",
                          stored_name(node.dtype), " item[LANES]; } pack", node.slot, ";"));
    Transfers& transfers = reads ? loads : stores;
    const bool unit = step(node) == Step::Unit;
    (unit ? transfers.unit : transfers.strided)
        .push_back(copy(element(node, ""), ProgramSource::element(node, "")));
    if (!unit) continue;
    transfers.misalignment += str(" | (u32)(u64)at", node.slot, " % ", alignment);
    transfers.vector.push_back(
        copy(str("pack", node.slot), str("*(GLOBAL struct Pack", node.slot, "*)at", node.slot)));
  }
  loop.body.insert(loop.body.end(), then.begin(), then.end());
  at::jit::TemplateEnv env;
  env.v("hoisted", loop.hoisted);
  env.v("declare", declare);
  env.v("body", loop.body);
  loads.set(env, "load");
  stores.set(env, "store");
  return fill_template("gpu/lanes.cl", env);
}

std::string ThreadSource::row_values(const std::vector<int>& roots) const {
  const Loop loop = emit(roots, Level::Row);
  return loop.body.empty() ? "" : "{\n" + joined({&loop.hoisted, &loop.body}) + "}";
}

}  // namespace npu::kernels::gpu
