#pragma once

#include "kernels/contraction.h"

namespace npu::kernels::cpu {

// Each sum is a single chain of additions, whose error grows with its length.
constexpr int64_t kMaxThinDepth = 1 << 15;

// Returns null, having bound nothing, unless one side is so short that packing the other would
// cost more than the products. The hooks have been coalesced, and may be swapped.
Producer::Run prepare_thin_contraction(Launch& launch, Contraction& contraction);

}  // namespace npu::kernels::cpu
