#include "kernels/program.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace npu::kernels {
namespace {

using enum ScalarType;

c10::Scalar extreme(ScalarType type, bool highest) {
  if (c10::isFloatingType(type)) return highest ? INFINITY : -INFINITY;
  const int64_t limit = type == Int ? INT32_MAX : INT64_MAX;
  return highest ? limit : -limit - 1;
}

Value apply_terms(const char* formula, std::initializer_list<Term> terms, bool is_test) {
  const Value first = *terms.begin()->value;
  c10::SmallVector<Value, 9> inputs;
  ScalarType widest = first.type();
  for (const Term& term : terms) {
    inputs.push_back(term.value ? *term.value : first.program->scalar(term.number, first.type()));
    widest = c10::promoteTypes(widest, inputs.back().type());
  }
  return first.program->apply(formula, is_test ? Bool : widest, inputs);
}

}  // namespace

int64_t product(c10::ArrayRef<int64_t> sizes) {
  int64_t count = 1;
  for (int64_t size : sizes) count *= size;
  return count;
}

ScalarType Value::type() const {
  return math_type(program->nodes[id].dtype);
}

Value Value::to(ScalarType dtype) const {
  if (program->nodes[id].dtype == dtype || type() == dtype) return *this;
  return program->add_node({.kind = Kind::Cast, .dtype = dtype, .level = Level::Uniform}, *this);
}

Value Program::add_node(const Node& given, c10::ArrayRef<Value> args) {
  Node& node = nodes.emplace_back(given);
  for (Value arg : args) {
    node.inputs.at(node.arity++) = arg.id;
    node.level = std::max(node.level, nodes[arg.id].level);
  }
  return {this, static_cast<int16_t>(nodes.size() - 1)};
}

int16_t Program::copy_node(const Node& original, const Program& source, const int16_t* new_ids) {
  Node& node = nodes.emplace_back(original);
  for (int16_t& input : node.args()) input = new_ids[input];
  if (node.kind == Kind::Scalar) {
    node.slot = scalars.size();
    scalars.push_back(source.scalars[original.slot]);
  } else if (node.has_operand()) {
    node.slot = operands.size();
    operands.push_back(source.operands[original.slot]);
  }
  return nodes.size() - 1;
}

Value Program::access(Kind kind, Operand operand, Level level, c10::ArrayRef<Value> args) {
  const Node node{.slot = static_cast<int16_t>(operands.size()),
                  .kind = kind,
                  .dtype = operand.dtype,
                  .level = level};
  operands.push_back(std::move(operand));
  return add_node(node, args);
}

bool Program::has(Kind kind) const {
  return std::ranges::count(nodes, kind, &Node::kind) > 0;
}

Value Program::scalar(const c10::Scalar& value, ScalarType dtype) {
  const ScalarType type = math_type(dtype);
  scalars.push_back(type == Double  ? std::bit_cast<int64_t>(value.toDouble())
                    : type == Float ? std::bit_cast<uint32_t>(static_cast<float>(value.toDouble()))
                    : dtype == Bool ? value.toBool()
                                    : value.toLong());
  return add_node({.slot = static_cast<int16_t>(scalars.size() - 1),
                   .kind = Kind::Scalar,
                   .dtype = type,
                   .level = Level::Uniform});
}

Value Program::index(Dims strides, ScalarType dtype) {
  const Value value = access(Kind::Index, {{}, 0, Undefined, std::move(strides)}, Level::Element);
  nodes.back().dtype = dtype;
  return value;
}

Value Program::input(ScalarType dtype) {
  return add_node({.kind = Kind::Input, .dtype = dtype});
}

Value Program::load(Operand operand, Level level) {
  return access(Kind::Load, std::move(operand), level);
}

Value Program::gather(Operand operand, Value offset, Value valid) {
  return access(Kind::Gather, std::move(operand), Level::Element, {offset, valid});
}

Value Program::apply(const char* formula, ScalarType dtype, c10::ArrayRef<Value> inputs) {
  // Only a test is known to give a value that its dtype can hold.
  const ScalarType result = dtype == Bool ? Bool : math_type(dtype);
  return add_node(
      {.formula = formula, .kind = Kind::Apply, .dtype = result, .level = Level::Uniform}, inputs);
}

Value Program::check(Value ok, const FaultSite& site, Value value, Value limit) {
  const Value address = scalar(reinterpret_cast<int64_t>(&site), Long);
  return add_node({.kind = Kind::Check, .dtype = Bool}, {ok, address, value, limit});
}

Value Program::reduce(Reducer reducer, Value value) {
  static constexpr const char* kCombine[] = {"m_add($0, $1)", "m_mul($0, $1)", "m_max($0, $1)",
                                             "m_min($0, $1)"};
  const c10::Scalar identity = reducer == Reducer::Sum ? 0
                               : reducer == Reducer::Product
                                   ? 1
                                   : extreme(value.type(), reducer == Reducer::Min);
  const Value result = add_node(
      {.formula = kCombine[static_cast<int>(reducer)], .kind = Kind::Reduce, .dtype = value.type()},
      {value, scalar(identity, value.type())});
  nodes.back().level = Level::Row;
  return result;
}

Value Program::stash(Operand operand, Value value) {
  if (operand.dtype != value.type()) return value;
  return access(Kind::Stash, std::move(operand), Level::Element, value);
}

void Program::store(Operand operand, Value value, Level level) {
  access(Kind::Store, std::move(operand), level, value);
}

void Program::scatter(Operand operand, Value offset, Value value, Value valid, bool add) {
  access(add ? Kind::ScatterAdd : Kind::Scatter, std::move(operand), Level::Element,
         {value, offset, valid});
}

Value compute(const char* formula, std::initializer_list<Term> terms) {
  return apply_terms(formula, terms, false);
}

Value test(const char* formula, std::initializer_list<Term> terms) {
  return apply_terms(formula, terms, true);
}

Value select(Value condition, Value if_true, Term if_false) {
  return compute("$2 ? $0 : $1", {if_true, if_false, condition});
}

Value operator+(Value a, Term b) {
  return compute("$0 + $1", {a, b});
}

Value operator-(Value a, Term b) {
  return compute("$0 - $1", {a, b});
}

Value operator*(Value a, Term b) {
  return compute("$0 * $1", {a, b});
}

Value operator/(Value a, Term b) {
  return compute("$0 / $1", {a, b});
}

}  // namespace npu::kernels
