// Presents the block caches to PyTorch.
#include "runtime/allocator.h"

#include <algorithm>
#include <array>

#include "runtime/block_cache.h"
#include "runtime/settings.h"

namespace npu {
namespace {

std::array<BlockCache*, kMaxDevices> caches{};

BlockCache& cache_of(DeviceIndex device) {
  if (!caches[device]) caches[device] = new BlockCache(device);
  return *caches[device];
}

void drop(void* context) {
  auto* block = static_cast<Block*>(context);
  if (!block || in_bad_fork()) return;
  const auto lock = lock_runtime();
  if (block->references > 1) {
    for (Stream* stream : Stream::all()) {
      if (stream->pending) stream->pending->forget(*block);
    }
  }
  if (--block->references == 0) release(block);
}

Block& block_at(const void* address) {
  const auto lock = lock_runtime();
  for (BlockCache* cache : caches) {
    if (Block* block = cache ? cache->find(address) : nullptr) return *block;
  }
  TORCH_CHECK(false, "The address ", address, " is not in live npu memory");
}

// All bits set is NaN in every floating-point type.
void poison(Stream& stream, const Block& block) {
  static const auto& ones = *new std::vector<uint8_t>(1 << 20, 0xFF);
  for (size_t done = 0; done < block.size; done += ones.size()) {
    stream.gate("TORCH_ACCEL_DEBUG=poison")
        .write(block.buffer(), block.offset + done, ones.data(),
               std::min(ones.size(), block.size - done));
  }
}

class DeviceAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    Stream& stream = Stream::current(-1);
    if (bytes == 0) return {nullptr, nullptr, drop, stream.handle().device()};
    Block* block = allocate_block(stream, bytes).leak();
    return {block->address(), block, drop, stream.handle().device()};
  }

  // Only storage-level cloning calls this, so the detour through the host is not worth avoiding.
  void copy_data(void* to, const void* from, size_t bytes) const override {
    if (bytes == 0) return;
    const auto lock = lock_runtime();
    const Block &target = block_at(to), &source = block_at(from);
    std::vector<std::byte> staging(bytes);
    driver::Queue& queue = Stream::current(device_of_address(to)).gate("a copy");
    queue.read(staging.data(), source.buffer(),
               static_cast<const std::byte*>(from) - source.buffer().address(), bytes);
    queue.write(target.buffer(), static_cast<std::byte*>(to) - target.buffer().address(),
                staging.data(), bytes);
    queue.record()->wait();
  }

  bool initialized() override { return devices_opened(); }

  void emptyCache(c10::MempoolId_t) override {
    const auto lock = lock_runtime();
    flush_all_streams("empty_cache");
    for (BlockCache* cache : caches) {
      if (cache) cache->trim();
    }
  }

  void recordStream(const c10::DataPtr& pointer, c10::Stream stream) override {
    record_stream(pointer, Stream::of(stream));
  }

  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(DeviceIndex device) override {
    const auto lock = lock_runtime();
    // Pending work holds blocks that the user has freed.
    flush_all_streams("memory statistics");
    return cache_of(resolve_device(device)).stats;
  }

  void resetAccumulatedStats(DeviceIndex device) override {
    const auto lock = lock_runtime();
    auto& stats = for_each_stat(device, &c10::CachingAllocator::Stat::reset_accumulated);
    stats.num_alloc_retries = stats.num_ooms = stats.num_device_alloc = stats.num_device_free = 0;
  }

  void resetPeakStats(DeviceIndex device) override {
    const auto lock = lock_runtime();
    flush_all_streams("memory statistics");
    for_each_stat(device, &c10::CachingAllocator::Stat::reset_peak);
  }

  // OpenCL cannot see other processes' memory, so "free" means not reserved by this one.
  std::pair<size_t, size_t> getMemoryInfo(DeviceIndex device) override {
    const size_t total = device_at(device).info().total_memory;
    return {total - getDeviceStats(device).reserved_bytes[0].current, total};
  }

 private:
  static c10::CachingDeviceAllocator::DeviceStats& for_each_stat(
      DeviceIndex device, void (c10::CachingAllocator::Stat::*action)()) {
    auto& stats = cache_of(resolve_device(device)).stats;
    for (auto* array : {&stats.allocation, &stats.segment, &stats.active, &stats.allocated_bytes,
                        &stats.reserved_bytes, &stats.active_bytes, &stats.requested_bytes}) {
      for (auto& stat : *array) (stat.*action)();
    }
    return stats;
  }
};

const bool registered = (c10::SetAllocator(kNpu, device_allocator()), true);

}  // namespace

c10::Allocator* device_allocator() {
  static auto* allocator = new DeviceAllocator;
  return allocator;
}

BlockRef allocate_block(Stream& stream, size_t bytes) {
  const auto lock = lock_runtime();
  BlockRef block(cache_of(stream.device_index()).allocate(stream, bytes));
  if (settings.debug_poison) poison(stream, *block.get());
  return block;
}

BlockRef allocate_internal(Stream& stream, size_t bytes) {
  auto buffer = device_at(stream.device_index()).allocate(bytes);
  TORCH_CHECK_WITH(OutOfMemoryError, buffer, "npu out of memory");
  return BlockRef(new Block{new Segment{std::move(buffer), &stream, bytes, true}, 0, bytes});
}

void release(Block* block) noexcept {
  if (in_bad_fork()) return;
  const auto lock = lock_runtime();
  cache_of(block->segment->stream->device_index()).release(block);
}

Block& block_of(const c10::DataPtr& pointer) {
  if (pointer.get_deleter() == drop && pointer.get_context()) {
    return *static_cast<Block*>(pointer.get_context());
  }
  return block_at(pointer.get());
}

DeviceIndex device_of_address(const void* address) {
  return block_at(address).segment->stream->device_index();
}

void record_stream(const c10::DataPtr& pointer, Stream& stream) {
  if (!pointer.get()) return;
  const auto lock = lock_runtime();
  Block& block = block_of(pointer);
  if (&stream != block.segment->stream && std::ranges::count(block.other_streams, &stream) == 0) {
    block.other_streams.push_back(&stream);
  }
}

void set_memory_fraction(DeviceIndex device, double fraction) {
  TORCH_CHECK_VALUE(fraction >= 0 && fraction <= 1, "The memory fraction must be in [0, 1], got ",
                    fraction);
  const auto lock = lock_runtime();
  cache_of(resolve_device(device)).limit = fraction * device_at(device).info().total_memory;
}

}  // namespace npu
