#pragma once

#include "kernels/launch.h"

namespace npu::kernels {

// Runs a normalized program that has no reduced dimensions.
class MapKernel {
 public:
  // The program must outlive this object, and may have its dimensions reordered.
  MapKernel(Stream& stream, Program& program);
  void run() { run_on_gpu_ ? run_on_gpu_() : launch.run(work_items_); }

  Launch launch;

 private:
  std::function<void()> run_on_gpu_;
  int64_t work_items_;
};

}  // namespace npu::kernels
