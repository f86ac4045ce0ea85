#include "driver/cuda/cuda.h"
#include "driver/driver.h"
#include "driver/opencl/opencl.h"

namespace npu::driver {

std::span<const Driver> drivers() {
  static constexpr Driver all[] = {{"cuda", cuda::open}, {"opencl", opencl::open}};
  return all;
}

}  // namespace npu::driver
