#include "driver/cuda/cuda.h"

namespace npu::driver::cuda {
namespace {

cu::Address address_of(const Buffer& buffer, size_t offset = 0) {
  return reinterpret_cast<cu::Address>(buffer.address()) + offset;
}

void check_limit(size_t count, size_t limit, const char* what) {
  if (count <= limit) return;
  throw std::runtime_error("npu: a launch of " + std::to_string(count) + " " + what +
                           " exceeds this GPU's limit of " + std::to_string(limit));
}

struct CudaEvent final : Event {
  // The context is current.
  explicit CudaEvent(cu::Context context)
      : context(context), handle(query("cuEventCreate", cu::EventCreate, cu::EVENT_DEFAULT)) {}
  // CUDA keeps an event that is still pending until it completes.
  ~CudaEvent() override {
    const CurrentContext current(context);
    cu::EventDestroy_v2(handle);
  }

  bool done() const override {
    const CurrentContext current(context);
    const cu::Status status = cu::EventQuery(handle);
    if (status == cu::ERROR_NOT_READY) return false;
    check(status, "queued work");
    return true;
  }

  void wait() const override {
    const CurrentContext current(context);
    check(cu::EventSynchronize(handle), "queued work");
  }

  double milliseconds_since(const Event& earlier) const override {
    const CurrentContext current(context);
    return query("cuEventElapsedTime", cu::EventElapsedTime_v2,
                 static_cast<const CudaEvent&>(earlier).handle, handle);
  }

  cu::Context context;
  cu::Event handle;
};

class CudaQueue final : public Queue {
 public:
  CudaQueue(cu::Context context, size_t max_groups) : context_(context), max_groups_(max_groups) {
    const CurrentContext current(context_);
    stream_ = query("cuStreamCreate", cu::StreamCreate, cu::STREAM_NON_BLOCKING);
  }
  ~CudaQueue() override {
    const CurrentContext current(context_);
    cu::StreamDestroy_v2(stream_);
  }
  cu::Stream stream() const { return stream_; }

  void write(const Buffer& to, size_t offset, const void* from, size_t bytes) override {
    const CurrentContext current(context_);
    check(cu::MemcpyHtoDAsync_v2(address_of(to, offset), from, bytes, stream_),
          "cuMemcpyHtoDAsync");
  }

  void read(void* to, const Buffer& from, size_t offset, size_t bytes) override {
    const CurrentContext current(context_);
    check(cu::MemcpyDtoHAsync_v2(to, address_of(from, offset), bytes, stream_),
          "cuMemcpyDtoHAsync");
  }

  void launch(const Kernel& any_kernel, Grid grid, std::span<const Buffer* const> buffers,
              std::span<const std::byte> arguments) override {
    // CUDA takes an empty grid for an error.
    if (grid.groups == 0) return;
    const auto& kernel = static_cast<const CudaKernel&>(any_kernel);
    check_limit(grid.groups, max_groups_, "work groups");
    check_limit(grid.group_size, kernel.max_group_size, "work items to a group");
    addresses_.clear();
    parameters_.clear();
    for (const Buffer* buffer : buffers) addresses_.push_back(address_of(*buffer));
    for (cu::Address& address : addresses_) parameters_.push_back(&address);
    parameters_.push_back(const_cast<std::byte*>(arguments.data()));
    const CurrentContext current(context_);
    check(cu::LaunchKernel(kernel.function, grid.groups, 1, 1, grid.group_size, 1, 1, 0, stream_,
                           parameters_.data(), nullptr),
          "cuLaunchKernel");
  }

  std::shared_ptr<Event> record() override {
    const CurrentContext current(context_);
    auto event = std::make_shared<CudaEvent>(context_);
    check(cu::EventRecord(event->handle, stream_), "cuEventRecord");
    return event;
  }

  void wait_for(const Event& event) override {
    const CurrentContext current(context_);
    check(cu::StreamWaitEvent(stream_, static_cast<const CudaEvent&>(event).handle, 0),
          "cuStreamWaitEvent");
  }

 private:
  cu::Context context_;
  size_t max_groups_;
  cu::Stream stream_;
  // A launch copies its parameters, so these are reused and a launch allocates nothing.
  std::vector<cu::Address> addresses_;
  std::vector<void*> parameters_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(cu::Context context, size_t max_groups) {
  return std::make_unique<CudaQueue>(context, max_groups);
}

cu::Stream stream_of(const Queue& queue) {
  return static_cast<const CudaQueue&>(queue).stream();
}

}  // namespace npu::driver::cuda
