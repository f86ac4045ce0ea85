// A record of launched windows, kept while a user is looking. Guarded by the runtime lock.
#pragma once

#include <string>
#include <vector>

namespace npu::fusion {

struct TracedWindow {
  std::vector<std::string> operators;
  int64_t elements;
  std::string ended_by;
  // Why the operators ran one by one. Empty if they were fused.
  std::string unfused_because;
  std::string source;
};

struct Trace {
  int watchers = 0;
  std::vector<TracedWindow> windows;
};

inline Trace& trace = *new Trace;

}  // namespace npu::fusion
