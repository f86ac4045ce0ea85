// What ATen asks of an accelerator outside its operators.
#include <ATen/detail/PrivateUse1HooksInterface.h>

#include <algorithm>

#include "aten/storage.h"
#include "runtime/allocator.h"
#include "runtime/generator.h"
#include "runtime/pinned_memory.h"

namespace npu::aten {
namespace {

struct Hooks final : at::PrivateUse1HooksInterface {
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return device_count() > 0; }
  // Autograd asks each device that has one for its current stream, which would start an unused GPU.
  bool hasPrimaryContext(DeviceIndex device) const override {
    if (!devices_opened() || in_bad_fork()) return false;
    const auto lock = lock_runtime();
    return std::ranges::count(Stream::all(), device, &Stream::device_index) > 0;
  }

  DeviceIndex deviceCount() const override { return device_count(); }
  DeviceIndex getCurrentDevice() const override { return current_device(); }
  void setCurrentDevice(DeviceIndex device) const override { exchangeDevice(device); }
  DeviceIndex exchangeDevice(DeviceIndex device) const override {
    return std::exchange(current_device(), resolve_device(device));
  }
  DeviceIndex maybeExchangeDevice(DeviceIndex device) const override {
    return exchangeDevice(device);
  }
  at::Device getDeviceFromPtr(void* data) const override { return {kNpu, device_of_address(data)}; }

  const at::Generator& getDefaultGenerator(DeviceIndex device) const override {
    return default_generator(resolve_device(device));
  }
  at::Generator getNewGenerator(DeviceIndex device) const override {
    return make_generator(resolve_device(device));
  }

  bool isPinnedPtr(const void* data) const override { return is_pinned(data); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

const bool registered = (at::RegisterPrivateUse1HooksInterface(new Hooks), true);

}  // namespace
}  // namespace npu::aten
