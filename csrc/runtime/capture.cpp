#include "runtime/capture.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <cstring>
#include <unordered_set>

#include "runtime/faults.h"

namespace npu {
namespace {

// Spares ordinary work the search for a capture.
std::atomic<int> capturing_streams = 0;
auto& all_kept_blocks = *new std::unordered_multiset<const Block*>;

// One argument word that holds a stand-in.
struct Patch {
  size_t word;
  const uint64_t* base;
  uint64_t increment;
};

std::vector<Patch> find_stand_ins(std::span<const uint64_t> words,
                                  const std::list<CapturedDraws>& all) {
  std::vector<Patch> patches;
  for (const CapturedDraws& draws : all) {
    for (size_t i = 0; i < words.size(); ++i) {
      const uint64_t step = words[i] - draws.first_stand_in.offset;
      if (words[i] == draws.first_stand_in.seed) patches.push_back({i, &draws.replayed.seed, 0});
      if (step < draws.extent) patches.push_back({i, &draws.replayed.offset, step});
    }
  }
  return patches;
}

// Its top bits match no size, address or small negative number, and leave room to count up.
uint64_t new_stand_in() {
  return c10::detail::getNonDeterministicRandom(false) >> 8 << 2 | uint64_t{0b1001} << 60;
}

}  // namespace

Capture* Capture::of_current_stream(DeviceIndex device) {
  if (capturing_streams.load(std::memory_order_relaxed) == 0 || in_bad_fork()) return nullptr;
  const auto lock = lock_runtime();
  return device < device_count() ? Stream::current(device).capture : nullptr;
}

bool Capture::any_keeps(const Block& block) {
  return all_kept_blocks.contains(&block);
}

Capture::~Capture() {
  if (in_bad_fork()) return;
  const auto lock = lock_runtime();
  for (const auto& [block, kept] : kept_blocks) all_kept_blocks.erase(all_kept_blocks.find(block));
}

void Capture::join(Stream& stream) {
  if (stream.capture == this) return;
  TORCH_CHECK(!stream.capture, "This npu stream is already capturing another graph");
  TORCH_CHECK(stream.device_index() == device, "A graph of npu:", +device,
              " cannot capture work on npu:", +stream.device_index());
  streams_.push_back(&stream);
  stream.capture = this;
  ++capturing_streams;
}

void Capture::finish() {
  const auto leave = c10::make_scope_exit([this] {
    for (Stream* stream : std::exchange(streams_, {})) {
      stream->capture = nullptr;
      --capturing_streams;
    }
  });
  // Work that stayed pending after a failure would later run as if it had not been captured.
  std::exception_ptr failure;
  for (Stream* stream : streams_) {
    for (bool flushed = false; !flushed;) {
      try {
        stream->flush("the end of a graph's capture");
        flushed = true;
      } catch (const std::exception&) {
        if (!failure) failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void Capture::add_launch(const driver::Kernel& kernel, driver::Grid grid,
                         std::span<const driver::Buffer* const> given_buffers,
                         std::span<const std::byte> arguments, std::string name) {
  std::vector<uint64_t> words(arguments.size() / sizeof(uint64_t));
  std::memcpy(words.data(), arguments.data(), words.size() * sizeof(uint64_t));
  std::vector<const driver::Buffer*> buffers(given_buffers.begin(), given_buffers.end());
  std::vector<size_t> reports;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (fault_reports.contains(buffers[i])) reports.push_back(i);
  }
  auto run = [&kernel, grid, buffers, words, reports, patches = find_stand_ins(words, draws)](
                 Stream& stream, const char* name) mutable {
    for (const Patch& patch : patches) words[patch.word] = *patch.base + patch.increment;
    for (size_t i : reports) buffers[i] = &arm_fault_report(stream)->buffer();
    stream.launch(kernel, grid, buffers, std::as_bytes(std::span(words)), name);
  };
  commands.push_back({std::move(name), std::move(run)});
}

std::shared_ptr<driver::Event> Capture::record() {
  return std::make_shared<CapturedEvent>(weak_from_this());
}

void Capture::keep(Block* block) {
  // The pool keeps its own memory, which the capture should be free to reuse.
  if (block->segment->pool != pool.id() && kept_blocks.try_emplace(block, block).second)
    all_kept_blocks.insert(block);
}

CapturedDraws& Capture::draws_of(std::shared_ptr<PhiloxSequence> sequence) {
  const auto found = std::ranges::find(draws, sequence, &CapturedDraws::sequence);
  if (found != draws.end()) return *found;
  const PhiloxState stand_in{new_stand_in(), new_stand_in()};
  return draws.emplace_back(CapturedDraws{std::move(sequence), stand_in, stand_in});
}

void CapturedEvent::pull_in(Stream& stream) const {
  const auto capture = capture_.lock();
  TORCH_CHECK(capture && !capture->finished(),
              "This event was recorded in a graph's capture, and means nothing outside it");
  capture->join(stream);
}

void CapturedEvent::refuse() {
  TORCH_CHECK(false,
              "The host cannot wait for, query or time an event that was recorded while a graph "
              "was being captured");
}

}  // namespace npu
