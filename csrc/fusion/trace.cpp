#include "fusion/trace.h"

#include "runtime/devices.h"

namespace npu::fusion {
namespace {

int open_traces = 0;
auto& windows = *new std::vector<TracedWindow>;

}  // namespace

size_t start_trace() {
  const auto lock = lock_runtime();
  ++open_traces;
  return windows.size();
}

std::vector<TracedWindow> stop_trace(size_t mark) {
  const auto lock = lock_runtime();
  std::vector<TracedWindow> seen(windows.begin() + mark, windows.end());
  if (--open_traces == 0) windows.clear();
  return seen;
}

bool tracing() {
  return open_traces > 0;
}

void add_to_trace(TracedWindow window) {
  windows.push_back(std::move(window));
}

}  // namespace npu::fusion
