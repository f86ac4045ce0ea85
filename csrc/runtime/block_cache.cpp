#include "runtime/block_cache.h"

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

void absorb_next(Block* block) {
  const std::unique_ptr<Block> next(block->next);
  block->size += next->size;
  block->next = next->next;
  if (block->next) block->next->previous = block;
}

}  // namespace

BlockCache::BlockCache(DeviceIndex device)
    : limit(device_at(device).info().total_memory), index_(device), device_(device_at(device)) {}

Block* BlockCache::allocate(Stream& stream, size_t bytes) {
  if (bytes > device_.info().max_allocation) raise_out_of_memory(bytes);
  // A memory checker knows only the bounds of whole buffers.
  const size_t size = settings.debug_exact_buffers ? bytes : round_up(bytes, kAlignment);
  if (!shared_.empty()) reclaim_shared(false);
  Block* block = take_recent(stream, size);
  if (!block) block = carve(stream, size, bytes);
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

Block* BlockCache::take_recent(Stream& stream, size_t size) {
  for (size_t i = recent_.size(); i-- > 0;) {
    Block* block = recent_[i];
    if (block->size != size || block->segment->stream != &stream) continue;
    recent_.erase(recent_.begin() + i);
    return block;
  }
  return nullptr;
}

Block* BlockCache::carve(Stream& stream, size_t size, size_t requested) {
  Block* block = take_cached(stream, size);
  if (!block) block = add_segment(stream, size);
  if (!block) {
    ++stats.num_alloc_retries;
    flush_all_streams("memory ran low");
    trim();
    // The driver frees a buffer only after the work that uses it.
    stream.record("memory ran low")->wait();
    block = take_cached(stream, size);
    if (!block) block = add_segment(stream, size);
    if (!block) raise_out_of_memory(requested);
  }

  const bool small = block->segment->small;
  if (block->size - size >= (small ? kAlignment : kSmallBlock)) {
    auto* rest = new Block{block->segment, block->offset + size, block->size - size};
    rest->previous = block;
    rest->next = std::exchange(block->next, rest);
    if (rest->next) rest->next->previous = rest;
    block->size = size;
    pool(&stream, small).insert(rest);
  }
  block->free = false;
  return block;
}

Block* BlockCache::take_cached(Stream& stream, size_t size) {
  Pool& blocks = pool(&stream, size <= kSmallBlock);
  const auto found = blocks.lower_bound(size);
  if (found == blocks.end() || (settings.debug_exact_buffers && (*found)->size != size))
    return nullptr;
  return blocks.extract(found).value();
}

Block* BlockCache::add_segment(Stream& stream, size_t size) {
  const bool small = size <= kSmallBlock;
  const size_t reserved = stats.reserved_bytes[0].current;
  size_t bytes = size < kLargeSegment / 2 && !small ? kLargeSegment : round_up(size, kSmallSegment);
  if (settings.debug_exact_buffers || reserved + bytes > limit ||
      bytes > device_.info().max_allocation)
    bytes = size;
  if (reserved + bytes > limit) return nullptr;
  auto buffer = device_.allocate(bytes);
  if (!buffer) return nullptr;

  auto* block = new Block{new Segment{std::move(buffer), &stream, bytes, small}, 0, bytes};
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
  block->writes.store(0, std::memory_order_relaxed);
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
  Pool& blocks = pool(block->segment->stream, block->segment->small);
  block->free = true;
  if (block->next && block->next->free) {
    blocks.erase(block->next);
    absorb_next(block);
  }
  if (block->previous && block->previous->free) {
    block = block->previous;
    blocks.erase(block);
    absorb_next(block);
  }
  blocks.insert(block);
}

void BlockCache::reclaim_shared(bool wait) {
  // Recording an event can allocate, and so come back here.
  auto waiting = std::exchange(shared_, {});
  while (!waiting.empty()) {
    auto& [block, last_uses] = waiting.front();
    for (Stream* stream : std::exchange(block->other_streams, {})) {
      last_uses.push_back(stream->record("memory shared between streams was freed"));
    }
    std::erase_if(last_uses, [wait](const auto& event) {
      if (wait) event->wait();
      return event->done();
    });
    if (last_uses.empty()) {
      make_free(block);
      waiting.pop_front();
    } else {
      shared_.splice(shared_.end(), waiting, waiting.begin());
    }
  }
}

void BlockCache::trim() {
  reclaim_shared(true);
  for (Block* block : std::exchange(recent_, {})) merge(block);
  std::erase_if(segments_, [this](const auto& entry) {
    Block* block = entry.second;
    if (!block->free || block->next) return false;
    const std::unique_ptr<Segment> segment(block->segment);
    pool(segment->stream, segment->small).erase(block);
    delete block;
    ++stats.num_device_free;
    count(stats.segment, *segment, -1);
    count(stats.reserved_bytes, *segment, -segment->size);
    return true;
  });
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
  TORCH_CHECK_WITH(OutOfMemoryError, false, "npu out of memory. Tried to allocate ",
                   format_size(bytes), " on npu:", +index_, ", which allows ", format_size(limit),
                   " in all and ", format_size(device_.info().max_allocation),
                   " in one piece. Tensors hold ", format_size(stats.allocated_bytes[0].current),
                   " of the ", format_size(stats.reserved_bytes[0].current), " reserved.");
}

}  // namespace npu
