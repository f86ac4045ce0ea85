#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

namespace npu::aten {

// Host copies of device tensors. They have the same strides, and alias one another exactly as
// the originals do, so a CPU kernel sees what it would if the tensors had been its own.
class HostMirror {
 public:
  explicit HostMirror(at::TensorList tensors);

  const at::Tensor& host(const at::Tensor& tensor) const;
  // Gives `tensor` the shape and the values that its copy has now.
  void write_back(const at::Tensor& tensor) const;
  // A copy becomes its original, a view of a copy a view of the original, and anything else a
  // new tensor on `device`.
  at::Tensor to_device(const at::Tensor& result, c10::Device device) const;

 private:
  // The part of a device storage that the tensors reach, in bytes.
  struct Region {
    c10::Storage device;
    int64_t begin;
    int64_t end;
    c10::Storage host;
  };
  struct Pair {
    at::Tensor device;
    at::Tensor host;
  };

  void cover(const at::Tensor& tensor);
  at::Tensor mirror(const at::Tensor& tensor) const;

  std::vector<Region> regions_;
  std::vector<Pair> pairs_;
};

}  // namespace npu::aten
