#include "aten/transfer.h"

#include "aten/arrays.h"
#include "aten/storage.h"
#include "runtime/capture.h"
#include "runtime/faults.h"
#include "runtime/graph.h"
#include "runtime/pinned_memory.h"

namespace npu::aten {
namespace {

void check_fits_storage(const at::Tensor& host) {
  TORCH_CHECK(
      host.storage_offset() * host.itemsize() + spanned_bytes(host) <= host.storage().nbytes(),
      "A tensor of shape ", host.sizes(), " does not fit its storage");
}

void transfer(const at::Tensor& device, const at::Tensor& host, bool to_host, bool non_blocking) {
  check_fits_storage(host);
  const char* what = to_host ? "a copy to the host" : "a copy from the host";
  Stream& stream = Stream::current(device.get_device());
  void* memory = to_host ? host.mutable_data_ptr() : const_cast<void*>(host.const_data_ptr());
  const bool waits = !non_blocking || !from_pinned_allocator(host.storage().data_ptr());
  if (waits) announce_host_wait(what);
  const auto for_graph =
      !waits && is_capturing(stream) ? std::make_shared<c10::Storage>(host.storage()) : nullptr;

  auto lock = lock_runtime();
  waits ? void(stream.gate(what)) : stream.flush(what);
  const kernels::Operand place = place_of(device, 0, !to_host);
  const driver::Buffer* buffer = &place.block->buffer();
  const size_t offset = place.block->offset + place.offset;
  const size_t bytes = spanned_bytes(device);
  const DrainOnError protect_host_memory(stream);
  stream.enqueue(Work::Copy, what, [=](driver::Queue& queue) {
    to_host ? queue.read(memory, *buffer, offset, bytes)
            : queue.write(*buffer, offset, memory, bytes);
  });
  if (stream.capture) return stream.capture->pinned_storages.push_back(for_graph);
  lock.unlock();

  if (!waits) return hold_pinned_until_done(host.storage().data_ptr(), stream);
  to_host ? wait_and_raise_faults(stream) : stream.record(what)->wait();
}

}  // namespace

void upload(const at::Tensor& device, const at::Tensor& host, bool non_blocking) {
  transfer(device, host, false, non_blocking);
}

void download(const at::Tensor& host, const at::Tensor& device, bool non_blocking) {
  transfer(device, host, true, non_blocking);
}

}  // namespace npu::aten
