// What c10's device guards, streams and events call.
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "runtime/graph.h"

namespace npu {
namespace {

struct Recording {
  std::shared_ptr<driver::Event> event;
  DeviceIndex device;
};

// A copy, because another thread may record the event again while this one waits on it.
Recording recording_of(void* event) {
  const auto lock = lock_runtime();
  return *static_cast<Recording*>(event);
}

struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return kNpu; }
  DeviceIndex deviceCount() const noexcept override { return device_count(); }

  c10::DeviceCapability getDeviceCapability(c10::Device device) const override {
    using enum c10::ScalarType;
    c10::DeviceCapability capability;
    uint64_t& bits = capability.capability_data.capability_bits = 0;
    for (auto type : {Bool, Byte, Char, Short, Int, Long, Half, BFloat16, Float, ComplexFloat}) {
      bits |= 1 << int(type);
    }
    if (has_fp64(device.index())) bits |= 1 << int(Double) | 1 << int(ComplexDouble);
    return capability;
  }

  c10::Device getDevice() const override { return {kNpu, current_device()}; }
  void setDevice(c10::Device device) const override { exchangeDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_device() = device.index();
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    return {kNpu, std::exchange(current_device(), resolve_device(device.index()))};
  }

  c10::Stream getStream(c10::Device device) const override {
    return Stream::current(device.index()).handle();
  }
  c10::Stream getDefaultStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, {kNpu, resolve_device(device.index())});
  }
  // OpenCL queues have no priorities.
  c10::Stream getNewStream(c10::Device device, int) const override {
    return Stream::from_pool(device.index()).handle();
  }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool) const override {
    return getNewStream(device, 0);
  }
  c10::Stream exchangeStream(c10::Stream stream) const override {
    const c10::Stream previous = getStream(stream.device());
    Stream::make_current(stream);
    return previous;
  }
  bool queryStream(const c10::Stream& stream) const override { return Stream::of(stream).idle(); }
  void synchronizeStream(const c10::Stream& stream) const override {
    Stream::of(stream).synchronize();
  }
  // An override in the versions of torch that ask.
  bool isStreamCapturing(const c10::Stream& stream) const {
    return is_capturing(Stream::of(stream));
  }
  void synchronizeDevice(DeviceIndex device) const override { synchronize_device(device); }
  void recordDataPtrOnStream(const c10::DataPtr& pointer,
                             const c10::Stream& stream) const override {
    record_stream(pointer, Stream::of(stream));
  }

  void record(void** event, const c10::Stream& stream, DeviceIndex device,
              c10::EventFlag) const override {
    TORCH_CHECK(device < 0 || device == stream.device_index(), "An event of npu:", +device,
                " cannot be recorded on a stream of ", stream.device());
    const auto lock = lock_runtime();
    Recording recorded{Stream::of(stream).record("an event"), stream.device_index()};
    if (!*event) *event = new Recording;
    *static_cast<Recording*>(*event) = std::move(recorded);
  }
  void block(void* event, const c10::Stream& stream) const override {
    if (!event) return;
    const auto lock = lock_runtime();
    Stream::of(stream).wait_for(*recording_of(event).event);
  }
  bool queryEvent(void* event) const override {
    return !event || recording_of(event).event->done();
  }
  void synchronizeEvent(void* event) const override {
    if (event) recording_of(event).event->wait();
  }
  double elapsedTime(void* start, void* end, DeviceIndex) const override {
    TORCH_CHECK(start && end && queryEvent(start) && queryEvent(end),
                "Both events must be recorded and completed before calculating elapsed time");
    const Recording first = recording_of(start), last = recording_of(end);
    TORCH_CHECK(first.device == last.device,
                "Each device has its own clock, so there is no elapsed "
                "time between an event of npu:",
                +first.device, " and one of npu:", +last.device);
    return last.event->milliseconds_since(*first.event);
  }
  void destroyEvent(void* event, DeviceIndex) const noexcept override {
    if (!in_bad_fork()) delete static_cast<Recording*>(event);
  }
};

C10_REGISTER_GUARD_IMPL(PrivateUse1, Guard);

}  // namespace
}  // namespace npu
