// One operator, as it runs when nothing is fused.
#pragma once

#include "kernels/reduce.h"

namespace npu::fusion {

// Whether the ranges of bytes that two operands span have any in common.
bool overlap(const kernels::Operand& a, const kernels::Dims& a_sizes, const kernels::Operand& b,
             const kernels::Dims& b_sizes);

struct Step {
  // Stands in for an operand's block, once nobody else can read that.
  struct Scratch {
    int slot;
    int64_t id;
    size_t bytes;
  };

  // The program must have work to do.
  explicit Step(kernels::Program&& program);

  // False if the result could depend on the order in which points are visited, or if the addresses
  // that it touches depend on data.
  bool can_wait() const;
  void run(Stream& stream);

  kernels::Program program;
  std::optional<kernels::ReducePlan> plan;
  c10::SmallVector<Scratch, 2> scratch;
  // Nothing had written the outputs before, so they hold no data until this step has run.
  bool makes_outputs = true;
};

// Runs the steps whose results are still wanted, one kernel each. If one fails, the tensors that
// it and the later steps would have made are marked as failed.
void run_separately(Stream& stream, std::span<Step> steps);

}  // namespace npu::fusion
