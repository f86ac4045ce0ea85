// torch.distributed's operators on npu tensors. Each runs on host copies, through the process
// group's CPU backend, and the results return to the device when someone waits for them.
#include <ATen/core/LegacyTypeDispatch.h>
#include <c10/core/StreamGuard.h>
#include <torch/library.h>

// This brings in all of ATen, and no other header declares the base class of StagedWork.
#include <torch/csrc/distributed/c10d/Work.hpp>

#include "runtime/stream.h"

namespace npu::aten {
namespace {

using at::Tensor;
using c10::IValue;
using c10d::Work;

// What an operator does with the tensors of its first argument. It only reads the others.
enum class Access { Reads, Writes, Updates };

// The host copies of one call's tensors.
class Staging {
 public:
  IValue to_host(const IValue& value, Access access) {
    if (value.isTensor()) return to_host(value.toTensor(), access);
    if (!value.isList()) return value;
    c10::impl::GenericList copies(value.toList().elementType());
    for (const IValue& item : value.toListRef()) copies.push_back(to_host(item, access));
    return copies;
  }

  // Any thread may call this, any number of times. The copies block, so every stream sees them.
  const std::vector<Tensor>& deliver() {
    const std::lock_guard lock(mutex_);
    const at::AutoDispatchBelowADInplaceOrView no_autograd;
    const c10::OptionalStreamGuard on_callers_stream(stream_);
    for (size_t i = 0; i < host_outputs_.size(); ++i) outputs_[i].copy_(host_outputs_[i]);
    host_outputs_.clear();
    return outputs_;
  }

 private:
  Tensor to_host(const Tensor& tensor, Access access) {
    if (!tensor.defined()) return tensor;
    if (!stream_) stream_ = Stream::current(tensor.get_device()).handle();
    TORCH_CHECK(tensor.is_privateuseone() && tensor.device() == stream_->device(),
                "The tensors of a collective must be on one device, but found ", tensor.device(),
                " beside ", stream_->device());
    // Contiguous, because the ranks' layouts may differ.
    const Tensor host =
        tensor.is_sparse()
            ? tensor.cpu()
            : at::empty(tensor.sizes(), tensor.options().device(at::kCPU).pinned_memory(true));
    if (access != Access::Writes && !tensor.is_sparse()) host.copy_(tensor);
    if (access != Access::Reads) {
      outputs_.push_back(tensor);
      host_outputs_.push_back(host);
    }
    return host;
  }

  std::mutex mutex_;
  std::optional<c10::Stream> stream_;
  std::vector<Tensor> outputs_;
  std::vector<Tensor> host_outputs_;
};

class StagedWork final : public Work {
 public:
  StagedWork(c10::intrusive_ptr<Work> on_host, std::shared_ptr<Staging> staging)
      : Work(-1, on_host->retrieveOpType()),
        on_host_(std::move(on_host)),
        staging_(std::move(staging)) {}

  bool wait(std::chrono::milliseconds timeout) override {
    if (!on_host_->wait(timeout)) return false;
    staging_->deliver();
    synchronize();
    return true;
  }
  bool isCompleted() override {
    if (!on_host_->isCompleted()) return false;
    if (!on_host_->exception()) staging_->deliver();
    return true;
  }
  std::vector<Tensor> result() override {
    // Raises if there is no result yet.
    on_host_->result();
    return staging_->deliver();
  }
  c10::intrusive_ptr<c10::ivalue::Future> getFuture() override {
    return on_host_->getFuture()->then(
        [staging = staging_](c10::ivalue::Future& on_host) {
          if (on_host.hasError()) std::rethrow_exception(on_host.exception_ptr());
          return IValue(staging->deliver());
        },
        c10::ListType::ofTensors());
  }

  bool isSuccess() const override { return on_host_->isSuccess(); }
  std::exception_ptr exception() const override { return on_host_->exception(); }
  int sourceRank() const override { return on_host_->sourceRank(); }
  uint64_t getSequencenumber() const override { return on_host_->getSequencenumber(); }
  void abort() override { on_host_->abort(); }

 private:
  const c10::intrusive_ptr<Work> on_host_;
  const std::shared_ptr<Staging> staging_;
};

template <Access first>
void run_on_host(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                 torch::jit::Stack* stack) {
  keys =
      keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, c10::DispatchKey::BackendSelect);
  if (keys.highestBackendKey() != c10::BackendComponent::PrivateUse1Bit) {
    return op.redispatchBoxed(keys, stack);
  }
  const at::AutoDispatchBelowADInplaceOrView no_autograd;
  const size_t start = stack->size() - op.schema().arguments().size();
  const IValue first_argument = (*stack)[start];
  const auto staging = std::make_shared<Staging>();
  for (size_t i = start; i < stack->size(); ++i) {
    (*stack)[i] = staging->to_host((*stack)[i], i == start ? first : Access::Reads);
  }
  op.callBoxed(stack);

  // An operator returns its work, and some return their first argument before it.
  if (op.schema().returns().size() == 2) (*stack)[start] = first_argument;
  if (auto on_host = stack->back().toCustomClass<Work>()) {
    stack->back() = c10::intrusive_ptr<Work>(c10::make_intrusive<StagedWork>(on_host, staging));
  } else {
    staging->deliver();
  }
}

template <Access first>
void stage(torch::Library& library, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    library.impl(name, torch::CppFunction::makeFromBoxedFunction<run_on_host<first>>());
  }
}

// PyTorch has PrivateUse1 kernels of its own, which hand device tensors to the backend.
TORCH_LIBRARY_IMPL(c10d, BackendSelect, library) {
  stage<Access::Reads>(library, {"barrier", "send"});
  // A message may be shorter than the tensor that receives it.
  stage<Access::Updates>(library, {"allreduce_", "allreduce_coalesced_", "broadcast_", "recv_",
                                   "recv_any_source_", "reduce_"});
  stage<Access::Writes>(
      library, {"_allgather_base_", "_reduce_scatter_base_", "allgather_", "allgather_coalesced_",
                "allgather_into_tensor_coalesced_", "alltoall_", "alltoall_base_", "gather_",
                "reduce_scatter_", "reduce_scatter_tensor_coalesced_", "scatter_"});
}

}  // namespace
}  // namespace npu::aten
