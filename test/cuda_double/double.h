// A stand-in for libcuda, cuBLASLt and cuDNN, written against NVIDIA's own headers. It enforces
// their documented rules and logs its calls. It runs no kernel, so nothing here is a GPU result.
#pragma once

#include <cuda.h>
#include <library_types.h>

#include <cstdint>
#include <sstream>
#include <string>

// Ends the process, so that no caller can overlook a broken rule.
void require(bool rule, const char* text);
#define REQUIRE(rule) require(rule, #rule)

int setting(const char* variable, int otherwise);
// The status that a test has asked the next call of this name to return, or 0. A status for
// "every call" stands for a sticky error.
int injected_status(const char* call);
#define FAIL_IF_ASKED(call) \
  if (const int status = injected_status(call)) return CUresult(status)
int current_device();
// The stream must belong to the current context. Returns its number.
int enqueue_on(CUstream stream);
// Whether the current context has been synchronized since it was last given work.
bool idle();
// The memory behind a range of the current device's addresses.
char* memory_at(const void* address, size_t bytes);

// Elements of any floating-point type, in device memory.
struct Elements {
  size_t size() const { return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2; }
  double get(int64_t index) const;
  void set(int64_t index, double value) const;

  const void* start;
  cudaDataType type;
};

// One JSON object of the log.
class Entry {
 public:
  explicit Entry(const char* call) { text_ << "{\"call\": \"" << call << '"'; }
  ~Entry();
  Entry& operator()(const char* name, const auto& value) {
    text_ << ", \"" << name << "\": " << value;
    return *this;
  }

 private:
  std::ostringstream text_;
};
