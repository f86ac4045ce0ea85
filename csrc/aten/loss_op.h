#pragma once

#include <ATen/core/Reduction.h>

#include <numeric>

#include "aten/op.h"

namespace npu::aten {

namespace Reduction = at::Reduction;

// An Op over a loss's terms, which it keeps, sums or averages.
class LossOp : public Op {
 public:
  LossOp(const char* name, c10::Device device, IntArrayRef shape, int64_t reduction)
      : Op(name, device, shape, reduced_dims(shape, reduction)), reduction_(reduction) {}

  Value total(Value term) { return program.reduced ? reduce(Reducer::Sum, term) : term; }
  void finish(const Tensor& out, Value term, kernels::Term total_weight) {
    store(out, reduction_ == Reduction::Mean ? total(term) / total_weight : total(term));
    submit();
  }

 private:
  static at::DimVector reduced_dims(IntArrayRef shape, int64_t reduction) {
    at::DimVector dims(reduction == Reduction::None ? 0 : shape.size());
    std::iota(dims.begin(), dims.end(), 0);
    return dims;
  }

  int64_t reduction_;
};

}  // namespace npu::aten
