#include "driver/opencl/opencl.h"

namespace npu::driver::opencl {
namespace {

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

class ClQueue final : public Queue {
 public:
  ClQueue(cl::Context context, cl::Device id)
      : context_(context),
        queue_(create("clCreateCommandQueue", cl::CreateCommandQueue, context, id,
                      cl::QUEUE_PROFILING_ENABLE)) {}
  ~ClQueue() override { cl::ReleaseCommandQueue(queue_); }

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
    cl::Kernel handle = static_cast<const ClKernel&>(kernel).kernel.get();
    cl::Uint position = 0;
    for (const Buffer* buffer : buffers) {
      cl::Memory memory = memory_of(*buffer);
      check(cl::SetKernelArg(handle, position++, sizeof memory, &memory), "clSetKernelArg");
    }
    check(cl::SetKernelArg(handle, position, arguments.size(), arguments.data()), "clSetKernelArg");
    const size_t items = grid.groups * grid.group_size;
    submit(cl::EnqueueNDRangeKernel(queue_, handle, 1, nullptr, &items, &grid.group_size, 0,
                                    nullptr, nullptr),
           "clEnqueueNDRangeKernel");
  }

  std::shared_ptr<Event> record() override {
    cl::Event handle = nullptr;
    submit(cl::EnqueueMarkerWithWaitList(queue_, 0, nullptr, &handle),
           "clEnqueueMarkerWithWaitList");
    return std::make_shared<ClEvent>(context_, handle);
  }

  void wait_for(const Event& event) override {
    const auto& other = static_cast<const ClEvent&>(event);
    // Each device has its own context, and only the host can wait across contexts.
    if (other.context != context_) return other.wait();
    submit(cl::EnqueueBarrierWithWaitList(queue_, 1, &other.handle, nullptr),
           "clEnqueueBarrierWithWaitList");
  }

 private:
  void submit(cl::Int status, const char* call) {
    check(status, call);
    check(cl::Flush(queue_), "clFlush");
  }

  cl::Context context_;
  cl::Queue queue_;
};

}  // namespace

std::unique_ptr<Queue> make_queue(cl::Context context, cl::Device id) {
  return std::make_unique<ClQueue>(context, id);
}

}  // namespace npu::driver::opencl
