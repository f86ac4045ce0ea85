#include "runtime/pinned_memory.h"

#include <ATen/core/CachingHostAllocator.h>

#include <map>

namespace npu {
namespace {

struct Pinned {
  std::unique_ptr<driver::Buffer> buffer;
  size_t size;
};

auto& buffers = *new std::map<const void*, Pinned>;

struct CachingImpl final
    : at::CachingHostAllocatorImpl<c10::Stream, std::shared_ptr<driver::Event>> {
  void allocate_host_memory(size_t size, void** address) override {
    const auto lock = lock_runtime();
    auto buffer = device_at(-1).allocate_pinned(size);
    TORCH_CHECK_WITH(OutOfMemoryError, buffer, "npu could not pin ", size, " bytes of host memory");
    *address = buffer->address();
    buffers[*address] = {std::move(buffer), size};
  }

  void free_block(at::HostBlock<c10::Stream>* block) override {
    const auto lock = lock_runtime();
    buffers.erase(block->ptr_);
  }

  bool record_event(void* address, void* context, c10::Stream stream) override {
    {
      const auto lock = lock_runtime();
      latest_copies[stream] = Stream::of(stream).record("a copy");
    }
    return CachingHostAllocatorImpl::record_event(address, context, stream);
  }

  // Called from a free, which must not flush, so it hands over the event of the latest copy.
  void record_stream(std::optional<std::vector<std::shared_ptr<driver::Event>>>& events,
                     c10::Stream stream) override {
    const auto lock = lock_runtime();
    events->push_back(latest_copies.at(stream));
  }

  bool query_event(std::shared_ptr<driver::Event>& event) override { return event->done(); }
  bool pinned_use_background_threads() override { return false; }

  std::unordered_map<c10::Stream, std::shared_ptr<driver::Event>> latest_copies;
};

void free_pinned(void* context);

auto& allocator = *new at::CachingHostAllocatorInterface<CachingImpl, free_pinned>;

void free_pinned(void* context) {
  if (!in_bad_fork()) allocator.free(context);
}

const bool registered = (at::setHostAllocator(kNpu, &allocator), true);

}  // namespace

c10::Allocator* pinned_allocator() {
  return &allocator;
}

bool is_pinned(const void* address) {
  if (!devices_opened() || in_bad_fork()) return false;
  const auto lock = lock_runtime();
  const auto after = buffers.upper_bound(address);
  if (after == buffers.begin()) return false;
  const Pinned& pinned = std::prev(after)->second;
  return address < pinned.buffer->address() + pinned.size;
}

bool from_pinned_allocator(const c10::DataPtr& pointer) {
  return pointer.get_deleter() == free_pinned;
}

void hold_pinned_until_done(const c10::DataPtr& pointer, Stream& stream) {
  allocator.record_event(pointer.get(), pointer.get_context(), stream.handle());
}

}  // namespace npu
