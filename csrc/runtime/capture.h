// The work that streams record, in place of running it, between the start and end of a graph's
// capture. It is one list in the order of the host's calls, which every dependency between the
// streams follows. The caller holds the runtime lock.
#pragma once

#include <c10/core/Storage.h>

#include <list>
#include <set>
#include <unordered_map>

#include "runtime/generator.h"
#include "runtime/memory.h"

namespace npu {

// How a capture uses one generator. The seed and offset of a random operator are kernel arguments.
// A capture hands out random 64-bit stand-ins for them, which each replay replaces.
struct CapturedDraws {
  std::shared_ptr<PhiloxSequence> sequence;
  PhiloxState first_stand_in;
  // What the generator seems to hold during the capture.
  PhiloxState stand_in;
  // How far past the first offset the draws have reached.
  uint64_t extent = 0;
  PhiloxState replayed{};
};

class Capture : public std::enable_shared_from_this<Capture> {
 public:
  struct Command {
    std::string name;
    std::function<void(Stream& stream, const char* name)> run;
  };

  // The capture that the calling thread's work on this device goes to, if any. Takes the lock.
  static Capture* of_current_stream(DeviceIndex device);

  // Whether some graph can use the block, whatever has become of its tensors.
  static bool any_keeps(const Block& block);

  Capture(DeviceIndex device, PoolId pool) : device(device), pool(pool) {}
  ~Capture();

  // The stream must have no pending work.
  void join(Stream& stream);
  // Launches the streams' pending work into the capture, and lets them go even if that fails.
  void finish();
  bool finished() const { return streams_.empty(); }

  void add_launch(const driver::Kernel& kernel, driver::Grid grid,
                  std::span<const driver::Buffer* const> buffers,
                  std::span<const std::byte> arguments, std::string name);
  std::shared_ptr<driver::Event> record();
  // Keeps the block's memory for the replays, even if its tensor is freed.
  void keep(Block* block);
  CapturedDraws& draws_of(std::shared_ptr<PhiloxSequence> sequence);

  const DeviceIndex device;
  const PrivatePool pool;
  std::vector<Command> commands;
  std::list<CapturedDraws> draws;
  std::unordered_map<Block*, BlockRef> kept_blocks;
  std::set<std::shared_ptr<const driver::Kernel>> kept_kernels;
  // Copying or dropping a storage can take the GIL, so neither may happen under the runtime lock.
  std::vector<std::shared_ptr<c10::Storage>> pinned_storages;
  // A replay reports faults to the stream that runs it, in place of these.
  std::set<const driver::Buffer*> fault_reports;

 private:
  std::vector<Stream*> streams_;
};

// A point in a capture. A stream that waits for it joins the capture, and the host cannot.
class CapturedEvent final : public driver::Event {
 public:
  explicit CapturedEvent(std::weak_ptr<Capture> capture) : capture_(std::move(capture)) {}
  bool done() const override { refuse(); }
  void wait() const override { refuse(); }
  double milliseconds_since(const Event&) const override { refuse(); }
  void pull_in(Stream& stream) const;

 private:
  [[noreturn]] static void refuse();

  std::weak_ptr<Capture> capture_;
};

}  // namespace npu
