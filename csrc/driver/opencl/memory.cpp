#include <sys/mman.h>

#include "driver/opencl/opencl.h"

namespace npu::driver::opencl {
namespace {

struct Mapping {
  Mapping(size_t size, int protection)
      : bytes(size), start(mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {}
  Mapping(const Mapping&) = delete;
  ~Mapping() {
    if (valid()) munmap(start, bytes);
  }
  bool valid() const { return start != MAP_FAILED; }

  size_t bytes;
  void* start;
};

// Returns false if memory has run out, and throws for any other failure.
bool check_memory(cl::Int status, const char* call) {
  if (status == cl::MEM_OBJECT_ALLOCATION_FAILURE || status == cl::OUT_OF_RESOURCES ||
      status == cl::OUT_OF_HOST_MEMORY || status == cl::INVALID_BUFFER_SIZE) {
    return false;
  }
  check(status, call);
  return true;
}

bool create_memory(ClBuffer& buffer, const DeviceContext& context, cl::Bits flags, size_t bytes,
                   void* host) {
  cl::Int status = cl::SUCCESS;
  buffer.memory.reset(
      cl::CreateBuffer(context.handle, cl::MEM_READ_WRITE | flags, bytes, host, &status));
  return check_memory(status, "clCreateBuffer");
}

// A driver may put off finding a buffer's memory until a command uses it. By then the allocator
// could neither release its cache nor raise OutOfMemoryError.
bool make_resident(const ClBuffer& buffer, cl::Queue queue) {
  const cl::Memory memory = buffer.memory.get();
  cl::Event event = nullptr;
  const cl::Int status = cl::EnqueueMigrateMemObjects(
      queue, 1, &memory, cl::MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0, nullptr, &event);
  if (!check_memory(status, "clEnqueueMigrateMemObjects")) return false;
  const Owned<cl::Event, cl::ReleaseEvent> owned(event);
  return cl::WaitForEvents(1, &event) == cl::SUCCESS;
}

// OpenCL has no device addresses. An inaccessible range stands in, so a stray host read faults.
struct DeviceBuffer final : ClBuffer {
  explicit DeviceBuffer(size_t bytes) : addresses(bytes, PROT_NONE) {}
  std::byte* address() const override { return static_cast<std::byte*>(addresses.start); }

  Mapping addresses;
};

struct PinnedBuffer final : ClBuffer {
  ~PinnedBuffer() override {
    if (!mapped) return;
    cl::EnqueueUnmapMemObject(queue, memory.get(), mapped, 0, nullptr, nullptr);
    // The memory is freed only once that has run.
    cl::Flush(queue);
  }
  std::byte* address() const override { return static_cast<std::byte*>(mapped); }

  cl::Queue queue = nullptr;
  void* mapped = nullptr;
};

}  // namespace

std::unique_ptr<Buffer> make_buffer(const DeviceContext& context, size_t bytes) {
  auto buffer = std::make_unique<DeviceBuffer>(bytes);
  if (!buffer->addresses.valid()) return nullptr;
  if (!context.on_cpu) {
    const bool made = create_memory(*buffer, context, 0, bytes, nullptr) &&
                      make_resident(*buffer, context.memory_queue);
    return made ? std::move(buffer) : nullptr;
  }
  // Supplying the pages gets huge ones, and reports exhaustion now instead of at first use.
  constexpr size_t kHugePage = 2 << 20;
  auto pages = std::make_unique<Mapping>(bytes + kHugePage, PROT_READ | PROT_WRITE);
  if (!pages->valid()) return nullptr;
  void* start = pages->start;
  size_t space = pages->bytes;
  std::align(kHugePage, bytes, start, space);
  madvise(start, bytes, MADV_HUGEPAGE);
  if (!create_memory(*buffer, context, cl::MEM_USE_HOST_PTR, bytes, start)) return nullptr;
  check(cl::SetMemObjectDestructorCallback(
            buffer->memory.get(),
            [](cl::Memory, void* mapping) { delete static_cast<Mapping*>(mapping); }, pages.get()),
        "clSetMemObjectDestructorCallback");
  pages.release();
  return buffer;
}

std::unique_ptr<Buffer> make_pinned_buffer(const DeviceContext& context, size_t bytes) {
  auto buffer = std::make_unique<PinnedBuffer>();
  if (!create_memory(*buffer, context, cl::MEM_ALLOC_HOST_PTR, bytes, nullptr)) return nullptr;
  // A driver may find the memory only now.
  cl::Int status = cl::SUCCESS;
  buffer->queue = context.memory_queue;
  buffer->mapped =
      cl::EnqueueMapBuffer(buffer->queue, buffer->memory.get(), true, cl::MAP_READ | cl::MAP_WRITE,
                           0, bytes, 0, nullptr, nullptr, &status);
  return check_memory(status, "clEnqueueMapBuffer") ? std::move(buffer) : nullptr;
}

}  // namespace npu::driver::opencl
