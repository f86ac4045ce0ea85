#include "fusion/group.h"

#include <algorithm>

#include "kernels/layout.h"

namespace npu::fusion {

using namespace kernels;

namespace {

// Compile time grows with a kernel's length, and beyond this it is bound by arithmetic anyway.
constexpr size_t kMaxSteps = 128;
// From here on, a group ends before an operator like its first. A long loop is then cut at the same
// place in its body every time, and its pieces share a kernel.
constexpr size_t kLongSteps = 64;
// Limits on work that fusing would make a kernel do more than once.
constexpr size_t kMaxRepeatedSteps = 8;
// The sizes and counters of a schedule, beside the program's own arguments.
constexpr size_t kScheduleWords = 16;

bool is_costly(const Program& program) {
  return std::ranges::any_of(program.nodes, [](const Node& node) {
    constexpr std::string_view kCostly[] = {"exp", "log", "sin", "cos",     "tan",
                                            "erf", "pow", "cdf", "sigmoid", "random"};
    return node.formula && std::ranges::any_of(kCostly, [&](std::string_view name) {
             return std::string_view(node.formula).find(name) != std::string_view::npos;
           });
  });
}

bool same_start(const Operand& a, const Operand& b) {
  return a.offset == b.offset && a.dtype == b.dtype;
}

bool is_broadcast(const Operand& operand, const Dims& sizes) {
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] > 1 && operand.strides[d] == 0) return true;
  }
  return false;
}

}  // namespace

void Group::start(Step&& step) {
  const Step& first = steps.emplace_back(std::move(step));
  joined_.sizes = first.program.sizes;
  plan_ = first.plan;
  append(first.program);
  for (const Node& node : first.program.nodes) {
    if (node.kind != Kind::Store) continue;
    add_output({first.program.operands[node.slot], new_ids_[node.inputs[0]], node.level});
  }
}

void Group::clear() {
  steps.clear();
  outputs_.clear();
  joined_.nodes.clear();
  joined_.operands.clear();
  joined_.scalars.clear();
  pinned_bytes = 0;
}

Group::Contacts Group::contacts(const Group& later) const {
  Contacts found;
  const auto note = [&](const Operand& mine, const Operand& theirs, bool orders) {
    if (mine.block == theirs.block && overlap(mine, sizes(), theirs, later.sizes())) {
      found.push_back({&mine, &theirs, orders});
    }
  };
  for (const Output& output : outputs_) {
    for (const Operand& load : later.joined_.operands) note(output.operand, load, true);
    for (const Output& store : later.outputs_) note(output.operand, store.operand, true);
  }
  for (const Operand& load : joined_.operands) {
    for (const Output& store : later.outputs_) note(load, store.operand, true);
  }
  if (!found.empty() || plan_ || later.plan_) return found;
  // Independent groups gain from joining only if they then read a whole input once.
  for (const Operand& mine : joined_.operands) {
    for (const Operand& theirs : later.joined_.operands) {
      if (mine.block == theirs.block && same_start(mine, theirs) && !is_broadcast(mine, sizes()) &&
          !is_broadcast(theirs, later.sizes())) {
        note(mine, theirs, false);
        if (!found.empty()) return found;
      }
    }
  }
  return found;
}

const char* Group::limit_reached(const Group& later, size_t rank, size_t max_argument_words) const {
  if (steps.size() + later.steps.size() > kMaxSteps ||
      (steps.size() >= kLongSteps && later.steps[0].program.name == steps[0].program.name)) {
    return "the limit on operators in one kernel";
  }
  size_t words = kScheduleWords + rank;
  for (const Group* group : {this, &later}) {
    words += group->joined_.scalars.size() +
             (group->joined_.operands.size() + group->outputs_.size()) * (rank + 1);
  }
  return words > max_argument_words ? "the limit on a kernel's arguments" : nullptr;
}

const char* Group::hazard(const Group& later, const Contacts& contacts,
                          const Alignment& alignment) const {
  for (const auto& [mine, theirs, orders] : contacts) {
    if (!same_start(*mine, *theirs) || alignment.strides(Alignment::kEarlier, mine->strides) !=
                                           alignment.strides(Alignment::kLater, theirs->strides)) {
      return "an operator that uses the same memory in another order";
    }
  }
  if (alignment.repeats_earlier() &&
      (later.plan_ || steps.size() > kMaxRepeatedSteps ||
       (!alignment.repeats_earlier_innermost() && is_costly(joined_)))) {
    return "a broadcast that would repeat costly work";
  }
  if (!later.plan_) return nullptr;

  // A reduction's own writes, and its loads for a whole row, happen apart from the elements' turns.
  const auto touches = [&](const Operand& operand) {
    return std::ranges::count(contacts, &operand, &Contact::later) > 0;
  };
  for (const Node& node : later.joined_.nodes) {
    if (node.kind == Kind::Load && node.level == Level::Row &&
        touches(later.joined_.operands[node.slot])) {
      return "a reduction that reads its result once to a row";
    }
  }
  if (std::ranges::any_of(later.outputs_, touches, &Output::operand)) {
    return "a reduction that overwrites its memory";
  }
  const bool several_passes =
      std::ranges::count(later.joined_.nodes, Kind::Reduce, &Node::kind) > 1;
  return several_passes && steps.size() > kMaxRepeatedSteps ? "a reduction with several passes"
                                                            : nullptr;
}

Group::Outcome Group::absorb(Group& later, size_t max_argument_words) {
  const Contacts found = contacts(later);
  if (found.empty()) return {};
  const auto refuse = [&](const char* why) {
    return Outcome{false, found[0].orders ? why : nullptr};
  };
  if (plan_) return refuse("an operator that needs the reduction to have finished");
  const auto alignment =
      Alignment::find(sizes(), found[0].earlier->strides, later.sizes(), found[0].later->strides);
  if (!alignment) return refuse("an operator that uses the same memory in another order");
  const Dims new_sizes = alignment->sizes();
  if (const char* why = limit_reached(later, new_sizes.size(), max_argument_words))
    return refuse(why);
  if (const char* why = hazard(later, found, *alignment)) return refuse(why);

  if (!alignment->is_identity()) {
    reshape(*alignment, Alignment::kEarlier);
    later.reshape(*alignment, Alignment::kLater);
  }
  plan_ = later.plan_;
  append(later.joined_);
  for (Output& output : later.outputs_)
    add_output({output.operand, new_ids_[output.value], output.level});
  std::ranges::move(later.steps, std::back_inserter(steps));
  pinned_bytes += later.pinned_bytes;
  return {.absorbed = true};
}

void Group::reshape(const Alignment& alignment, Alignment::Side side) {
  joined_.sizes = alignment.sizes();
  for (Operand& operand : joined_.operands)
    operand.strides = alignment.strides(side, operand.strides);
  for (Output& output : outputs_)
    output.operand.strides = alignment.strides(side, output.operand.strides);
  if (plan_) plan_->reduced_rank = alignment.rank_of_first(plan_->reduced_rank);
}

void Group::append(const Program& program) {
  new_ids_.clear();
  for (Node node : program.nodes) {
    for (int16_t& input : node.args()) input = new_ids_[input];
    if (node.kind == Kind::Load) {
      new_ids_.push_back(append_load(node, program.operands[node.slot]));
    } else {
      new_ids_.push_back(node.kind == Kind::Store ? -1 : joined_.copy_node(node, program));
    }
  }
}

int16_t Group::append_load(const Node& node, const Operand& operand) {
  for (const Output& output : outputs_) {
    if (output.operand == operand) return Value{&joined_, output.value}.to(operand.dtype).id;
  }
  if (std::ranges::count(joined_.operands, operand) > 0) {
    for (const Node& earlier : joined_.nodes) {
      if (earlier.kind == Kind::Load && earlier.level == node.level &&
          joined_.operands[earlier.slot] == operand) {
        return &earlier - joined_.nodes.begin();
      }
    }
  }
  return joined_.load(operand, node.level).id;
}

void Group::add_output(Output output) {
  const auto replaced = std::ranges::find(outputs_, output.operand, &Output::operand);
  if (replaced != outputs_.end()) outputs_.erase(replaced);
  outputs_.push_back(std::move(output));
}

bool Group::forget(Block& block) {
  const auto holds = [&](const Operand& operand) { return operand.block.get() == &block; };
  outputs_.erase(std::ranges::remove_if(outputs_, holds, &Output::operand).begin(), outputs_.end());
  if (std::ranges::any_of(joined_.operands, holds)) return true;

  static int64_t next_id = 0;
  const int64_t id = next_id++;
  // The last reference is the storage's own.
  for (auto step = steps.rbegin(); step != steps.rend() && block.references > 1; ++step) {
    auto& operands = step->program.operands;
    for (int slot = 0; slot < std::ssize(operands); ++slot) {
      if (!holds(operands[slot])) continue;
      step->scratch.push_back({slot, id, block.requested});
      operands[slot].block = {};
    }
  }
  return false;
}

Program Group::program_for(c10::ArrayRef<const Output*> outputs) const {
  const auto& nodes = joined_.nodes;
  c10::SmallVector<int16_t, 256> ids(nodes.size(), 0);
  for (const Output* output : outputs) ids[output->value] = 1;
  for (int id = std::ssize(nodes) - 1; id >= 0; --id) {
    for (int input : nodes[id].args()) ids[input] |= ids[id];
  }

  Program program("a fused window", sizes());
  for (size_t id = 0; id < nodes.size(); ++id) {
    if (!ids[id]) continue;
    Node node = nodes[id];
    for (int16_t& input : node.args()) input = ids[input];
    ids[id] = program.copy_node(node, joined_);
  }
  for (const Output* output : outputs) {
    program.store(output->operand, {&program, ids[output->value]}, output->level);
  }
  return program;
}

c10::SmallVector<Group::Kernel, 1> Group::kernels() const {
  // An output that a broadcast has stretched is stored by a kernel of its own size.
  using Outputs = c10::SmallVector<const Output*, 8>;
  c10::SmallVector<std::pair<Dims, Outputs>, 1> spaces;
  for (const Output& output : outputs_) {
    Dims space = sizes();
    for (size_t d = 0; d < space.size(); ++d) {
      if (output.operand.strides[d] == 0 && output.level == Level::Element) space[d] = 1;
    }
    const auto same = std::ranges::find(spaces, space, &std::pair<Dims, Outputs>::first);
    (same != spaces.end() ? *same : spaces.emplace_back(space, Outputs()))
        .second.push_back(&output);
  }
  // A larger space may load what a smaller one overwrites, but never the reverse.
  std::ranges::stable_sort(spaces, std::greater(), [](const auto& s) { return product(s.first); });

  c10::SmallVector<Kernel, 1> result;
  for (const auto& [space, outputs] : spaces) {
    Kernel& kernel = result.emplace_back(Kernel{program_for(outputs)});
    kernel.program.sizes = space;
    if (plan_ && space == sizes()) {
      kernel.plan = plan_;
    } else {
      normalize(kernel.program);
    }
  }
  return result;
}

}  // namespace npu::fusion
