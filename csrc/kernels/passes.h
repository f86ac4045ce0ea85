// Divides a program with reduced dimensions into passes over a row, for any schedule.
#pragma once

#include "kernels/program_source.h"

namespace npu::kernels {

bool scatters(const Program& program);
// How many reductions come before node `id`.
int reducer_number(const Program& program, int id);

struct Stages {
  int count = 0;
  // The pass that makes the stores of Element values. It is the last, so that a store cannot
  // change what another pass loads.
  int store_pass = -1;

  bool has_pass(int stage) const { return stage < count || stage == store_pass; }
};

Stages stages_of(const Program& program);

struct Pass {
  std::vector<int> reducers;
  // Their inputs, and the pass's writes.
  std::vector<int> roots;
};

Pass pass_of(const ProgramSource& source, const Stages& stages, int number);

}  // namespace npu::kernels
