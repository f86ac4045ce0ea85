// The devices of this process, each thread's current device, and the runtime lock.
#pragma once

#include <c10/core/Device.h>

#include <mutex>
#include <utility>

#include "driver/driver.h"

namespace npu {

using c10::DeviceIndex;
constexpr c10::DeviceType kNpu = c10::DeviceType::PrivateUse1;
constexpr DeviceIndex kMaxDevices = 64;

// One lock guards the allocator, pending work, kernel caches and driver calls, which all call one
// another. Never take the GIL while holding it. Throws in a child forked after a device opened.
using RuntimeLock = std::unique_lock<std::recursive_mutex>;
[[nodiscard]] RuntimeLock lock_runtime();
bool in_bad_fork();

// These open the driver on first use.
DeviceIndex device_count() noexcept;
std::vector<std::pair<std::string, std::string>> driver_reports();
// Turns -1 into the current device. Throws, with the cause, if there is no such device.
DeviceIndex resolve_device(DeviceIndex index);
driver::Device& device_at(DeviceIndex index);
bool has_fp64(DeviceIndex index);

bool devices_opened();
DeviceIndex& current_device();

}  // namespace npu
