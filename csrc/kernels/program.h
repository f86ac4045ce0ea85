// A Program says what to compute at each point of an iteration space, and nothing about loops.
// Every kernel family generates its loads, arithmetic and stores from one, and fusion joins them.
#pragma once

#include <c10/core/Scalar.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/dtypes.h"
#include "runtime/faults.h"

namespace npu::kernels {

// Throughout this layer, dimension 0 varies fastest.
struct Dims : c10::SmallVector<int64_t, 4> {
  using SmallVector::SmallVector;
  // Recording an operator copies and compares many of these, and a library call for each shows.
  Dims() = default;
  Dims(const Dims& other) : SmallVector() { *this = other; }
  Dims& operator=(const Dims& other) {
    if (other.size() > 4) return SmallVector::operator=(other), *this;
    std::memcpy(data(), other.data(), 4 * sizeof(int64_t));
    set_size(other.size());
    return *this;
  }
  bool operator==(const Dims& other) const {
    return std::ranges::equal(*this, other, [](int64_t a, int64_t b) { return a == b; });
  }
};

int64_t product(c10::ArrayRef<int64_t> sizes);

// Maps the iteration space to memory or, if dtype is Undefined, to the number i . strides.
struct Operand {
  Block* block;    // Null for an empty tensor. Whoever made the operand keeps it alive.
  int64_t offset;  // In bytes from the start of the block.
  ScalarType dtype;
  Dims strides;  // In elements.

  bool in_memory() const { return dtype != ScalarType::Undefined; }
  bool operator==(const Operand&) const = default;
};

enum class Kind : uint8_t {
  Scalar,
  Index,
  Input,
  Load,
  Gather,
  Apply,
  Cast,
  Check,
  Reduce,
  Stash,
  Store,
  Scatter,
  ScatterAdd,
};

// How often a value changes: never, with the kept dimensions only, or with every element.
enum class Level : uint8_t { Uniform, Row, Element };

// The bytes of a node are part of its kernel's key, so it has no padding.
struct Node {
  const char* formula = nullptr;
  std::array<int16_t, 9> inputs{};
  int16_t slot = 0;  // Into scalars for a Scalar, otherwise into operands.
  Kind kind;
  ScalarType dtype;
  Level level = Level::Element;
  uint8_t arity = 0;

  std::span<int16_t> args() { return {inputs.data(), arity}; }
  std::span<const int16_t> args() const { return {inputs.data(), arity}; }
  bool writes() const { return kind >= Kind::Stash; }
  bool has_operand() const {
    return writes() || kind == Kind::Index || kind == Kind::Load || kind == Kind::Gather;
  }
};
static_assert(std::has_unique_object_representations_v<Node>);

struct Program;

struct Value {
  Program* program;
  int16_t id;

  ScalarType type() const;
  // Rounds to `dtype`, as storing and loading it would.
  Value to(ScalarType dtype) const;
};

enum class Reducer { Sum, Product, Max, Min };

struct Program {
  // `name` is the operator's, for errors and reports. Bit d of `reduced` marks dimension d.
  Program(const char* name, Dims sizes, uint64_t reduced = 0)
      : name(name), sizes(std::move(sizes)), reduced(reduced) {}

  Value scalar(const c10::Scalar& value, ScalarType dtype);
  Value index(Dims strides, ScalarType dtype);
  // A value that the surrounding kernel supplies, such as a matrix product.
  Value input(ScalarType dtype);
  // Level::Row promises that the operand's strides are 0 in the reduced dimensions.
  Value load(Operand operand, Level level = Level::Element);
  // Loads from `offset` elements further on, or gives 0 where `valid` is false.
  Value gather(Operand operand, Value offset, Value valid);
  // `formula` is a string literal in the kernel dialect. $0 to $8 are the inputs, and $T is the
  // type of the result.
  Value apply(const char* formula, ScalarType dtype, c10::ArrayRef<Value> inputs);
  // Reports a fault wherever `ok` is false, provided that the result, which is `ok`, gets used.
  Value check(Value ok, const FaultSite& site, Value value, Value limit);
  Value reduce(Reducer reducer, Value value);
  // Parks a costly value in memory, so that passes after the next reduction need not redo it.
  Value stash(Operand operand, Value value);
  void store(Operand operand, Value value, Level level = Level::Element);
  // Writes that can collide must differ only in reduced dimensions, which then run in order.
  void scatter(Operand operand, Value offset, Value value, Value valid, bool add);

  Value add_node(const Node& node, c10::ArrayRef<Value> args = {});
  // Appends a node of `source` with its scalar or operand. `new_ids` says where its inputs went.
  int16_t copy_node(const Node& node, const Program& source, const int16_t* new_ids);
  bool has(Kind kind) const;

  const char* name;
  Dims sizes;
  uint64_t reduced;
  c10::SmallVector<Operand, 3> operands;
  c10::SmallVector<int64_t, 2> scalars;  // The bits of each, in its math type.
  c10::SmallVector<Node, 5> nodes;       // Inputs come before their users.

 private:
  Value access(Kind kind, Operand operand, Level level, c10::ArrayRef<Value> args = {});
};

// An argument of a formula. A plain number takes the type of the formula's first argument.
struct Term {
  Term(Value value) : value(value) {}
  template <class Number>
    requires std::is_arithmetic_v<Number> || std::is_same_v<Number, c10::Scalar>
  Term(Number number) : number(number) {}

  std::optional<Value> value;
  c10::Scalar number;
};

// The result has the widest type among the terms. The first term must be a Value.
Value compute(const char* formula, std::initializer_list<Term> terms);
Value test(const char* formula, std::initializer_list<Term> terms);
Value select(Value condition, Value if_true, Term if_false);

Value operator+(Value a, Term b);
Value operator-(Value a, Term b);
Value operator*(Value a, Term b);
Value operator/(Value a, Term b);

}  // namespace npu::kernels
