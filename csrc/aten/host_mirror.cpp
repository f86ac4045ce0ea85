#include "aten/host_mirror.h"

#include <ATen/EmptyTensor.h>

#include "aten/copy.h"
#include "aten/storage.h"
#include "aten/transfer.h"

namespace npu::aten {
namespace {

// A multiple of every dtype's width, so that a region starts on an element of any tensor in it.
constexpr int64_t kAlignment = 16;

c10::Storage host_storage(int64_t bytes) {
  return at::detail::empty_cpu({bytes}, at::kByte).storage();
}

}  // namespace

HostMirror::HostMirror(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) cover(tensor);
  for (Region& region : regions_) {
    const int64_t bytes = region.end - region.begin;
    region.host = host_storage(bytes);
    download(byte_range(region.host, 0, bytes),
             byte_range(region.device, region.begin, region.end));
  }
  for (const at::Tensor& tensor : tensors) pairs_.push_back({tensor, mirror(tensor)});
}

void HostMirror::cover(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  const int64_t first = tensor.storage_offset() * tensor.itemsize();
  const int64_t begin = first - first % kAlignment, end = first + spanned_bytes(tensor);
  for (Region& region : regions_) {
    if (!region.device.is_alias_of(tensor.storage())) continue;
    region.begin = std::min(region.begin, begin);
    region.end = std::max(region.end, end);
    return;
  }
  regions_.push_back({tensor.storage(), begin, end, {}});
}

at::Tensor HostMirror::mirror(const at::Tensor& tensor) const {
  for (const Region& region : regions_) {
    if (tensor.numel() == 0 || !region.device.is_alias_of(tensor.storage())) continue;
    return view_like(tensor, region.host,
                     tensor.storage_offset() - region.begin / tensor.itemsize());
  }
  return view_like(tensor, host_storage(0), 0);
}

const at::Tensor& HostMirror::host(const at::Tensor& tensor) const {
  return std::ranges::find_if(pairs_, [&](const Pair& pair) { return pair.device.is_same(tensor); })
      ->host;
}

void HostMirror::write_back(const at::Tensor& tensor) const {
  const at::Tensor& result = host(tensor);
  if (result.sizes() != tensor.sizes()) {
    set_geometry(tensor, result.sizes(), result.strides(), tensor.storage_offset());
  }
  copy_values(tensor, result);
}

at::Tensor HostMirror::to_device(const at::Tensor& result, c10::Device device) const {
  for (const Pair& pair : pairs_) {
    if (pair.host.is_same(result)) return pair.device;
  }
  for (const Region& region : regions_) {
    if (!result.has_storage() || !region.host.is_alias_of(result.storage())) continue;
    return view_like(result, region.device,
                     result.storage_offset() + region.begin / result.itemsize());
  }
  return result.to(device);
}

}  // namespace npu::aten
