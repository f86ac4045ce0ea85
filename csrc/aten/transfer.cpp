#include "aten/transfer.h"

#include "aten/storage.h"
#include "aten/tensors.h"
#include "runtime/pinned_memory.h"

namespace npu::aten {
namespace {

size_t offset_in_buffer(const at::Tensor& tensor, const Block* block) {
  return static_cast<const std::byte*>(tensor.const_data_ptr()) - block->buffer().address();
}

void check_fits_storage(const at::Tensor& host) {
  TORCH_CHECK(
      host.storage_offset() * host.itemsize() + spanned_bytes(host) <= host.storage().nbytes(),
      "A tensor of shape ", host.sizes(), " does not fit its storage");
}

}  // namespace

void upload(const at::Tensor& device, const at::Tensor& host, bool non_blocking) {
  check_fits_storage(host);
  Stream& stream = Stream::current(device.get_device());
  const void* source = host.const_data_ptr();
  auto lock = lock_runtime();
  driver::Queue& queue = stream.gate("a copy from the host");
  const Block* block = block_to_write(device);
  queue.write(block->buffer(), offset_in_buffer(device, block), source, spanned_bytes(device));
  const auto copied = queue.record();
  lock.unlock();
  if (!non_blocking || !hold_pinned_until_done(host.storage().data_ptr(), stream)) copied->wait();
}

void download(const at::Tensor& host, const at::Tensor& device, bool non_blocking) {
  check_fits_storage(host);
  Stream& stream = Stream::current(device.get_device());
  void* target = host.mutable_data_ptr();
  auto lock = lock_runtime();
  driver::Queue& queue = stream.gate("a copy to the host");
  const Block* block = block_to_read(device);
  queue.read(target, block->buffer(), offset_in_buffer(device, block), spanned_bytes(device));
  lock.unlock();
  if (!non_blocking || !hold_pinned_until_done(host.storage().data_ptr(), stream)) {
    stream.synchronize();
  }
}

}  // namespace npu::aten
