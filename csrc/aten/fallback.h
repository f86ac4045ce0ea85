#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace npu::aten {

// Computes any operator on the host, then counts and announces it.
void cpu_fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack);

}  // namespace npu::aten
