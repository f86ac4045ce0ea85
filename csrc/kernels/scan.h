#pragma once

#include "kernels/program.h"

namespace npu::kernels {

// Runs the program in order along `dim`. Its one Input node is the Uniform value `initial` at the
// start of each row, and afterwards what `next` was at the element before.
void run_scan(Stream& stream, Program& program, int dim, Value initial, Value next);

}  // namespace npu::kernels
