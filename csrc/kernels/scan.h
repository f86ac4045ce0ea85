#pragma once

#include "kernels/program.h"

namespace npu::kernels {

// Runs the program in order along `dim`. Its one Input node is the Uniform value `initial` at the
// start of each row, and afterwards what `next` was at the element before.
// `associative` promises that `next` is an associative formula of the Input, $0, and one other
// value, and that `initial` is its identity. A row may then be scanned in pieces.
void run_scan(Stream& stream, Program& program, int dim, Value initial, Value next,
              bool associative);

}  // namespace npu::kernels
