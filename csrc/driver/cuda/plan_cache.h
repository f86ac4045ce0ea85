#pragma once

#include <map>
#include <optional>

#include "nvidia/cuda_api.h"

namespace npu::driver::cuda {

// Remembers how a library does each problem, or that it cannot: asking costs more than a launch.
template <class Key, class Plan>
class PlanCache {
 public:
  // `make` returns a std::optional<Plan>. The plan is valid until the next call, and null if the
  // library declines.
  const Plan* find(const Key& key, auto make) {
    auto found = plans_.find(key);
    if (found == plans_.end()) {
      if (plans_.size() == kCapacity) {
        // A plan may own the code of work that is still queued.
        cu::CtxSynchronize();
        plans_.clear();
      }
      found = plans_.emplace(key, make()).first;
    }
    return found->second ? &*found->second : nullptr;
  }

 private:
  // Shapes that never repeat would otherwise take memory without bound.
  static constexpr size_t kCapacity = 8192;
  std::map<Key, std::optional<Plan>> plans_;
};

}  // namespace npu::driver::cuda
