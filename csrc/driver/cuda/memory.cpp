#include "driver/cuda/cuda.h"

namespace npu::driver::cuda {
namespace {

// All GPUs and the host share one address space, so addresses are unique as they are.
class CudaBuffer final : public Buffer {
 public:
  CudaBuffer(cu::Context context, void* start, bool pinned)
      : context_(context), start_(start), pinned_(pinned) {}
  ~CudaBuffer() override {
    const CurrentContext current(context_);
    // Freeing is not promised to wait for the work that uses the memory.
    cu::CtxSynchronize();
    pinned_ ? cu::MemFreeHost(start_) : cu::MemFree_v2(reinterpret_cast<cu::Address>(start_));
  }
  std::byte* address() const override { return static_cast<std::byte*>(start_); }

 private:
  cu::Context context_;
  void* start_;
  bool pinned_;
};

}  // namespace

std::unique_ptr<Buffer> make_buffer(cu::Context context, size_t bytes) {
  const CurrentContext current(context);
  cu::Address start = 0;
  const cu::Status status = cu::MemAlloc_v2(&start, bytes);
  if (status == cu::ERROR_OUT_OF_MEMORY) return nullptr;
  check(status, "cuMemAlloc");
  return std::make_unique<CudaBuffer>(context, reinterpret_cast<void*>(start), false);
}

std::unique_ptr<Buffer> make_pinned_buffer(cu::Context context, size_t bytes) {
  const CurrentContext current(context);
  void* start = nullptr;
  // Portable memory is pinned for every GPU.
  const cu::Status status = cu::MemHostAlloc(&start, bytes, cu::MEMHOSTALLOC_PORTABLE);
  if (status == cu::ERROR_OUT_OF_MEMORY) return nullptr;
  check(status, "cuMemHostAlloc");
  return std::make_unique<CudaBuffer>(context, start, true);
}

}  // namespace npu::driver::cuda
