#include "kernels/kernel_table.h"

#include <algorithm>
#include <unordered_map>

#include "runtime/devices.h"

namespace npu::kernels {
namespace {

struct Entry {
  KernelRef kernel;
  uint64_t last_use;
};

auto& table = *new std::unordered_map<std::string, Entry>;
uint64_t uses = 0;

void unload(const driver::Kernel* kernel) {
  const auto lock = lock_runtime();
  delete kernel;
}

}  // namespace

KernelRef find_kernel(const std::string& key) {
  const auto found = table.find(key);
  if (found == table.end()) return nullptr;
  found->second.last_use = ++uses;
  return found->second.kernel;
}

KernelRef add_kernel(const std::string& key, std::unique_ptr<driver::Kernel> kernel) {
  const KernelRef added(kernel.release(), unload);
  table[key] = {added, ++uses};
  // The search is short beside loading a kernel.
  while (table.size() > kernel_table_capacity) {
    table.erase(
        std::ranges::min_element(table, {}, [](const auto& each) { return each.second.last_use; }));
  }
  return added;
}

}  // namespace npu::kernels
