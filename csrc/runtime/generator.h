#pragma once

#include <ATen/core/Generator.h>

#include "runtime/devices.h"

namespace npu {

// One random operator draws from Philox4x32-10 with key `seed` and counter (offset, element).
// Both must reach its kernel as arguments, where a graph's replay finds and advances them.
struct PhiloxState {
  uint64_t seed;
  uint64_t offset;
};

struct CapturedDraws;

// A generator's state. Generators share one after graphsafe_set_state, and a graph keeps those that
// it drew from. While `device` is capturing, callers see a stand-in, and the real state is left
// alone.
class PhiloxSequence : public std::enable_shared_from_this<PhiloxSequence> {
 public:
  explicit PhiloxSequence(PhiloxState state) : state_(state) {}

  PhiloxState real_state();
  PhiloxState state(DeviceIndex device) { return advance(0, device); }
  // Returns the state, and moves its offset on by `count`.
  PhiloxState advance(uint64_t count, DeviceIndex device);
  void assign(PhiloxState state, DeviceIndex device);

 private:
  CapturedDraws* captured(DeviceIndex device);

  // Comes before the runtime's lock.
  std::mutex mutex_;
  PhiloxState state_;
};

// Opens no driver, so that torch.manual_seed stays cheap.
const at::Generator& default_generator(DeviceIndex device);
void seed_default_generators(uint64_t seed);
at::Generator make_generator(DeviceIndex device);
PhiloxState next_philox_state(const std::optional<at::Generator>& generator, DeviceIndex device);

}  // namespace npu
