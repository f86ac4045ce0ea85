// What the files of the CUDA driver share.
#pragma once

#include <bit>
#include <stdexcept>

#include "driver/libraries.h"
#include "nvidia/cuda_api.h"

namespace npu::driver::cuda {

// What discovery found.
struct Toolkit {
  std::string versions;
  bool has_cublaslt = false;
  bool has_cudnn = false;
};

// Compiles to machine code, because a driver cannot read the PTX of an NVRTC newer than itself.
class Compiler {
 public:
  // `capability` is 90 for compute capability 9.0. Throws if NVRTC cannot compile for it.
  explicit Compiler(int capability);
  std::string compile(const std::string& source) const;
  // Everything but the source that decides the machine code.
  std::string signature() const;

 private:
  std::vector<std::string> options_;
};

struct CudaKernel final : Kernel {
  CudaKernel(cu::Context context, std::string cubin);
  ~CudaKernel() override;
  std::string binary() const override { return cubin; }

  cu::Context context;
  // A driver that loads lazily may still read it after the module has been made.
  std::string cubin;
  cu::Module module = nullptr;
  cu::Function function = nullptr;
  int max_group_size = 0;
};

Devices open(const Options& options);
std::unique_ptr<Device> make_device(cu::Device id, const Toolkit& toolkit);
std::unique_ptr<Buffer> make_buffer(cu::Context context, size_t bytes);
std::unique_ptr<Buffer> make_pinned_buffer(cu::Context context, size_t bytes);
std::unique_ptr<Queue> make_queue(cu::Context context, size_t max_groups);
cu::Stream stream_of(const Queue& queue);
std::unique_ptr<MatmulLibrary> make_cublaslt(cu::Context context);
std::unique_ptr<NetworkLibrary> make_cudnn(cu::Context context);

// As 1201 for NVRTC 12.1.
int nvrtc_version();
std::string describe(cu::Status status);

inline void check(cu::Status status, const char* call) {
  if (status != cu::SUCCESS) {
    throw std::runtime_error(std::string("npu: ") + call + " failed: " + describe(status));
  }
}

// Calls a function whose first argument is its result.
template <class Value, class... Parameters, class... Args>
Value query(const char* call, cu::Status (*function)(Value*, Parameters...), Args... args) {
  Value value{};
  check(function(&value, args...), call);
  return value;
}

// CUDA acts on the calling thread's context, and calls come from any thread. A thread that had
// another context gets it back, since other libraries take theirs for granted. This cannot throw,
// so that destructors can use it: if it fails, so does the call that follows.
class CurrentContext {
 public:
  explicit CurrentContext(cu::Context context) noexcept {
    cu::CtxGetCurrent(&displaced_);
    if (displaced_ == context) {
      displaced_ = nullptr;
    } else {
      cu::CtxSetCurrent(context);
    }
  }
  CurrentContext(const CurrentContext&) = delete;
  ~CurrentContext() {
    if (displaced_) cu::CtxSetCurrent(displaced_);
  }

 private:
  cu::Context displaced_ = nullptr;
};

// The largest power of two that divides `bits`, up to `limit`.
inline uint32_t alignment_of(uint64_t bits, uint32_t limit) {
  return uint32_t{1} << std::countr_zero(bits | limit);
}

}  // namespace npu::driver::cuda
