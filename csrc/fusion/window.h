#pragma once

#include "kernels/program.h"

namespace npu::fusion {

// Runs the program on the stream: at once, or later as part of a fused kernel.
void submit(Stream& stream, kernels::Program&& program);

}  // namespace npu::fusion
