#pragma once

#include "aten/reduction.h"

namespace npu::aten {

// Stores the softmax of `x` in `out`, and returns each row's logsumexp. A row that is all -inf
// gives zeros, and a logsumexp of 0, from which exp(x - logsumexp) makes those zeros again.
Value store_safe_softmax(Reduction& op, Value x, const Tensor& out);

}  // namespace npu::aten
