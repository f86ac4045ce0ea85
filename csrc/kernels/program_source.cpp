#include "kernels/program_source.h"

#include <algorithm>

#include "jit/sources.h"

namespace npu::kernels {
namespace {

using c10::str;

Step step_of(const Program& program, const Operand& operand, int lane_dim) {
  if (lane_dim == kNoLanes) return Step::None;
  const int64_t stride = operand.strides[lane_dim];
  if (stride == 1 || program.sizes[lane_dim] == 1) return Step::Unit;
  return stride == 0 ? Step::None : Step::Any;
}

std::string call(const char* function, ScalarType dtype, const std::string& argument) {
  return str(function, c10::toString(dtype), "(", argument, ")");
}

}  // namespace

void bind(Launch& launch, const Program& program, int lane_dim, ScalarType index_type) {
  const int rank = program.sizes.size();
  launch.key(
      std::array<int16_t, 3>{int16_t(rank), int16_t(lane_dim), int16_t(program.nodes.size())});
  for (int d = 0; d < rank; ++d) launch.word({"size", d}, program.sizes[d], index_type);
  bool checks = false;
  for (int id = 0; id < std::ssize(program.nodes); ++id) {
    const Node& node = program.nodes[id];
    launch.key(node);
    checks |= node.kind == Kind::Check;
    if (node.kind == Kind::Scalar) launch.word({"v", id}, program.scalars[node.slot], node.dtype);
    if (!node.has_operand()) continue;
    const Operand& operand = program.operands[node.slot];
    const Step step = step_of(program, operand, lane_dim);
    launch.key(step);
    if (operand.in_memory())
      launch.pointer({"p", node.slot}, operand.block, operand.offset, operand.dtype);
    for (int d = 0; d < rank; ++d) {
      if (d != lane_dim || step == Step::Any)
        launch.word({"stride", node.slot, d}, operand.strides[d], index_type);
    }
  }
  if (checks) launch.pointer("fault", arm_fault_report(launch.stream()), 0, ScalarType::Long);
}

Lines locate(int first, int last, const std::string& index) {
  Lines lines;
  std::string rest = "(" + index + ")";
  for (int d = first; d < last; ++d) {
    lines.push_back(str("c", d, " = ", rest, d + 1 < last ? str(" % size", d) : "", ";"));
    rest += str(" / size", d);
  }
  return lines;
}

std::string advance(int first, int last) {
  if (first >= last) return "";
  if (first + 1 == last) return str("++c", first, ";");
  return str("if (++c", first, " == size", first, ") { c", first, " = 0; ",
             advance(first + 1, last), " }");
}

std::string substitute(std::string_view formula, const std::string& type, const Lines& inputs) {
  std::string text;
  for (size_t i = 0; i < formula.size(); ++i) {
    if (formula[i] != '$') {
      text += formula[i];
    } else {
      text += formula[++i] == 'T' ? type : inputs.at(formula[i] - '0');
    }
  }
  return text;
}

std::string fill_template(const char* path, at::jit::TemplateEnv& env) {
  return at::jit::format(std::string(jit::embedded_source(str("kernels/source/", path))), env);
}

ProgramSource::ProgramSource(const Program& program, int lane_dim, bool lanes_are_rows)
    : program_(program), lane_dim_(lane_dim), lanes_are_rows_(lanes_are_rows) {
  for (const Node& node : program.nodes) {
    int stage = 0;
    for (int input : node.args()) stage = std::max(stage, stages_[input]);
    stages_.push_back(stage + (node.kind == Kind::Reduce));
  }
}

std::string ProgramSource::name(int id) const {
  if (program_.nodes[id].level != Level::Row) return str("v", id);
  return str("row", id, lanes_are_rows_ ? "[lane]" : "[0]");
}

Step ProgramSource::step(const Node& node) const {
  return step_of(program_, program_.operands[node.slot], lane_dim_);
}

bool ProgramSource::reloads(int id, int pass) const {
  return program_.nodes[id].kind == Kind::Stash && stage(id) < pass;
}

// Where the operand of node `id` is at lane 0.
std::string ProgramSource::origin(int id) const {
  const int slot = program_.nodes[id].slot;
  const Operand& operand = program_.operands[slot];
  const Step step = step_of(program_, operand, lane_dim_);
  std::string text = operand.in_memory() ? str("GLOBAL ", stored_name(operand.dtype), "* at", slot,
                                               " = p", slot, " + (0")
                                         : str("const i64 at", slot, " = (0");
  for (int d = 0; d < std::ssize(program_.sizes); ++d) {
    if (d != lane_dim_ || step == Step::Any) {
      text += str(" + c", d, " * stride", slot, "_", d);
    } else if (step == Step::Unit) {
      text += str(" + c", d);
    }
  }
  return text + ");";
}

std::string ProgramSource::element(const Node& node, const std::string& offset) const {
  const Step step = step_of(program_, program_.operands[node.slot], lane_dim_);
  const std::string along = step == Step::None   ? "0"
                            : step == Step::Unit ? "lane"
                                                 : str("lane * stride", node.slot, "_", lane_dim_);
  if (node.kind == Kind::Index) return str("at", node.slot, " + ", along);
  return str("at", node.slot, "[", along, offset.empty() ? "" : " + " + offset, "]");
}

std::string ProgramSource::expression(int id, bool reload) const {
  const Node& node = program_.nodes[id];
  Lines in;
  for (int input : node.args()) in.push_back(name(input));
  switch (node.kind) {
    case Kind::Index:
      return element(node);
    case Kind::Input:
      return "input";
    case Kind::Load:
    case Kind::Gather:
      return call("decode_", node.dtype, str("bits", id));
    case Kind::Apply:
      return substitute(node.formula, math_name(node.dtype), in);
    case Kind::Cast:
      return call("decode_", node.dtype, call("encode_", node.dtype, in[0]));
    case Kind::Check:
      return str("report_unless(", in[0], ", fault, ", in[1], ", ", in[2], ", ", in[3], ")");
    case Kind::Reduce:
      return str("total", id, "[lane]");
    case Kind::Stash:
      return reload ? element(node) : str("(", element(node), " = ", in[0], ")");
    default:
      TORCH_INTERNAL_ASSERT(false);
  }
}

std::string ProgramSource::write(int id) const {
  const Node& node = program_.nodes[id];
  const int input = node.inputs[0];
  const Node& source = program_.nodes[input];
  // A plain copy keeps every bit, even those of a signalling NaN.
  const bool is_copy = (source.kind == Kind::Load || source.kind == Kind::Gather) &&
                       source.dtype == node.dtype && source.level == Level::Element;
  std::string bits = is_copy ? str("bits", input) : call("encode_", node.dtype, name(input));
  if (node.kind == Kind::Store) return str(element(node), " = ", bits, ";");
  const std::string target = element(node, name(node.inputs[1]));
  if (node.kind == Kind::ScatterAdd) {
    bits = call("encode_", node.dtype,
                str("m_add(", call("decode_", node.dtype, target), ", ", name(input), ")"));
  }
  return str("if (", name(node.inputs[2]), ") ", target, " = ", bits, ";");
}

Lines ProgramSource::preamble(const char* index_type) const {
  Lines lines;
  for (size_t d = 0; d < program_.sizes.size(); ++d)
    lines.push_back(str(index_type, " c", d, " = 0;"));
  for (int id = 0; id < std::ssize(program_.nodes); ++id) {
    const Node& node = program_.nodes[id];
    if (node.kind == Kind::Scalar || node.writes()) continue;
    const std::string type = math_name(node.dtype);
    if (node.level == Level::Uniform) {
      lines.push_back(str("const ", type, " ", name(id), " = ", expression(id, false), ";"));
    } else if (node.level == Level::Row) {
      lines.push_back(str(type, " row", id, lanes_are_rows_ ? "[SLOTS];" : "[1];"));
    }
  }
  return lines;
}

ProgramSource::Loop ProgramSource::emit(const std::vector<int>& roots, Level level,
                                        int pass) const {
  const auto& nodes = program_.nodes;
  // A gather may read what the lane before it scattered.
  const auto rereads = [&](const Node& node) {
    return node.kind == Kind::Gather && program_.reduced && program_.has(Kind::Scatter);
  };
  std::vector<bool> needed(nodes.size()), varies(nodes.size());
  for (int root : roots) needed[root] = nodes[root].level == level;
  // Row values stay in their arrays, so only Element values are ever computed again.
  for (int id = std::ssize(nodes) - 1; id >= 0 && level == Level::Element; --id) {
    if (!needed[id] || reloads(id, pass)) continue;
    for (int input : nodes[id].args()) needed[input] = nodes[input].level == level;
  }

  Loop loop;
  for (int id = 0; id < std::ssize(nodes); ++id) {
    const Node& node = nodes[id];
    varies[id] =
        node.level == Level::Row
            ? lanes_are_rows_
            : node.kind == Kind::Input || node.writes() || rereads(node) ||
                  std::ranges::any_of(node.args(), [&](int input) { return varies[input]; }) ||
                  (node.has_operand() &&
                   step_of(program_, program_.operands[node.slot], lane_dim_) != Step::None);
    if (!needed[id]) continue;
    loop.nodes.push_back(id);
    if (node.has_operand()) loop.hoisted.push_back(origin(id));
    Lines& lines = varies[id] || level == Level::Row ? loop.body : loop.hoisted;
    if (node.kind == Kind::Load || node.kind == Kind::Gather) {
      const std::string bits =
          node.kind == Kind::Load
              ? element(node)
              : str(name(node.inputs[1]), " ? ", element(node, name(node.inputs[0])), " : 0");
      lines.push_back(str("const ", stored_name(node.dtype), " bits", id, " = ", bits, ";"));
    }
    if (node.writes() && node.kind != Kind::Stash) {
      lines.push_back(write(id));
    } else {
      const std::string type = level == Level::Row ? "" : "const " + math_name(node.dtype) + " ";
      lines.push_back(str(type, name(id), " = ", expression(id, reloads(id, pass)), ";"));
    }
  }
  return loop;
}

void ProgramSource::fill(at::jit::TemplateEnv& env, std::vector<int> roots) const {
  for (int id = 0; id < std::ssize(program_.nodes); ++id) {
    if (program_.nodes[id].writes()) roots.push_back(id);
  }
  const Loop loop = emit(roots);
  env.v("preamble", preamble());
  env.v("hoisted", loop.hoisted);
  env.v("body", loop.body);
}

}  // namespace npu::kernels
