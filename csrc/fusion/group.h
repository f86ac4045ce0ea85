// Recorded operators that one kernel can compute: pointwise ones, and at most one reduction at the
// end. A group keeps them both as they came and joined into one program.
#pragma once

#include "fusion/alignment.h"
#include "fusion/step.h"

namespace npu::fusion {

class Group {
 public:
  // What became of a request to absorb a later group.
  struct Outcome {
    bool absorbed = false;
    // Why this group has to be launched before the later one. Null if their order is free.
    const char* obstacle = nullptr;
  };

  struct Kernel {
    kernels::Program program;
    std::optional<kernels::ReducePlan> plan;
  };

  // A cleared group keeps its capacity, so recording an operator need not allocate.
  void start(Step&& step);
  void clear();

  Outcome absorb(Group& later, size_t max_argument_words);
  // Cancels the stores to a block. Returns whether the group still needs it for loads.
  bool forget(Block& block);

  template <class Visit>
  void for_each_block(Visit visit) const {
    for (const kernels::Operand& operand : joined_.operands) {
      if (operand.block) visit(operand.block.get());
    }
    for (const Output& output : outputs_) visit(output.operand.block.get());
  }
  bool has_outputs() const { return !outputs_.empty(); }
  const Dims& sizes() const { return joined_.sizes; }
  // To be run in order. There are several only if the group holds outputs smaller than its space.
  c10::SmallVector<Kernel, 1> kernels() const;

  std::vector<Step> steps;
  // Freed by the user, but kept for this group to load.
  size_t pinned_bytes = 0;

 private:
  struct Output {
    kernels::Operand operand;
    int16_t value;
    kernels::Level level;
  };
  // Two accesses to the same bytes, of which the first is this group's.
  struct Contact {
    const kernels::Operand* earlier;
    const kernels::Operand* later;
    bool orders;  // One of them writes.
  };
  using Contacts = c10::SmallVector<Contact, 8>;

  Contacts contacts(const Group& later) const;
  const char* limit_reached(const Group& later, size_t rank, size_t max_argument_words) const;
  const char* hazard(const Group& later, const Contacts& contacts,
                     const Alignment& alignment) const;
  void reshape(const Alignment& alignment, Alignment::Side side);
  void append(const kernels::Program& program);
  int16_t append_load(const kernels::Node& node, const kernels::Operand& operand);
  void add_output(Output output);
  kernels::Program program_for(c10::ArrayRef<const Output*> outputs) const;

  // Has no Store nodes: stores are kept apart, so that they can be replaced and cancelled.
  kernels::Program joined_{"", {}};
  c10::SmallVector<Output, 4> outputs_;
  std::optional<kernels::ReducePlan> plan_;
  // Where the nodes of the program last appended went.
  c10::SmallVector<int16_t, 64> new_ids_;
};

}  // namespace npu::fusion
