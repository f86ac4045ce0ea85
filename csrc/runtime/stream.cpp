#include "runtime/stream.h"

#include <c10/util/ScopeExit.h>

#include <array>

#include "runtime/faults.h"
#include "runtime/settings.h"

namespace npu {
namespace {

// Stream 0 is the default. The others are handed out in turn, as torch.cuda does.
constexpr c10::StreamId kPoolSize = 32;
// A loop that never reads a result would otherwise grow the driver's queue without bound.
constexpr int64_t kLaunchesPerBacklogCheck = 2048;

std::array<std::array<std::atomic<Stream*>, kPoolSize + 1>, kMaxDevices> streams;
std::vector<Stream*>& used_streams = *new std::vector<Stream*>;
thread_local std::array<c10::StreamId, kMaxDevices> current_ids{};

Stream& stream_at(DeviceIndex device, c10::StreamId id) {
  TORCH_CHECK(id >= 0 && id <= kPoolSize, "Invalid npu stream id ", id);
  std::atomic<Stream*>& slot = streams[device][id];
  if (!slot) {
    const auto lock = lock_runtime();
    if (!slot) slot = used_streams.emplace_back(new Stream(device, id));
  }
  return *slot;
}

}  // namespace

Stream::Stream(DeviceIndex device, c10::StreamId id)
    : handle_(c10::Stream::UNSAFE, c10::Device(kNpu, device), id),
      info_(device_at(device).info()),
      queue_(device_at(device).create_queue()),
      idle_marker_(queue_->record()) {
  idle_marker_->wait();
}

Stream& Stream::of(c10::Stream stream) {
  TORCH_CHECK(stream.device_type() == kNpu, "Expected an npu stream, but got ", stream);
  return stream_at(resolve_device(stream.device_index()), stream.id());
}

Stream& Stream::current(DeviceIndex device) {
  device = resolve_device(device);
  return stream_at(device, current_ids[device]);
}

Stream& Stream::from_pool(DeviceIndex device) {
  static std::atomic<uint32_t> next = 0;
  return stream_at(resolve_device(device), 1 + next++ % kPoolSize);
}

const std::vector<Stream*>& Stream::all() {
  return used_streams;
}

void Stream::make_current(c10::Stream stream) {
  current_ids[of(stream).device_index()] = stream.id();
}

void Stream::flush(const char* reason) {
  // Pending work launches through the gate too.
  if (!pending || flushing_) return;
  flushing_ = true;
  const auto done = c10::make_scope_exit([this] { flushing_ = false; });
  pending->flush(reason);
}

driver::Queue& Stream::gate(const char* reason) {
  flush(reason);
  idle_marker_.reset();
  return *queue_;
}

void Stream::launch(const driver::Kernel& kernel, driver::Grid grid,
                    std::span<const driver::Buffer* const> buffers,
                    std::span<const std::byte> arguments) {
  gate("an operator that does not fuse").launch(kernel, grid, buffers, arguments);
  count_launch();
}

void Stream::count_launch() {
  ++counters.launches;
  if (settings.debug_sync) queue_->record()->wait();
  if (++launches_ % kLaunchesPerBacklogCheck == 0) {
    if (backlog_marker_) backlog_marker_->wait();
    backlog_marker_ = queue_->record();
  }
}

std::shared_ptr<driver::Event> Stream::record(const char* reason) {
  const auto lock = lock_runtime();
  flush(reason);
  return idle_marker_ = queue_->record();
}

bool Stream::idle() {
  const auto lock = lock_runtime();
  flush("a stream query");
  if (!idle_marker_) record("a stream query");
  return idle_marker_->done();
}

void Stream::synchronize() {
  wait_and_raise_faults(*this);
}

void flush_all_streams(const char* reason) {
  const auto lock = lock_runtime();
  for (Stream* stream : Stream::all()) stream->flush(reason);
}

void synchronize_device(DeviceIndex device) {
  device = resolve_device(device);
  for (Stream* stream : streams[device]) {
    if (stream) stream->synchronize();
  }
}

}  // namespace npu
