#include "aten/op.h"

#include "aten/arrays.h"
#include "aten/registration.h"
#include "aten/scalars.h"
#include "aten/tensors.h"
#include "fusion/window.h"

namespace npu::aten {

using kernels::Dims;
using kernels::Level;
using kernels::Operand;

namespace {

Dims reversed(IntArrayRef values) {
  return Dims(values.rbegin(), values.rend());
}

Dims broadcast_strides(const Tensor& tensor, const Dims& shape) {
  const IntArrayRef sizes = tensor.sizes(), strides = tensor.strides();
  TORCH_INTERNAL_ASSERT(sizes.size() <= shape.size());
  Dims result(shape.size(), 0);
  for (size_t d = 0; d < sizes.size(); ++d) {
    const size_t own = sizes.size() - 1 - d;
    if (sizes[own] == 1) continue;
    TORCH_CHECK(sizes[own] == shape[d], "A tensor of shape ", sizes, " does not broadcast to ",
                IntArrayRef(reversed(shape)));
    result[d] = strides[own];
  }
  return result;
}

}  // namespace

Op::Op(const char* name, c10::Device device, IntArrayRef shape, IntArrayRef reduced)
    : program(name, reversed(shape)), device_(device) {
  TORCH_CHECK(device.type() == kNpu, name,
              ": Expected all tensors to be on the same device, but found ", device, " beside npu");
  if (!reduced.empty() && shape.size() > 64) throw Unsupported();
  for (int64_t dim : reduced) program.reduced |= uint64_t{1} << (shape.size() - 1 - dim);
}

Operand Op::operand(const Walk& walk, bool writes) {
  const Tensor& tensor = walk.tensor;
  check_same_device(device_, tensor.device());
  if (!computable(tensor)) throw Unsupported();
  TORCH_INTERNAL_ASSERT(!walk.strides || walk.strides->size() == program.sizes.size());
  Operand operand = place_of(tensor, walk.offset, writes);
  operand.strides =
      walk.strides ? reversed(*walk.strides) : broadcast_strides(tensor, program.sizes);
  if (operand.block && !tensors_outlive_it) storages_.push_back(tensor.storage());
  return operand;
}

Level Op::level_of(const Operand& operand) const {
  if (!program.reduced || !operand.block) return Level::Element;
  for (size_t d = 0; d < program.sizes.size(); ++d) {
    if (program.reduced >> d & 1 && operand.strides[d] != 0) return Level::Element;
  }
  return Level::Row;
}

Value Op::load(const Walk& from) {
  if (from.tensor.is_cpu() && from.tensor.dim() == 0) {
    const ScalarType dtype = from.tensor.scalar_type();
    return scalar(host_scalar(from.tensor),
                  dtype == at::kDouble && !has_fp64(device_.index()) ? at::kFloat : dtype);
  }
  Operand source = operand(from, false);
  const Level level = level_of(source);
  return program.load(std::move(source), level);
}

Value Op::gather(const Walk& from, Value offset, Value valid) {
  return program.gather(operand(from, false), offset, valid);
}

void Op::store(const Walk& to, Value value) {
  Operand target = operand(to, true);
  const Level level = level_of(target);
  program.store(std::move(target), value, level);
}

void Op::scatter(const Walk& to, Value offset, Value value, Value valid, bool add) {
  program.scatter(operand(to, true), offset, value, valid, add);
}

Value Op::stash(const Walk& in, Value value) {
  return program.stash(operand(in, true), value);
}

Value Op::index(IntArrayRef strides, ScalarType dtype) {
  return program.index(reversed(strides), dtype);
}

Value Op::coordinate(int64_t dim, ScalarType dtype) {
  at::DimVector strides(program.sizes.size(), 0);
  strides[dim] = 1;
  return index(strides, dtype);
}

CheckedIndex Op::check_index(Value index, int64_t size, const FaultSite& site, bool wraps) {
  const Value given = index.to(at::kLong), limit = scalar(size, at::kLong);
  const Value wrapped = wraps ? compute("$0 < 0 ? $0 + $1 : $0", {given, limit}) : given;
  return {wrapped, program.check(test("(u64)$0 < (u64)$1", {wrapped, limit}), site, given, limit)};
}

void Op::submit() {
  fusion::submit(stream(), std::move(program));
}

}  // namespace npu::aten
