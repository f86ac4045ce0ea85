#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

namespace npu::aten {

// Computes any operator on the host, then counts and announces it.
void cpu_fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack);

// Counts and announces work done on the host, or throws if fallbacks are forbidden. Call it
// before the results reach the device. `tensors` are the arguments and results.
void report_fallback(const std::string& name, c10::Device device, at::TensorList tensors);

}  // namespace npu::aten
