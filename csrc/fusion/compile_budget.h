// Decides whether a fused kernel is worth compiling now. A window can always run as separate
// operators instead, so time spent here is optional, and is held to a share of the process's.
#pragma once

#include "kernels/launch.h"

namespace npu::fusion {

// Returns null once the kernel is ready to run, and otherwise the reason that it is not.
const char* acquire_kernel(kernels::Launch& launch, size_t nodes);

}  // namespace npu::fusion
