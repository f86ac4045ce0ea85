#pragma once

#include "aten/op.h"
#include "kernels/scan.h"

namespace npu::aten {

// An Op that visits `dim` in order, and carries one value from each element to the next.
class ScanOp : public Op {
 public:
  ScanOp(const char* name, c10::Device device, IntArrayRef shape, int64_t dim,
         const Scalar& initial, ScalarType type)
      : Op(name, device, shape),
        carried(program.input(type)),
        initial_(scalar(initial, type)),
        dim_(shape.size() - 1 - dim) {}

  // Launches at once, in place of submit(). `next` is what the following element finds carried.
  void run(Value next, bool associative = false) {
    kernels::run_scan(stream(), program, dim_, initial_, next, associative);
  }

  const Value carried;

 private:
  Value initial_;
  int dim_;
};

}  // namespace npu::aten
