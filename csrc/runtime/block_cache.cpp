#include "runtime/block_cache.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>

#include "runtime/settings.h"

namespace npu {
namespace {

using c10::CachingAllocator::StatArray;
using c10::CachingAllocator::StatType;

constexpr size_t kMiB = 1 << 20;
constexpr size_t kAlignment = 512;
// Small blocks have segments of their own, so that they cannot strand large ones.
constexpr size_t kSmallBlock = kMiB;
constexpr size_t kSmallSegment = 2 * kMiB;
constexpr size_t kLargeSegment = 20 * kMiB;
constexpr size_t kRecentBlocks = 8;

size_t round_up(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

void count(StatArray& stats, const Segment& segment, int64_t change) {
  const StatType pool = segment.small ? StatType::SMALL_POOL : StatType::LARGE_POOL;
  for (StatType type : {StatType::AGGREGATE, pool}) {
    auto& stat = stats[static_cast<size_t>(type)];
    change > 0 ? stat.increase(change) : stat.decrease(-change);
  }
}

// Free memory that cannot go back to the driver, because it shares a segment with a live block.
void count_split(c10::CachingDeviceAllocator::DeviceStats& stats, const Block& block, int sign) {
  if (block.size == block.segment->size) return;
  count(stats.inactive_split, *block.segment, sign);
  count(stats.inactive_split_bytes, *block.segment, sign * int64_t(block.size));
}

void absorb_next(Block* block) {
  const std::unique_ptr<Block> next(block->next);
  block->size += next->size;
  block->next = next->next;
  if (block->next) block->next->previous = block;
}

}  // namespace

BlockCache::BlockCache(DeviceIndex device)
    : limit(device_at(device).info().total_memory), index_(device), device_(device_at(device)) {}

Block* BlockCache::allocate(Stream& stream, PoolId pool, size_t bytes) {
  if (bytes > device_.info().max_allocation) raise_out_of_memory(bytes);
  // A memory checker knows only the bounds of whole buffers.
  const size_t size = settings.debug_exact_buffers ? bytes : round_up(bytes, kAlignment);
  if (!shared_.empty()) reclaim_shared(false);
  Block* block = take_recent(stream, pool, size);
  if (!block) block = carve(stream, pool, size, bytes);
  const Segment& segment = *block->segment;
  static int64_t last_id = 0;
  block->id = ++last_id;
  block->requested = bytes;
  count(stats.allocation, segment, 1);
  count(stats.active, segment, 1);
  count(stats.allocated_bytes, segment, block->size);
  count(stats.active_bytes, segment, block->size);
  count(stats.requested_bytes, segment, bytes);
  return block;
}

Block* BlockCache::take_recent(Stream& stream, PoolId pool, size_t size) {
  for (size_t i = recent_.size(); i-- > 0;) {
    Block* block = recent_[i];
    const Segment& segment = *block->segment;
    if (block->size != size || segment.stream != &stream || segment.pool != pool) continue;
    recent_.erase(recent_.begin() + i);
    return block;
  }
  return nullptr;
}

Block* BlockCache::carve(Stream& stream, PoolId pool, size_t size, size_t requested) {
  Block* block = take_cached(stream, pool, size);
  if (!block) block = add_segment(stream, pool, size);
  if (!block) {
    ++stats.num_alloc_retries;
    flush_all_streams("memory ran low");
    trim();
    // The driver frees a buffer only after the work that uses it, on whichever stream.
    for (Stream* each : Stream::all()) {
      if (each->device_index() == index_) each->drain();
    }
    block = take_cached(stream, pool, size);
    if (!block) block = add_segment(stream, pool, size);
    if (!block) raise_out_of_memory(requested);
  }

  if (block->size - size >= kAlignment) {
    auto* rest = new Block{block->segment, block->offset + size, block->size - size};
    rest->previous = block;
    rest->next = std::exchange(block->next, rest);
    if (rest->next) rest->next->previous = rest;
    block->size = size;
    list(rest);
  }
  block->free = false;
  return block;
}

Block* BlockCache::take_cached(Stream& stream, PoolId pool, size_t size) {
  FreeList& blocks = free_lists_[{&stream, pool, size <= kSmallBlock}];
  const auto found = blocks.lower_bound(size);
  if (found == blocks.end() || (settings.debug_exact_buffers && (*found)->size != size))
    return nullptr;
  Block* block = *found;
  unlist(block);
  return block;
}

void BlockCache::list(Block* block) {
  free_list_of(*block->segment).insert(block);
  count_split(stats, *block, 1);
}

void BlockCache::unlist(Block* block) {
  free_list_of(*block->segment).erase(block);
  count_split(stats, *block, -1);
}

Block* BlockCache::add_segment(Stream& stream, PoolId pool, size_t size) {
  const bool small = size <= kSmallBlock;
  const size_t reserved = stats.reserved_bytes[0].current;
  size_t bytes = size < kLargeSegment / 2 && !small ? kLargeSegment : round_up(size, kSmallSegment);
  if (settings.debug_exact_buffers || reserved + bytes > limit ||
      bytes > device_.info().max_allocation)
    bytes = size;
  if (reserved + bytes > limit) return nullptr;
  auto buffer = device_.allocate(bytes);
  if (!buffer) return nullptr;

  auto* block = new Block{new Segment{std::move(buffer), &stream, bytes, small, pool}, 0, bytes};
  segments_[block->address()] = block;
  ++stats.num_device_alloc;
  count(stats.segment, *block->segment, 1);
  count(stats.reserved_bytes, *block->segment, bytes);
  return block;
}

void BlockCache::release(Block* block) {
  count(stats.allocation, *block->segment, -1);
  count(stats.allocated_bytes, *block->segment, -block->size);
  count(stats.requested_bytes, *block->segment, -block->requested);
  block->failure.reset();
  // Events come later, in reclaim_shared: recording one flushes, which a free must never do.
  block->other_streams.empty() ? make_free(block) : shared_.push_back({block, {}});
}

void BlockCache::make_free(Block* block) {
  count(stats.active, *block->segment, -1);
  count(stats.active_bytes, *block->segment, -block->size);
  if (block->size > kSmallBlock) return merge(block);
  if (recent_.size() == kRecentBlocks) {
    merge(recent_.front());
    recent_.erase(recent_.begin());
  }
  recent_.push_back(block);
}

void BlockCache::merge(Block* block) {
  block->free = true;
  if (block->next && block->next->free) {
    unlist(block->next);
    absorb_next(block);
  }
  if (block->previous && block->previous->free) {
    block = block->previous;
    unlist(block);
    absorb_next(block);
  }
  list(block);
}

void BlockCache::reclaim_shared(bool wait) {
  // Recording an event can allocate, and so come back here.
  auto waiting = std::exchange(shared_, {});
  const auto put_back = c10::make_scope_exit([&] { shared_.splice(shared_.end(), waiting); });
  while (!waiting.empty()) {
    auto& [block, last_uses] = waiting.front();
    // A stream that is capturing has no events until it has finished.
    for (auto& streams = block->other_streams; !streams.empty() && !streams.back()->capture;) {
      last_uses.push_back(streams.back()->record("memory shared between streams was freed"));
      streams.pop_back();
    }
    for (; !last_uses.empty(); last_uses.pop_back()) {
      if (wait) last_uses.back()->wait();
      if (!last_uses.back()->done()) break;
    }
    if (last_uses.empty() && block->other_streams.empty()) {
      make_free(block);
      waiting.pop_front();
    } else {
      shared_.splice(shared_.end(), waiting, waiting.begin());
    }
  }
}

void BlockCache::settle() {
  for (Block* block : std::exchange(recent_, {})) merge(block);
}

void BlockCache::trim() {
  reclaim_shared(true);
  settle();
  std::erase_if(segments_, [this](const auto& entry) {
    Block* block = entry.second;
    if (!block->free || block->next || PrivatePool::users(block->segment->pool)) return false;
    const std::unique_ptr<Segment> segment(block->segment);
    unlist(block);
    delete block;
    ++stats.num_device_free;
    count(stats.segment, *segment, -1);
    count(stats.reserved_bytes, *segment, -segment->size);
    return true;
  });
  std::erase_if(free_lists_, [](const auto& entry) { return entry.second.empty(); });
}

void BlockCache::add_to_snapshot(std::vector<SegmentSnapshot>& segments) const {
  for (const auto& [address, first] : segments_) {
    const Segment& segment = *first->segment;
    segments.push_back({index_, segment.stream->handle().id(), segment.pool, segment.small});
    for (const Block* block = first; block; block = block->next) {
      const char* state = block->free             ? "inactive"
                          : block->references > 0 ? "active_allocated"
                                                  : "active_pending_free";
      segments.back().blocks.push_back({reinterpret_cast<uintptr_t>(block->address()), block->size,
                                        block->free ? 0 : block->requested, state});
    }
  }
}

Block* BlockCache::find(const void* address) const {
  const auto after = segments_.upper_bound(address);
  if (after == segments_.begin()) return nullptr;
  Block* block = std::prev(after)->second;
  while (block && address >= block->address() + block->size) block = block->next;
  return block && block->references > 0 ? block : nullptr;
}

void BlockCache::raise_out_of_memory(size_t bytes) {
  using c10::CachingAllocator::format_size;
  ++stats.num_ooms;
  c10::reportOutOfMemoryToProfiler(bytes, stats.allocated_bytes[0].current,
                                   stats.reserved_bytes[0].current, {kNpu, index_});
  TORCH_CHECK_WITH(OutOfMemoryError, false, "npu out of memory. Tried to allocate ",
                   format_size(bytes), " on npu:", +index_, ", which allows ", format_size(limit),
                   " in all and ", format_size(device_.info().max_allocation),
                   " in one piece. Tensors hold ", format_size(stats.allocated_bytes[0].current),
                   " of the ", format_size(stats.reserved_bytes[0].current), " reserved.");
}

}  // namespace npu
