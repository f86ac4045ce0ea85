#include "runtime/generator.h"

#include <ATen/EmptyTensor.h>

#include <array>
#include <cstring>

namespace npu {
namespace {

// The saved state is the seed, then the offset, as little-endian 64-bit words. This is also how
// torch.cuda saves it, and the offset likewise advances in fours.
class PhiloxGenerator final : public c10::GeneratorImpl {
 public:
  explicit PhiloxGenerator(DeviceIndex device)
      : GeneratorImpl({kNpu, device}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)) {}

  static c10::DeviceType device_type() { return kNpu; }

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  uint64_t get_offset() const override { return state_.offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    state_.offset = offset;
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return state_.seed;
  }

  void set_state(const c10::TensorImpl& saved) override {
    at::detail::check_rng_state(saved);
    TORCH_CHECK(saved.numel() == sizeof state_, "An npu RNG state has ", sizeof state_,
                " bytes, but this one has ", saved.numel());
    std::memcpy(&state_, saved.data(), sizeof state_);
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    at::TensorBase saved = at::detail::empty_cpu({sizeof state_}, at::kByte);
    std::memcpy(saved.mutable_data_ptr(), &state_, sizeof state_);
    return saved.getIntrusivePtr();
  }

  PhiloxState advance() {
    const std::lock_guard lock(mutex_);
    return {state_.seed, std::exchange(state_.offset, state_.offset + 4)};
  }

 private:
  PhiloxGenerator* clone_impl() const override {
    auto* copy = new PhiloxGenerator(device().index());
    copy->state_ = state_;
    return copy;
  }

  PhiloxState state_{c10::default_rng_seed_val, 0};
};

std::array<at::Generator, kMaxDevices>& default_generators() {
  static auto* generators = [] {
    auto* all = new std::array<at::Generator, kMaxDevices>;
    for (DeviceIndex device = 0; device < kMaxDevices; ++device) {
      (*all)[device] = make_generator(device);
      (*all)[device].seed();
    }
    return all;
  }();
  return *generators;
}

}  // namespace

const at::Generator& default_generator(DeviceIndex device) {
  return default_generators().at(device < 0 ? current_device() : device);
}

void seed_default_generators(uint64_t seed) {
  for (at::Generator& generator : default_generators()) {
    const std::lock_guard lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

at::Generator make_generator(DeviceIndex device) {
  return at::make_generator<PhiloxGenerator>(device < 0 ? current_device() : device);
}

PhiloxState next_philox_state(const std::optional<at::Generator>& generator, DeviceIndex device) {
  return at::get_generator_or_default<PhiloxGenerator>(generator, default_generator(device))
      ->advance();
}

}  // namespace npu
