#include "double.h"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <utility>

namespace {

std::mutex mutex;
auto& entries = *new std::string;
// A status, and how many more calls return it.
auto& injected = *new std::map<std::string, std::pair<int, int>>;

auto visit(const Elements& elements, int64_t index, auto action) {
  const size_t size = elements.size();
  char* at = memory_at(static_cast<const char*>(elements.start) + index * size, size);
  if (elements.type == CUDA_R_16F) return action(*reinterpret_cast<__half*>(at));
  if (elements.type == CUDA_R_16BF) return action(*reinterpret_cast<__nv_bfloat16*>(at));
  if (elements.type == CUDA_R_32F) return action(*reinterpret_cast<float*>(at));
  return action(*reinterpret_cast<double*>(at));
}

}  // namespace

void require(bool rule, const char* text) {
  if (rule) return;
  fprintf(stderr, "The CUDA double was misused. It requires: %s\n", text);
  abort();
}

int setting(const char* variable, int otherwise) {
  return getenv(variable) ? atoi(getenv(variable)) : otherwise;
}

int injected_status(const char* call) {
  const std::lock_guard lock(mutex);
  auto& [status, times] = injected[injected.contains("every call") ? "every call" : call];
  return times > 0 ? (--times, status) : 0;
}

double Elements::get(int64_t index) const {
  return visit(*this, index, [](auto& element) -> double { return static_cast<double>(element); });
}

void Elements::set(int64_t index, double value) const {
  visit(*this, index, [&](auto& element) { element = value; });
}

Entry::~Entry() {
  const std::lock_guard lock(mutex);
  entries += text_.str() + "}\n";
}

extern "C" const char* double_take_log() {
  static std::string taken;
  const std::lock_guard lock(mutex);
  return (taken = std::exchange(entries, "")).c_str();
}

extern "C" void double_fail_next(const char* call, int status, int times) {
  const std::lock_guard lock(mutex);
  injected[call] = {status, times};
}
