// A record of launched windows, kept while a user is looking.
#pragma once

#include <string>
#include <tuple>
#include <vector>

namespace npu::fusion {

// The operators, the number of elements, what ended the window, why it ran unfused (empty if it
// did not) and its source.
using TracedWindow =
    std::tuple<std::vector<std::string>, int64_t, std::string, std::string, std::string>;

// Traces may nest. Returns the mark to give to stop_trace.
size_t start_trace();
std::vector<TracedWindow> stop_trace(size_t mark);

// The caller of these two holds the runtime lock.
bool tracing();
void add_to_trace(TracedWindow window);

}  // namespace npu::fusion
