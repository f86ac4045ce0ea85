#include "runtime/devices.h"

#include <c10/util/Exception.h>
#include <pthread.h>

#include "runtime/settings.h"

namespace npu {
namespace {

std::atomic<bool> opened = false;
bool forked = false;

struct Discovery {
  driver::Devices devices;
  std::vector<std::pair<std::string, std::string>> reports;
};

// As with CUDA, the list ends at the first entry that names no device.
driver::Devices visible_subset(driver::Devices all) {
  if (!settings.visible_devices) return all;
  driver::Devices visible;
  for (size_t index : *settings.visible_devices) {
    if (index >= all.size() || !all[index]) break;
    visible.push_back(std::move(all[index]));
  }
  if (visible.empty()) {
    throw std::runtime_error(c10::str("NPU_VISIBLE_DEVICES hides all ", all.size(), " device(s)"));
  }
  return visible;
}

Discovery* discover() {
  auto* found = new Discovery;
  for (const driver::Driver& driver : driver::drivers()) {
    if (!settings.driver.empty() && settings.driver != driver.name) continue;
    try {
      found->devices = visible_subset(
          driver.open({settings.package_libraries, settings.package_folders, settings.libraries}));
    } catch (const std::runtime_error& error) {
      found->reports.emplace_back(driver.name, error.what());
      continue;
    }
    if (found->devices.size() > kMaxDevices) found->devices.resize(kMaxDevices);
    found->reports.emplace_back(driver.name, c10::str(found->devices.size(), " device(s)"));
    pthread_atfork(nullptr, nullptr, [] { forked = true; });
    opened = true;
    break;
  }
  return found;
}

// Runtime objects are never destroyed: tensors and driver threads outlive static destructors.
const Discovery& discovery() {
  static const Discovery* found = discover();
  return *found;
}

std::string why_no_device() {
  std::string reasons;
  for (const auto& [name, report] : discovery().reports) reasons += "\n  " + name + ": " + report;
  return reasons;
}

}  // namespace

RuntimeLock lock_runtime() {
  static auto* mutex = new std::recursive_mutex;
  TORCH_CHECK(!forked,
              "npu cannot be used in a process that was forked after the device started. Use "
              "multiprocessing's 'spawn' start method.");
  return RuntimeLock(*mutex);
}

bool in_bad_fork() {
  return forked;
}

DeviceIndex device_count() noexcept {
  return static_cast<DeviceIndex>(discovery().devices.size());
}

std::vector<std::pair<std::string, std::string>> driver_reports() {
  return discovery().reports;
}

DeviceIndex resolve_device(DeviceIndex index) {
  if (index < 0) index = current_device();
  const int count = device_count();
  TORCH_CHECK(count > 0, "No npu device is available.", why_no_device());
  TORCH_CHECK(index < count, "Invalid device index npu:", +index, "; there are ", count,
              " npu device(s)");
  return index;
}

driver::Device& device_at(DeviceIndex index) {
  return *discovery().devices[resolve_device(index)];
}

bool has_fp64(DeviceIndex index) {
  return device_at(index).info().has_fp64 && !settings.debug_no_fp64;
}

bool devices_opened() {
  return opened;
}

DeviceIndex& current_device() {
  thread_local DeviceIndex index = 0;
  return index;
}

}  // namespace npu
