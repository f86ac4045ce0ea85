#include "fusion/window.h"

#include "kernels/map.h"
#include "kernels/reduce.h"

namespace npu::fusion {

void submit(Stream& stream, kernels::Program&& program) {
  if (!program.reduced) return kernels::run_map(stream, std::move(program));
  for (size_t d = 0; d < program.sizes.size(); ++d) {
    if (program.sizes[d] == 0 && !(program.reduced >> d & 1)) return;
  }
  const auto plan = kernels::plan_reduction(program);
  kernels::ReduceKernel(stream, program, plan).run();
}

}  // namespace npu::fusion
