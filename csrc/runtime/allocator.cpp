// Presents the block caches to PyTorch.
#include "runtime/allocator.h"

#include <algorithm>
#include <array>

#include "runtime/block_cache.h"
#include "runtime/capture.h"
#include "runtime/settings.h"

namespace npu {
namespace {

std::array<BlockCache*, kMaxDevices> caches{};
thread_local std::array<PoolId, kMaxDevices> thread_pools{};

BlockCache& cache_of(DeviceIndex device) {
  if (!caches[device]) caches[device] = new BlockCache(device);
  return *caches[device];
}

void report_to_profiler(const Block& block, int sign) {
  if (!c10::memoryProfilingEnabled()) return;
  const auto lock = lock_runtime();
  const c10::Device device = block.segment->stream->handle().device();
  const auto& stats = cache_of(device.index()).stats;
  // A block is counted until just after it has been dropped.
  const int64_t change = sign * int64_t(block.size);
  c10::reportMemoryUsageToProfiler(block.address(), change,
                                   stats.allocated_bytes[0].current + std::min<int64_t>(change, 0),
                                   stats.reserved_bytes[0].current, device);
}

void drop(void* context) {
  auto* block = static_cast<Block*>(context);
  if (!block || in_bad_fork()) return;
  const auto lock = lock_runtime();
  report_to_profiler(*block, -1);
  if (block->references > 1 && !Capture::any_keeps(*block)) {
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
    const size_t offset = block.offset + done, bytes = std::min(ones.size(), block.size - done);
    // No pending work can touch a block that was free.
    stream.enqueue_ahead(Work::Copy, "poison",
                         [buffer = &block.buffer(), offset, bytes](driver::Queue& queue) {
                           queue.write(*buffer, offset, ones.data(), bytes);
                         });
  }
}

class DeviceAllocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    Stream& stream = Stream::current(-1);
    if (bytes == 0) return {nullptr, nullptr, drop, stream.handle().device()};
    Block* block = allocate_block(stream, bytes).leak();
    report_to_profiler(*block, 1);
    return {block->address(), block, drop, stream.handle().device()};
  }

  // Only storage-level cloning calls this, so the detour through the host is not worth avoiding.
  void copy_data(void* to, const void* from, size_t bytes) const override {
    if (bytes == 0) return;
    const auto lock = lock_runtime();
    const Block &target = block_at(to), &source = block_at(from);
    std::vector<std::byte> staging(bytes);
    Stream& stream = Stream::current(device_of_address(to));
    driver::Queue& queue = stream.gate("a copy of a storage");
    const DrainOnError protect_staging(stream);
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
    BlockCache& cache = cache_of(resolve_device(device));
    cache.settle();
    return cache.stats;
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

  // Where the driver cannot see other processes' memory, "free" means not reserved by this one.
  std::pair<size_t, size_t> getMemoryInfo(DeviceIndex device) override {
    const auto lock = lock_runtime();
    const size_t total = device_at(device).info().total_memory;
    const size_t unreserved = total - getDeviceStats(device).reserved_bytes[0].current;
    return {device_at(device).free_memory().value_or(unreserved), total};
  }

 private:
  static c10::CachingDeviceAllocator::DeviceStats& for_each_stat(
      DeviceIndex device, void (c10::CachingAllocator::Stat::*action)()) {
    auto& stats = cache_of(resolve_device(device)).stats;
    for (auto* array : {&stats.allocation, &stats.segment, &stats.active, &stats.allocated_bytes,
                        &stats.reserved_bytes, &stats.active_bytes, &stats.requested_bytes,
                        &stats.inactive_split, &stats.inactive_split_bytes}) {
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
  const DeviceIndex device = stream.device_index();
  const PoolId pool = stream.capture ? stream.capture->pool.id() : thread_pools[device];
  BlockRef block(cache_of(device).allocate(stream, pool, bytes));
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
  if (pointer.get()) record_stream(block_of(pointer), stream);
}

void record_stream(Block& block, Stream& stream) {
  const auto lock = lock_runtime();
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

double memory_fraction(DeviceIndex device) {
  const auto lock = lock_runtime();
  return double(cache_of(resolve_device(device)).limit) / device_at(device).info().total_memory;
}

PoolId exchange_thread_pool(DeviceIndex device, PoolId pool) {
  return std::exchange(thread_pools[resolve_device(device)], pool);
}

std::vector<SegmentSnapshot> memory_snapshot() {
  const auto lock = lock_runtime();
  flush_all_streams("memory statistics");
  std::vector<SegmentSnapshot> segments;
  for (BlockCache* cache : caches) {
    if (!cache) continue;
    cache->settle();
    cache->add_to_snapshot(segments);
  }
  return segments;
}

}  // namespace npu
