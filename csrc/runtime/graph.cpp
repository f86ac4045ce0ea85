#include "runtime/graph.h"

#include <ATen/record_function.h>

#include <algorithm>

#include "runtime/capture.h"
#include "runtime/pinned_memory.h"

namespace npu {

Graph::~Graph() {
  // In a forked child the capture is leaked, because releasing it would take the runtime lock.
  in_bad_fork() ? void(new std::shared_ptr(std::move(capture_))) : reset();
}

void Graph::begin_capture(PoolId pool) {
  const auto lock = lock_runtime();
  TORCH_CHECK(!capture_, "This NPUGraph already holds a capture. Call reset() or make a new one");
  Stream& stream = Stream::current(-1);
  TORCH_CHECK(stream.handle().id() != 0,
              "A graph must be captured on a stream other than the default one. "
              "torch.npu.graph selects one");
  flush_all_streams("the start of a graph's capture");
  auto capture = std::make_shared<Capture>(stream.device_index(), pool);
  capture->join(stream);
  capture_ = std::move(capture);
}

void Graph::end_capture() {
  auto lock = lock_runtime();
  TORCH_CHECK(capture_ && !capture_->finished(), "This NPUGraph is not capturing");
  try {
    capture_->finish();
  } catch (const std::exception&) {
    lock.unlock();
    reset();
    throw;
  }
}

std::shared_ptr<Capture> Graph::finished_capture() const {
  const auto lock = lock_runtime();
  TORCH_CHECK(capture_ && capture_->finished(), "This NPUGraph holds no finished capture");
  return capture_;
}

void Graph::replay() {
  RECORD_FUNCTION("NPUGraph::replay", c10::ArrayRef<const c10::IValue>());
  const auto capture = finished_capture();
  Stream& stream = Stream::current(capture->device);
  TORCH_CHECK(!is_capturing(stream), "A graph cannot be replayed while another is being captured");
  // A generator's lock comes before the runtime's.
  std::vector<PhiloxState> states;
  for (const CapturedDraws& draws : capture->draws) {
    states.push_back(draws.sequence->advance(draws.extent, capture->device));
  }

  auto lock = lock_runtime();
  stream.flush("a graph's replay");
  for (const auto& [block, kept] : capture->kept_blocks) {
    TORCH_CHECK(!block->failure, "The graph uses a tensor that was never computed. ",
                *block->failure);
  }
  auto state = states.begin();
  for (CapturedDraws& draws : capture->draws) draws.replayed = *state++;
  if (!std::ranges::count(replayed_on_, &stream)) replayed_on_.push_back(&stream);
  for (const auto& [name, run] : capture->commands) run(stream, name.c_str());
  lock.unlock();
  for (const auto& storage : capture->pinned_storages) {
    hold_pinned_until_done(storage->data_ptr(), stream);
  }
}

void Graph::reset() {
  // Outlives the lock, because of its pinned storages.
  std::shared_ptr<Capture> capture;
  const auto lock = lock_runtime();
  capture = std::move(capture_);
  if (!capture) return;
  try {
    capture->finish();
  } catch (const std::exception&) {
    // Nobody wants the work that failed.
  }
  for (Stream* stream : std::exchange(replayed_on_, {})) {
    for (const auto& [block, kept] : capture->kept_blocks) record_stream(*block, *stream);
  }
}

PoolId Graph::pool() const {
  return finished_capture()->pool.id();
}

std::vector<std::string> Graph::command_names() const {
  const auto capture = finished_capture();
  std::vector<std::string> names;
  for (const Capture::Command& command : capture->commands) names.push_back(command.name);
  return names;
}

bool is_capturing(Stream& stream) {
  const auto lock = lock_runtime();
  return stream.capture;
}

}  // namespace npu
