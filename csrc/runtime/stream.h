#pragma once

#include <c10/core/Stream.h>

#include "runtime/devices.h"

namespace npu {

struct Block;

// Work that a stream has accepted but not yet enqueued. Called under the runtime lock.
class PendingWork {
 public:
  virtual ~PendingWork() = default;
  // Enqueues everything. `reason` is a string literal, shown to users.
  virtual void flush(const char* reason) = 0;
  // No tensor can read the block any more, so pending writes to it need not happen.
  virtual void forget(Block& block) noexcept = 0;
};

// Streams live as long as the process, so references to them stay valid.
class Stream {
 public:
  Stream(DeviceIndex device, c10::StreamId id);

  static Stream& of(c10::Stream stream);
  static Stream& current(DeviceIndex device);
  static Stream& from_pool(DeviceIndex device);
  // Those that have been used, on all devices. The caller holds the runtime lock.
  static const std::vector<Stream*>& all();
  static void make_current(c10::Stream stream);

  DeviceIndex device_index() const { return handle_.device_index(); }
  c10::Stream handle() const { return handle_; }
  const driver::DeviceInfo& device_info() const { return info_; }

  // The gate: the only way to the driver's queue. It enqueues pending work first.
  // The caller holds the runtime lock.
  driver::Queue& gate(const char* reason);
  void flush(const char* reason);

  void launch(const driver::Kernel& kernel, driver::Grid grid,
              std::span<const driver::Buffer* const> buffers, std::span<const std::byte> arguments);
  // Follows each kernel or library call that has passed the gate.
  void count_launch();
  std::shared_ptr<driver::Event> record(const char* reason);
  bool idle();
  // Also raises any fault that a kernel has reported.
  void synchronize();

  std::unique_ptr<PendingWork> pending;

 private:
  c10::Stream handle_;
  const driver::DeviceInfo& info_;
  std::unique_ptr<driver::Queue> queue_;
  // Follows all enqueued work, or is null if more may have been enqueued since.
  std::shared_ptr<driver::Event> idle_marker_;
  bool flushing_ = false;
  int64_t launches_ = 0;
  std::shared_ptr<driver::Event> backlog_marker_;
};

void flush_all_streams(const char* reason);
void synchronize_device(DeviceIndex device);

}  // namespace npu
