#include "fusion/window.h"

#include <c10/util/ScopeExit.h>
#include <c10/util/flat_hash_map.h>

#include <algorithm>
#include <list>

#include "fusion/launch_group.h"
#include "runtime/settings.h"

namespace npu::fusion {
namespace {

// An optimizer step keeps one group to a parameter.
constexpr size_t kMaxGroups = 4096;
constexpr size_t kMaxPinnedBytes = 256 << 20;
constexpr size_t kMaxSpareGroups = 256;

// A stream's recorded operators. No group writes what another touches, so they can be launched in
// any order.
class Window final : public PendingWork {
 public:
  explicit Window(Stream& stream)
      : stream_(stream), max_argument_words_(stream.device_info().max_argument_bytes / 8) {}

  void record(Step&& step) {
    if (groups_.size() >= kMaxGroups) flush("the limit on pending operators");
    if (pinned_bytes_ > kMaxPinnedBytes) flush("the limit on memory held for pending operators");
    if (spare_.empty()) spare_.emplace_front();
    groups_.splice(groups_.end(), spare_, spare_.begin());
    Handle current = std::prev(groups_.end());
    current->start(std::move(step));

    // Absorbing costs as much as the later group is long, so the longest comes last.
    Handles related;
    current->for_each_block([&](Block* block) {
      Handles& users = users_[block];
      for (Handle user : users) {
        if (user != current) add_once(related, user);
      }
      add_once(users, current);
    });
    if (related.size() > 1) {
      std::ranges::stable_sort(related, {}, [](Handle group) { return group->steps.size(); });
    }
    for (Handle earlier : related) current = join_or_order(earlier, current);
  }

  void flush(const char* reason) override {
    while (!launching_ && !groups_.empty()) launch(groups_.begin(), reason);
  }

  void forget(Block& block) noexcept override {
    const auto found = users_.find(&block);
    if (found == users_.end()) return;
    const Handles users = std::move(found->second);
    // No operator can name the block again.
    users_.erase(found);
    for (Handle group : users) {
      const size_t pinned = group->forget(block) ? block.size : 0;
      group->pinned_bytes += pinned;
      pinned_bytes_ += pinned;
      if (!group->has_outputs()) with_group_removed(group, [] {});
    }
  }

 private:
  using Handle = std::list<Group>::iterator;
  using Handles = c10::SmallVector<Handle, 2>;

  static void add_once(Handles& handles, Handle handle) {
    if (std::ranges::find(handles, handle) == handles.end()) handles.push_back(handle);
  }

  // Returns the group that now holds the operators of `later`.
  Handle join_or_order(Handle earlier, Handle later) {
    const Group::Outcome outcome = earlier->absorb(*later, max_argument_words_);
    if (outcome.absorbed) {
      retire(later, earlier);
      return earlier;
    }
    if (!outcome.obstacle) return later;
    try {
      launch(earlier, outcome.obstacle);
    } catch (...) {
      // The new operator raises, so it must not happen. Those that it has joined still must.
      later->steps.pop_back();
      with_group_removed(later, [&] { run_separately(stream_, later->steps); });
      throw;
    }
    return later;
  }

  void launch(Handle group, const char* reason) {
    with_group_removed(group, [&] { launch_group(stream_, *group, reason); });
  }

  void with_group_removed(Handle group, auto action) {
    // The group's own kernels pass the stream's gate, which must not launch the others.
    launching_ = true;
    const auto done = c10::make_scope_exit([&] {
      launching_ = false;
      pinned_bytes_ -= group->pinned_bytes;
      retire(group, std::nullopt);
    });
    action();
  }

  void retire(Handle group, std::optional<Handle> successor) {
    group->for_each_block([&](Block* block) {
      const auto found = users_.find(block);
      if (found == users_.end()) return;
      Handles& users = found->second;
      users.erase(std::ranges::remove(users, group).begin(), users.end());
      if (successor) add_once(users, *successor);
      if (users.empty()) users_.erase(found);
    });
    group->clear();
    spare_.splice(spare_.begin(), groups_, group);
    if (spare_.size() > kMaxSpareGroups) spare_.pop_back();
  }

  Stream& stream_;
  const size_t max_argument_words_;
  std::list<Group> groups_;
  std::list<Group> spare_;
  // The groups that touch each block which a tensor still owns.
  ska::flat_hash_map<Block*, Handles> users_;
  size_t pinned_bytes_ = 0;
  bool launching_ = false;
};

bool has_work(const kernels::Program& program) {
  for (size_t d = 0; d < program.sizes.size(); ++d) {
    if (program.sizes[d] == 0 && !(d < 64 && program.reduced >> d & 1)) return false;
  }
  return true;
}

}  // namespace

void submit(Stream& stream, kernels::Program&& program) {
  if (!has_work(program)) return;
  Step step(std::move(program));
  const auto lock = lock_runtime();
  if (settings.fusion == FusionMode::Off || settings.debug_sync || !step.can_wait()) {
    return step.run(stream);
  }
  if (!stream.pending) stream.pending = std::make_unique<Window>(stream);
  static_cast<Window&>(*stream.pending).record(std::move(step));
}

}  // namespace npu::fusion
