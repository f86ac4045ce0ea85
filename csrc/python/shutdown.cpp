// What a process waits for before Python finalizes.
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/engine.h>

#include <future>
#include <thread>

#include "python/bindings.h"
#include "runtime/stream.h"

namespace npu {
namespace {

// A daemon thread's backward pass may never end, and must not keep the process alive.
constexpr std::chrono::seconds kAutogradPatience{5};

struct AutogradThreads : torch::autograd::Engine {
  // One for each device, from the first backward pass on. Only this member tells.
  static size_t count() {
    return (get_default_engine().*&AutogradThreads::device_ready_queues_).size();
  }
};

// A device's autograd thread still holds Python objects after backward() has returned, and aborts
// the process if it asks for the GIL during finalization. It runs tasks one at a time, so an empty
// pass ends only after it has let go. A new thread has no Python objects or modes to hand on.
void wait_for_autograd() {
  for (size_t index = 0; index < AutogradThreads::count(); ++index) {
    const c10::Device device(kNpu, index);
    if (!at::detail::getPrivateUse1Hooks().hasPrimaryContext(device.index())) continue;
    std::packaged_task<void()> empty_pass([device] {
      const at::Tensor leaf = at::empty({0}, device).requires_grad_();
      leaf.backward(leaf.detach());
    });
    const std::future<void> ended = empty_pass.get_future();
    std::thread(std::move(empty_pass)).detach();
    ended.wait_for(kAutogradPatience);
  }
}

void drain() {
  const auto lock = lock_runtime();
  for (Stream* stream : Stream::all()) stream->drain();
}

}  // namespace

void bind_shutdown(py::module_& module) {
  module.def("wait_for_autograd", wait_for_autograd, WithoutGil());
  module.def("drain", drain, WithoutGil());
}

}  // namespace npu
