// The GPU-shaped schedule of each kernel family. See docs/gpu-schedules.md.
//
// A prepare_ function fills in a fresh Launch and returns what runs it. The launch and the
// programs must outlive the result.
#pragma once

#include "kernels/launch.h"

namespace npu::kernels {

struct Contraction;
struct ReducePlan;

namespace gpu {

using Run = std::function<void()>;

// `transposes` says that some operand is contiguous along dimension 1 instead of 0.
Run prepare_map(Launch& launch, const Program& program, bool transposes);

Run prepare_reduce(Launch& launch, const Program& program, const ReducePlan& plan);

// The order of the sums does not depend on the store hook.
Run prepare_contraction(Launch& launch, const Contraction& contraction);

// Scans dimension 0. `across` says that dimension 1 is nearer in memory.
void run_scan(Stream& stream, const Program& program, bool across, Value initial, Value next,
              bool associative);

void sort_rows(Stream& stream, const char* name, const Block* keys, const Block* order,
               int64_t rows, int64_t length, int64_t wanted);

}  // namespace gpu
}  // namespace npu::kernels
