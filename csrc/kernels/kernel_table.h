// The kernels that are loaded, by key. Those used longest ago make room for new ones, and come
// back from the disk cache if they are wanted again. The caller holds the runtime lock.
#pragma once

#include "driver/driver.h"

namespace npu::kernels {

// A launch or a graph that holds one keeps the kernel loaded. It can be dropped without the lock.
using KernelRef = std::shared_ptr<const driver::Kernel>;

// Returns null if the table has no such kernel.
KernelRef find_kernel(const std::string& key);
KernelRef add_kernel(const std::string& key, std::unique_ptr<driver::Kernel> kernel);

// On PoCL a small kernel holds about 150 KB of host memory.
inline size_t kernel_table_capacity = 2048;

}  // namespace npu::kernels
