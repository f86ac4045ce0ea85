// Indexing by tensors and masks, by slices along one dimension, and by flat positions.
#include <ATen/ScalarOps.h>
#include <ATen/native/IndexingUtils.h>

#include "aten/out_variant.h"
#include "aten/selection.h"

namespace npu::aten {
namespace {

using Indices = c10::List<std::optional<Tensor>>;

constexpr FaultSite kIndex{Fault::IndexOutOfRange, "index"};
constexpr FaultSite kIndexPut{Fault::IndexOutOfRange, "index_put_"};
constexpr FaultSite kIndexSelect{Fault::IndexOutOfRange, "index_select"};
constexpr FaultSite kIndexFill{Fault::IndexOutOfRange, "index_fill_"};
constexpr FaultSite kTake{Fault::IndexOutOfRange, "take"};
constexpr FaultSite kPut{Fault::IndexOutOfRange, "put_"};

// Turns masks into their coordinates, and brings indices from the host.
Selection select_advanced(const FaultSite& site, const Tensor& self, const Indices& given) {
  TORCH_CHECK_INDEX(std::ssize(given) <= self.dim(), "too many indices for tensor of dimension ",
                    self.dim(), " (got ", given.size(), ")");
  TORCH_CHECK(self.device().type() == kNpu,
              "indices should be either on cpu or on the same device as the indexed tensor (",
              self.device(), ")");
  at::native::checkIndexTensorTypes(given, /*allow_int=*/true);
  std::vector<Tensor> indices = at::native::expandTensors(self, given);
  TORCH_CHECK_INDEX(std::ssize(indices) <= self.dim(), "too many indices for tensor of dimension ",
                    self.dim(), " (got ", indices.size(), ")");
  for (size_t d = 0; d < indices.size(); ++d) {
    Tensor& index = indices[d];
    if (!index.defined()) continue;
    TORCH_CHECK_INDEX(
        self.size(d) > 0 ||
            std::ranges::any_of(
                indices, [](const Tensor& other) { return other.defined() && other.numel() == 0; }),
        "index is out of bounds for dimension with size 0");
    if (index.is_cpu() && index.dim() > 0) index = index.to(self.device());
  }
  return Selection::advanced(site, self, indices);
}

Tensor& read_into(Tensor& out, IntArrayRef shape, const Selection& selection, const Tensor& self) {
  make_or_resize(out, self.device(), self.scalar_type(), shape);
  selection.read(out);
  return out;
}

Tensor& index(const Tensor& self, const Indices& indices, Tensor& out) {
  const Selection selection = select_advanced(kIndex, self, indices);
  return read_into(out, selection.shape(), selection, self);
}

// Does `self[:, mask] = one value` without waiting for the number of ones, if that is the case.
bool fill_by_mask(const Tensor& self, const Indices& indices, const Tensor& value) {
  Tensor mask;
  int64_t first = 0;
  for (const std::optional<Tensor>& index : indices) {
    if (index && index->defined()) {
      if (mask.defined()) return false;
      mask = *index;
    } else if (!mask.defined()) {
      ++first;
    }
  }
  if (value.dim() > 0 || !mask.defined() || mask.scalar_type() != at::kBool ||
      mask.device() != self.device() || mask.is_alias_of(self) || first + mask.dim() > self.dim() ||
      self.sizes().slice(first, mask.dim()) != mask.sizes()) {
    return false;
  }
  at::DimVector strides(self.dim(), 0);
  std::ranges::copy(mask.strides(), strides.begin() + first);
  Op op("index_put_", self.device(), self.sizes());
  op.store(self, select(op.load({mask, strides}), op.load(value), op.load(self)));
  op.submit();
  return true;
}

Tensor& index_put_(Tensor& self, const Indices& indices, const Tensor& values, bool accumulate,
                   bool /*unsafe*/) {
  TORCH_CHECK(values.scalar_type() == self.scalar_type(),
              "Index put requires the source and destination dtypes match, got ",
              self.scalar_type(), " for the destination and ", values.scalar_type(),
              " for the source.");
  at::assert_no_overlap(self, values);
  if (!accumulate && fill_by_mask(self, indices, values)) return self;
  for (const std::optional<Tensor>& index : indices) {
    if (index && index->defined()) at::assert_no_overlap(self, *index);
  }
  const Selection selection = select_advanced(kIndexPut, self, indices);
  TORCH_CHECK(at::is_expandable_to(values.sizes(), selection.shape()),
              "shape mismatch: value tensor of shape ", values.sizes(),
              " cannot be broadcast to indexing result of shape ", selection.shape());
  accumulate ? selection.add(values) : selection.write(values);
  return self;
}

Tensor& index_select(const Tensor& self, int64_t dim, const Tensor& index, Tensor& out) {
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  TORCH_CHECK(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt,
              "index_select(): Expected dtype int32 or int64 for index");
  TORCH_CHECK_INDEX(self.dim() > 0 || index.numel() == 1,
                    "index_select(): Index to scalar can have only 1 value, got ", index.numel(),
                    " value(s)");
  const Selection selection = Selection::slices(kIndexSelect, self, dim, at_least_1d(index));
  return read_into(out, self.dim() ? selection.shape() : IntArrayRef(), selection, self);
}

Tensor& index_fill_(Tensor& self, int64_t dim, const Tensor& index, const Tensor& value) {
  TORCH_CHECK_INDEX(index.scalar_type() == at::kLong,
                    "index_fill_(): Expected dtype int64 for index.");
  TORCH_CHECK(index.dim() <= 1, "Index has to be a vector/scalar");
  TORCH_CHECK(value.dim() == 0,
              "index_fill_ only supports a 0-dimensional value tensor, but got tensor with ",
              value.dim(), " dimension(s).");
  at::assert_no_overlap(self, index);
  Selection::slices(kIndexFill, self, dim, index, /*wraps=*/true).write(value);
  return self;
}

Tensor& index_fill_scalar_(Tensor& self, int64_t dim, const Tensor& index, const Scalar& value) {
  return index_fill_(self, dim, index,
                     at::detail::scalar_tensor_static(value, self.scalar_type(), at::kCPU));
}

Selection select_flat(const FaultSite& site, const Tensor& self, const Tensor& index) {
  TORCH_CHECK(index.scalar_type() == at::kLong, site.what,
              "(): Expected a long tensor for index, but got ", index.scalar_type());
  TORCH_CHECK_INDEX(self.numel() > 0 || index.numel() == 0, site.what,
                    "(): tried to index an empty tensor");
  return Selection::flat(site, self, index);
}

Tensor& take(const Tensor& self, const Tensor& index, Tensor& out) {
  return read_into(out, index.sizes(), select_flat(kTake, self, index), self);
}

Tensor& put_(Tensor& self, const Tensor& index, const Tensor& source, bool accumulate) {
  const Selection selection = select_flat(kPut, self, index);
  TORCH_CHECK(self.scalar_type() == source.scalar_type(),
              "put_(): self and source expected to have the same dtype, but got self.dtype = ",
              self.scalar_type(), " and source.dtype = ", source.scalar_type());
  TORCH_CHECK_INDEX(source.numel() == index.numel(),
                    "put_(): Expected source and index to have the same number of elements, but "
                    "got source.numel() = ",
                    source.numel(), ", index.numel() = ", index.numel());
  at::assert_no_internal_overlap(self);
  at::assert_no_overlap(self, index);
  at::assert_no_overlap(self, source);
  const Tensor values = source.reshape(index.sizes());
  accumulate ? selection.add(values) : selection.write(values);
  return self;
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement_with_out<index>(library, "index.Tensor", "index.Tensor_out");
  implement_with_out<index_select>(library, "index_select", "index_select.out");
  implement_with_out<take>(library, "take", "take.out");
  implement(library, "_index_put_impl_", index_put_);
  implement(library, "index_fill_.int_Tensor", index_fill_);
  implement(library, "index_fill_.int_Scalar", index_fill_scalar_);
  implement(library, "put_", put_);
}

}  // namespace
}  // namespace npu::aten
