#include "runtime/generator.h"

#include <ATen/EmptyTensor.h>

#include <array>
#include <cstring>

#include "runtime/capture.h"

namespace npu {
namespace {

// The saved state is the seed, then the offset, as little-endian 64-bit words. This is also how
// torch.cuda saves it, and the offset likewise advances in fours.
class PhiloxGenerator final : public c10::GeneratorImpl {
 public:
  PhiloxGenerator(DeviceIndex device, std::shared_ptr<PhiloxSequence> sequence)
      : GeneratorImpl({kNpu, device}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)),
        sequence_(std::move(sequence)) {}
  explicit PhiloxGenerator(DeviceIndex device, uint64_t seed = c10::default_rng_seed_val)
      : PhiloxGenerator(device, std::make_shared<PhiloxSequence>(PhiloxState{seed, 0})) {}

  static c10::DeviceType device_type() { return kNpu; }

  void set_current_seed(uint64_t seed) override { assign({seed, 0}); }
  uint64_t current_seed() const override { return sequence_->real_state().seed; }
  uint64_t get_offset() const override { return visible_state().offset; }

  void set_offset(uint64_t offset) override {
    TORCH_CHECK(offset % 4 == 0, "offset must be a multiple of 4");
    assign({visible_state().seed, offset});
  }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom(true));
    return current_seed();
  }

  void set_state(const c10::TensorImpl& saved) override {
    at::detail::check_rng_state(saved);
    TORCH_CHECK(saved.numel() == sizeof(PhiloxState), "An npu RNG state has ", sizeof(PhiloxState),
                " bytes, but this one has ", saved.numel());
    PhiloxState state;
    std::memcpy(&state, saved.data(), sizeof state);
    assign(state);
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    at::TensorBase saved = at::detail::empty_cpu({sizeof(PhiloxState)}, at::kByte);
    const PhiloxState state = visible_state();
    std::memcpy(saved.mutable_data_ptr(), &state, sizeof state);
    return saved.getIntrusivePtr();
  }

  c10::intrusive_ptr<GeneratorImpl> graphsafe_get_state() const override {
    return c10::make_intrusive<PhiloxGenerator>(index(), sequence_);
  }

  void graphsafe_set_state(const c10::intrusive_ptr<GeneratorImpl>& other) override {
    TORCH_CHECK(other->device().type() == kNpu,
                "An npu generator cannot take the state of a generator on ", other->device());
    sequence_ = static_cast<const PhiloxGenerator&>(*other).sequence_;
  }

  std::shared_ptr<PhiloxSequence> sequence() {
    const std::lock_guard lock(mutex_);
    return sequence_;
  }

 private:
  DeviceIndex index() const { return device().index(); }
  PhiloxState visible_state() const { return sequence_->state(index()); }
  void assign(PhiloxState state) { sequence_->assign(state, index()); }

  PhiloxGenerator* clone_impl() const override {
    return new PhiloxGenerator(index(), std::make_shared<PhiloxSequence>(sequence_->real_state()));
  }

  std::shared_ptr<PhiloxSequence> sequence_;
};

std::array<at::Generator, kMaxDevices>& default_generators() {
  static auto* generators = [] {
    auto* all = new std::array<at::Generator, kMaxDevices>;
    for (DeviceIndex device = 0; device < kMaxDevices; ++device) {
      (*all)[device] =
          at::make_generator<PhiloxGenerator>(device, c10::detail::getNonDeterministicRandom(true));
    }
    return all;
  }();
  return *generators;
}

}  // namespace

PhiloxState PhiloxSequence::real_state() {
  const std::lock_guard lock(mutex_);
  return state_;
}

PhiloxState PhiloxSequence::advance(uint64_t count, DeviceIndex device) {
  const std::lock_guard lock(mutex_);
  CapturedDraws* draws = captured(device);
  PhiloxState& state = draws ? draws->stand_in : state_;
  const PhiloxState before{state.seed, std::exchange(state.offset, state.offset + count)};
  if (draws) {
    const auto runtime = lock_runtime();
    draws->extent = std::max(draws->extent, state.offset - draws->first_stand_in.offset);
  }
  return before;
}

// Within a capture, activation checkpointing goes back to states that it saved there.
void PhiloxSequence::assign(PhiloxState state, DeviceIndex device) {
  const std::lock_guard lock(mutex_);
  CapturedDraws* draws = captured(device);
  TORCH_CHECK(!draws || (state.seed == draws->first_stand_in.seed &&
                         state.offset - draws->first_stand_in.offset <= draws->extent),
              "While a graph is being captured, an npu generator cannot be seeded, and can "
              "return only to a state saved during that capture");
  (draws ? draws->stand_in : state_) = state;
}

CapturedDraws* PhiloxSequence::captured(DeviceIndex device) {
  Capture* capture = Capture::of_current_stream(device);
  if (!capture) return nullptr;
  const auto lock = lock_runtime();
  return &capture->draws_of(shared_from_this());
}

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
      ->sequence()
      ->advance(4, device);
}

}  // namespace npu
