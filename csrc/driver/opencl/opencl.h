// What the files of the OpenCL driver share.
#pragma once

#include <signal.h>

#include <array>
#include <stdexcept>

#include "driver/driver.h"
#include "opencl/cl_api.h"

namespace npu::driver::opencl {

struct DeviceContext {
  cl::Device id;
  bool on_cpu;
  cl::Context handle = nullptr;
  // For allocations, which must not wait behind kernels. A GPU's queues are too costly to make one
  // for each.
  cl::Queue memory_queue = nullptr;
};

Devices open(const Options& options);
const std::string& pocl_scratch_folder();
// Throws, with the cause, if the device cannot run our kernels.
std::unique_ptr<Device> make_device(cl::Device id);
std::unique_ptr<Queue> make_queue(const DeviceContext& context);
std::unique_ptr<Buffer> make_buffer(const DeviceContext& context, size_t bytes);
std::unique_ptr<Buffer> make_pinned_buffer(const DeviceContext& context, size_t bytes);
// Lets go of the kernels that any queue is holding back.
void start_batches() noexcept;

inline void check(cl::Int status, const char* call) {
  if (status != cl::SUCCESS) {
    throw std::runtime_error(std::string("npu: ") + call + " failed: " + cl::error_name(status));
  }
}

// Calls an OpenCL constructor, whose last argument is its status.
template <class Function, class... Args>
auto create(const char* call, Function function, Args... args) {
  cl::Int status = cl::SUCCESS;
  auto handle = function(args..., &status);
  check(status, call);
  return handle;
}

template <class Value, class Function, class... Args>
Value query(Function function, Args... args) {
  if constexpr (std::is_same_v<Value, std::string>) {
    size_t size = 0;
    check(function(args..., 0, nullptr, &size), "an OpenCL query");
    std::string text(size, '\0');
    check(function(args..., size, text.data(), nullptr), "an OpenCL query");
    return text.c_str();
  } else {
    Value value{};
    check(function(args..., sizeof value, &value, nullptr), "an OpenCL query");
    return value;
  }
}

// OpenCL leaves it undefined to release an object while a command waits for a user event.
template <auto& Release>
struct Releaser {
  void operator()(auto* handle) const {
    start_batches();
    Release(handle);
  }
};

template <class Handle, auto& Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

struct ClBuffer : Buffer {
  Owned<cl::Memory, cl::ReleaseMemObject> memory;
};

struct ClKernel final : Kernel {
  Owned<cl::Program, cl::ReleaseProgram> program;
  Owned<cl::Kernel, cl::ReleaseKernel> kernel;
  std::string binary() const override;
};

// Ctrl-C reaches a whole process group, and PoCL aborts if that ends the linker which it has
// started. Threads and processes that start while this exists inherit its deafness.
class InterruptShield {
 public:
  InterruptShield() {
    sigset_t interrupt;
    sigemptyset(&interrupt);
    sigaddset(&interrupt, SIGINT);
    pthread_sigmask(SIG_BLOCK, &interrupt, &saved_);
  }
  InterruptShield(const InterruptShield&) = delete;
  ~InterruptShield() { pthread_sigmask(SIG_SETMASK, &saved_, nullptr); }

 private:
  sigset_t saved_;
};

// PoCL and LLVM install signal handlers when they start. This puts the user's back.
class SignalHandlerGuard {
 public:
  SignalHandlerGuard() {
    for (int signal = 1; signal < kSignals; ++signal) sigaction(signal, nullptr, &saved_[signal]);
  }
  ~SignalHandlerGuard() {
    for (int signal = 1; signal < kSignals; ++signal) {
      struct sigaction now{};
      sigaction(signal, nullptr, &now);
      if (now.sa_handler != saved_[signal].sa_handler) sigaction(signal, &saved_[signal], nullptr);
    }
  }

 private:
  static constexpr int kSignals = 32;
  std::array<struct sigaction, kSignals> saved_{};
};

}  // namespace npu::driver::opencl
