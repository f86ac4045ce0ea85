#include <utility>

#include "driver/opencl/opencl.h"

namespace npu::driver::opencl {
namespace {

constexpr int kMaxBatch = 16;

cl::Memory memory_of(const Buffer& buffer) {
  return static_cast<const ClBuffer&>(buffer).memory.get();
}

struct ClEvent final : Event {
  ClEvent(cl::Context context, cl::Event handle) : context(context), handle(handle) {}
  ~ClEvent() override { cl::ReleaseEvent(handle); }

  bool done() const override {
    const auto status =
        query<cl::Int>(cl::GetEventInfo, handle, cl::EVENT_COMMAND_EXECUTION_STATUS);
    if (status < 0) check(status, "queued work");
    return status == cl::COMPLETE;
  }

  void wait() const override { check(cl::WaitForEvents(1, &handle), "clWaitForEvents"); }

  double milliseconds_since(const Event& earlier) const override {
    return (nanoseconds() - static_cast<const ClEvent&>(earlier).nanoseconds()) * 1e-6;
  }

  int64_t nanoseconds() const {
    return query<int64_t>(cl::GetEventProfilingInfo, handle, cl::PROFILING_COMMAND_END);
  }

  cl::Context context;
  cl::Event handle;
};

class ClQueue;
auto& all_queues = *new std::vector<ClQueue*>;

class ClQueue final : public Queue {
 public:
  explicit ClQueue(const DeviceContext& context)
      : context_(context.handle),
        on_cpu_(context.on_cpu),
        queue_(create("clCreateCommandQueue", cl::CreateCommandQueue, context_, context.id,
                      cl::QUEUE_PROFILING_ENABLE)) {
    all_queues.push_back(this);
  }
  ~ClQueue() override {
    start_batches();
    std::erase(all_queues, this);
    cl::ReleaseCommandQueue(queue_);
  }

  void write(const Buffer& to, size_t offset, const void* from, size_t bytes) override {
    submit(cl::EnqueueWriteBuffer(queue_, memory_of(to), false, offset, bytes, from, 0, nullptr,
                                  nullptr),
           "clEnqueueWriteBuffer");
  }

  void read(void* to, const Buffer& from, size_t offset, size_t bytes) override {
    submit(cl::EnqueueReadBuffer(queue_, memory_of(from), false, offset, bytes, to, 0, nullptr,
                                 nullptr),
           "clEnqueueReadBuffer");
  }

  void launch(const Kernel& kernel, Grid grid, std::span<const Buffer* const> buffers,
              std::span<const std::byte> arguments) override {
    // OpenCL 1.2 takes an empty range for an error.
    if (grid.groups == 0) return;
    cl::Kernel handle = static_cast<const ClKernel&>(kernel).kernel.get();
    cl::Uint position = 0;
    for (const Buffer* buffer : buffers) {
      cl::Memory memory = memory_of(*buffer);
      check(cl::SetKernelArg(handle, position++, sizeof memory, &memory), "clSetKernelArg");
    }
    check(cl::SetKernelArg(handle, position, arguments.size(), arguments.data()), "clSetKernelArg");
    const size_t items = grid.groups * grid.group_size;
    // Waking a CPU's threads costs more than a kernel of one work item takes, so those go in
    // batches.
    const bool batches = on_cpu_ && items == 1, opens_batch = batches && !batch_start_;
    if (opens_batch) batch_start_ = create("clCreateUserEvent", cl::CreateUserEvent, context_);
    const cl::Int status =
        cl::EnqueueNDRangeKernel(queue_, handle, 1, nullptr, &items, &grid.group_size, opens_batch,
                                 opens_batch ? &batch_start_ : nullptr, nullptr);
    if (status == cl::SUCCESS && batches && ++batch_size_ < kMaxBatch) return;
    submit(status, "clEnqueueNDRangeKernel");
  }

  std::shared_ptr<Event> record() override {
    cl::Event handle = nullptr;
    const cl::Int status = cl::EnqueueMarkerWithWaitList(queue_, 0, nullptr, &handle);
    const auto event = handle ? std::make_shared<ClEvent>(context_, handle) : nullptr;
    submit(status, "clEnqueueMarkerWithWaitList");
    return event;
  }

  void wait_for(const Event& event) override {
    const auto& other = static_cast<const ClEvent&>(event);
    // Each device has its own context, and only the host can wait across contexts.
    if (other.context != context_) return other.wait();
    submit(cl::EnqueueBarrierWithWaitList(queue_, 1, &other.handle, nullptr),
           "clEnqueueBarrierWithWaitList");
  }

  // If this fails the next command tries again, as the queue would otherwise never move.
  cl::Int start_batch() {
    if (!batch_start_) return cl::SUCCESS;
    const cl::Int status = cl::SetUserEventStatus(batch_start_, cl::COMPLETE);
    if (status != cl::SUCCESS) return status;
    cl::ReleaseEvent(std::exchange(batch_start_, nullptr));
    batch_size_ = 0;
    return status;
  }

 private:
  void submit(cl::Int status, const char* call) {
    check(start_batch(), "clSetUserEventStatus");
    check(status, call);
    check(cl::Flush(queue_), "clFlush");
  }

  cl::Context context_;
  bool on_cpu_;
  cl::Queue queue_;
  // Holds back the kernels enqueued since it was made, until any other command follows them.
  cl::Event batch_start_ = nullptr;
  int batch_size_ = 0;
};

}  // namespace

void start_batches() noexcept {
  for (ClQueue* queue : all_queues) queue->start_batch();
}

std::unique_ptr<Queue> make_queue(const DeviceContext& context) {
  return std::make_unique<ClQueue>(context);
}

}  // namespace npu::driver::opencl
