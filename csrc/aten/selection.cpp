#include "aten/selection.h"

#include <ATen/ExpandUtils.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/WrapDimUtils.h>
#include <ATen/ops/arange.h>

#include "aten/tensors.h"

namespace npu::aten {
namespace {

// Copying only the slices in use takes two more launches, and a 64-bit number for every slice.
constexpr int64_t kSmallCopy = 1 << 22;
constexpr int64_t kLongSlice = 8;

Value flat_offset(const Tensor& tensor, Value position) {
  if (tensor.is_contiguous()) return position;
  Value offset = position.program->scalar(0, at::kLong);
  for (int64_t d = tensor.dim() - 1; d > 0; --d) {
    offset = offset + compute("m_mul($0 % $1, $2)", {position, tensor.size(d), tensor.stride(d)});
    position = position / tensor.size(d);
  }
  return compute("m_fma($0, $1, $2)", {position, tensor.stride(0), offset});
}

at::DimVector broadcast_shape(at::TensorList indices) {
  at::DimVector shape;
  for (const Tensor& index : indices) {
    if (!index.defined()) continue;
    try {
      shape = at::infer_size_dimvector(shape, index.sizes());
    } catch (const c10::Error&) {
      TORCH_CHECK_INDEX(
          false, "shape mismatch: indexing tensors could not be broadcast together with shapes ",
          IntArrayRef(shape), ", ", index.sizes());
    }
  }
  return shape;
}

}  // namespace

Value gather_flat(Op& op, const Tensor& tensor, Value position, Value valid) {
  const at::DimVector still(op.program.sizes.size(), 0);
  return op.gather({tensor, still}, flat_offset(tensor, position), valid);
}

void Selection::keep_dim(int64_t dim) {
  shape_.push_back(tensor_.size(dim));
  strides_.push_back(tensor_.stride(dim));
}

void Selection::add_index_dims(IntArrayRef sizes) {
  for (int64_t size : sizes) {
    colliding_.push_back(shape_.size());
    shape_.push_back(size);
    strides_.push_back(0);
  }
}

void Selection::add_subscript(const Tensor& index, std::optional<int64_t> dim) {
  at::DimVector strides(shape_.size(), 0);
  for (int64_t d = 0; d < index.dim(); ++d) {
    if (index.size(d) != 1) strides[colliding_.back() + 1 - index.dim() + d] = index.stride(d);
  }
  subscripts_.push_back({index, std::move(strides), dim});
}

Selection Selection::slices(const FaultSite& site, const Tensor& tensor, int64_t dim,
                            const Tensor& index, bool wraps) {
  Selection result(site, at_least_1d(tensor), wraps);
  dim = at::maybe_wrap_dim(dim, tensor.dim());
  for (int64_t d = 0; d < result.tensor_.dim(); ++d) {
    d == dim ? result.add_index_dims(index.sizes()) : result.keep_dim(d);
  }
  result.add_subscript(index, dim);
  return result;
}

Selection Selection::elements(const FaultSite& site, const Tensor& tensor, int64_t dim,
                              const Tensor& index) {
  Selection result(site, at_least_1d(tensor), false);
  dim = at::maybe_wrap_dim(dim, tensor.dim());
  const Tensor indices = at_least_1d(index);
  result.shape_ = indices.sizes();
  result.strides_ = result.tensor_.strides();
  result.strides_[dim] = 0;
  result.colliding_ = {dim};
  result.subscripts_.push_back({indices, at::DimVector(indices.strides()), dim});
  return result;
}

Selection Selection::flat(const FaultSite& site, const Tensor& tensor, const Tensor& index) {
  Selection result(site, tensor, true);
  result.add_index_dims(index.sizes());
  result.add_subscript(index, std::nullopt);
  return result;
}

Selection Selection::advanced(const FaultSite& site, const Tensor& tensor, at::TensorList indices) {
  at::DimVector indexed;
  for (int64_t d = 0; d < std::ssize(indices); ++d) {
    if (indices[d].defined()) indexed.push_back(d);
  }
  TORCH_CHECK_INDEX(!indexed.empty(), "at least one index must be provided");
  // The indices' dimensions stay in place if they are neighbours, and come first otherwise.
  const bool adjacent = indexed.back() - indexed.front() + 1 == std::ssize(indexed);
  Selection result(site, tensor, true);
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (d == (adjacent ? indexed.front() : 0)) result.add_index_dims(broadcast_shape(indices));
    if (d >= std::ssize(indices) || !indices[d].defined()) result.keep_dim(d);
  }
  for (int64_t d : indexed) result.add_subscript(indices[d], d);
  return result;
}

CheckedIndex Selection::locate(Op& op) const {
  std::optional<CheckedIndex> place;
  for (const auto& [index, strides, dim] : subscripts_) {
    const int64_t size = dim ? tensor_.size(*dim) : tensor_.numel();
    const auto [position, valid] = op.check_index(op.load({index, strides}), size, site_, wraps_);
    const Value offset = dim ? compute("m_mul($0, $1)", {position, tensor_.stride(*dim)})
                             : flat_offset(tensor_, position);
    place = place ? CheckedIndex{compute("m_add($0, $1)", {place->index, offset}),
                                 test("$0 & $1", {place->valid, valid})}
                  : CheckedIndex{offset, valid};
  }
  return *place;
}

void Selection::read(const Tensor& out) const {
  at::assert_no_overlap(out, tensor_);
  for (const Subscript& subscript : subscripts_) at::assert_no_overlap(out, subscript.index);
  Op op(site_.what, tensor_.device(), shape_);
  const auto [offset, valid] = locate(op);
  op.store(out, op.gather(walk(), offset, valid));
  op.submit();
}

void Selection::write(const Walk& source) const {
  // Writes of one and the same value need no order.
  Op op(site_.what, tensor_.device(), shape_,
        source.tensor.numel() == 1 ? IntArrayRef() : colliding());
  const Value value = op.load(source);
  const auto [offset, valid] = locate(op);
  op.scatter(walk(), offset, value, valid, false);
  op.submit();
}

void Selection::add(const Walk& source, const Scalar& alpha) const {
  in_math_type([&](const Selection& sums) {
    Op op(site_.what, tensor_.device(), shape_, colliding_);
    const Value value = compute("m_mul($0, $1)", {op.load(source), alpha});
    const auto [offset, valid] = sums.locate(op);
    op.scatter(sums.walk(), offset, value, valid, true);
    op.submit();
  });
}

void Selection::combine(const char* formula, const Walk& source) const {
  Op op(site_.what, tensor_.device(), shape_, colliding_);
  const Value value = op.load(source);
  const auto [offset, valid] = locate(op);
  const Value current = op.gather(walk(), offset, valid);
  op.scatter(walk(), offset, compute(formula, {current, value.to(current.type())}), valid, false);
  op.submit();
}

at::DimVector Selection::picks() const {
  at::DimVector sizes(shape_.size(), 1);
  for (int64_t d : colliding_) sizes[d] = shape_[d];
  return sizes;
}

bool Selection::picks_long_slices() const {
  const at::DimVector sizes = picks();
  for (const Subscript& subscript : subscripts_) {
    for (size_t d = 0; d < subscript.strides.size(); ++d) {
      if (subscript.strides[d] != 0 && sizes[d] != shape_[d]) return false;
    }
  }
  return c10::multiply_integers(shape_) >= kLongSlice * c10::multiply_integers(sizes);
}

Selection Selection::compacted(ScalarType dtype) const {
  const c10::Device device = tensor_.device();
  at::DimVector slices(tensor_.dim(), 1);
  for (const Subscript& subscript : subscripts_)
    slices[*subscript.dim] = tensor_.size(*subscript.dim);

  // Picks of the same slice all take the number of the last. One that is out of range keeps its
  // own.
  Selection last = *this;
  last.tensor_ = new_tensor(device, at::kLong, slices);
  last.shape_ = picks();
  last.strides_.assign(shape_.size(), 0);
  const Tensor numbers =
      at::arange(c10::multiply_integers(last.shape_), last.tensor_.options()).view(last.shape_);
  last.write(numbers);
  Op op(site_.what, device, last.shape_);
  const auto [offset, valid] = last.locate(op);
  op.store(numbers, select(valid, op.gather(last.walk(), offset, valid), op.load(numbers)));
  op.submit();

  const Tensor copies = new_tensor(device, dtype, shape_);
  Selection result(site_, copies.flatten(colliding_.front(), colliding_.back()), false);
  result.shape_ = shape_;
  result.strides_ = copies.strides();
  result.colliding_ = colliding_;
  for (int64_t d : colliding_) result.strides_[d] = 0;
  result.subscripts_.push_back(
      {numbers, at::DimVector(numbers.expand(shape_).strides()), colliding_.front()});
  return result;
}

void Selection::copy_to(const Selection& to) const {
  Op op(site_.what, tensor_.device(), shape_);
  const auto [source, readable] = locate(op);
  const auto [target, writable] = to.locate(op);
  op.scatter(to.walk(), target, op.gather(walk(), source, readable),
             test("$0 & $1", {readable, writable}), false);
  op.submit();
}

void Selection::in_math_type(c10::function_ref<void(const Selection&)> update) const {
  if (!c10::isReducedFloatingType(tensor_.scalar_type()) || c10::multiply_integers(picks()) <= 1)
    return update(*this);
  const bool picks_few = tensor_.numel() > 2 * c10::multiply_integers(shape_);
  const Selection wide = [&] {
    if (picks_few && tensor_.numel() > kSmallCopy && picks_long_slices())
      return compacted(at::kFloat);
    Selection same = *this;
    same.tensor_ = new_tensor(tensor_.device(), at::kFloat, tensor_.sizes(), tensor_.strides());
    return same;
  }();
  const bool copies_all = !picks_few && tensor_.is_non_overlapping_and_dense();
  copies_all ? void(wide.tensor_.copy_(tensor_)) : copy_to(wide);
  update(wide);
  copies_all ? void(tensor_.copy_(wide.tensor_)) : wide.copy_to(*this);
}

}  // namespace npu::aten
