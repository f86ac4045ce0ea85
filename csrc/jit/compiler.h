// Turns source in the kernel dialect into a driver's kernel. The caller holds the runtime lock.
#pragma once

#include "runtime/devices.h"

namespace npu::jit {

// Returns null if the kernel is not in the disk cache.
std::unique_ptr<driver::Kernel> load_cached(DeviceIndex device, const std::string& source);
// `what` names the kernel's operators in an error.
std::unique_ptr<driver::Kernel> compile(DeviceIndex device, const std::string& source,
                                        const std::string& what);

}  // namespace npu::jit
