// Rough costs of programs, for deciding what is worth sharing out or repeating.
#pragma once

#include "kernels/program.h"

namespace npu::kernels {

// Whether the node calls a long function, such as a transcendental one or a random draw.
bool is_costly(const Node& node);

// Of running the program over its whole space on a CPU, in the unit of work_items_for.
int64_t cost_of(const Program& program, int lane_dim);

}  // namespace npu::kernels
