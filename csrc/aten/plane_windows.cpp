#include "aten/plane_windows.h"

#include <ATen/TensorUtils.h>
#include <c10/util/strides.h>

#include "aten/arrays.h"
#include "aten/tensors.h"
#include "kernels/launch.h"

namespace npu::aten {
namespace {

using at::DimVector;
using kernels::cpu::TapTable;
using Kind = kernels::cpu::PlaneWork::Kind;

constexpr int64_t kMinChannels = 3;
// Below this, making the tables costs more than they save.
constexpr int64_t kMinElements = 1 << 13;
// Bounds the scratch memory, which has a whole vector to a pixel however few the channels are.
constexpr int64_t kMaxPixels = 1 << 22;
// A table with more taps than this must not have more than the larger tensor has elements. A wide
// window that slides along a long signal would need gigabytes.
constexpr int64_t kSmallTable = 1 << 20;

// Views a tensor as (sample, channel, pixel), or gives nothing unless one of the last two is dense.
Tensor as_planes(const Tensor& tensor, int64_t rank) {
  const int64_t first = tensor.dim() - rank;
  const DimVector shape{first > 1 ? tensor.size(0) : 1, tensor.size(first - 1),
                        kernels::product(tensor.sizes().slice(first))};
  const auto strides = at::detail::computeStride(tensor.sizes(), tensor.strides(), shape);
  if (!strides || ((*strides)[1] != 1 && (*strides)[2] != 1)) return {};
  return tensor.as_strided(shape, *strides);
}

// The size of the larger table: that of the last dimension, or that of the others.
int64_t most_taps(const Windows& windows, IntArrayRef outputs) {
  int64_t of_rows = 1;
  for (size_t d = 0; d + 1 < windows.size(); ++d) of_rows *= outputs[d] * windows[d].taps;
  return std::max(of_rows, outputs.back() * windows.back().taps);
}

// Tabulates the joint taps of some neighbouring dimensions. The tensor holds the table's memory.
std::pair<TapTable, Tensor> tabulate(const char* name, c10::Device device,
                                     c10::ArrayRef<Window> windows, IntArrayRef outputs,
                                     IntArrayRef pixel_strides) {
  DimVector shape(outputs);
  for (const Window& window : windows) shape.push_back(window.taps);
  Op op(name, device, shape);
  c10::SmallVector<Tap, 2> taps;
  for (size_t d = 0; d < windows.size(); ++d)
    taps.push_back(windows[d].locate(op, op.coordinate(d), op.coordinate(windows.size() + d)));
  const Tap tap = join_taps(op, taps, pixel_strides);

  shape.push_back(TapTable::kFields);
  const Tensor table = new_tensor(device, at::kInt, shape);
  const auto store = [&](TapTable::Field field, Value value) {
    op.store({table, table.strides().slice(0, shape.size() - 1), field}, value);
  };
  const auto bits = [&](std::optional<Value> factor) {
    const Value value = factor ? factor->to(at::kFloat) : op.scalar(1, at::kFloat);
    return op.program.apply("float_bits($0)", at::kInt, value);
  };
  store(TapTable::kPosition, select(*tap.valid, tap.position, -1));
  store(TapTable::kWeight, bits(tap.weight));
  store(TapTable::kDivisor, bits(tap.divisor));
  op.submit();
  const int64_t count = kernels::product(outputs);
  const bool has_gaps = std::ranges::any_of(taps, [](const Tap& t) { return t.valid.has_value(); });
  return {{block_to_read(table), count, table.numel() / count / TapTable::kFields, has_gaps,
           tap.weight.has_value(), tap.divisor.has_value()},
          table};
}

}  // namespace

bool run_on_planes(const char* name, Kind kind, const Windows& windows, const Tensor& image,
                   const Tensor& results, const Tensor& indices) {
  const int64_t rank = windows.size(), first = image.dim() - rank;
  const auto [fewer, more] = std::minmax({image.numel(), results.numel()});
  if (fewer == 0 || more < kMinElements || first > 2 ||
      kernels::math_type(image.scalar_type()) != at::kFloat) {
    return false;
  }
  const bool spreads = kind == Kind::Spread;
  const Tensor &source = spreads ? results : image, &target = spreads ? image : results;
  check_same_device(source.device(), target.device());
  if (indices.defined()) check_same_device(source.device(), indices.device());
  Stream& stream = Stream::current(source.get_device());
  const IntArrayRef plane = image.sizes().slice(first), outputs = results.sizes().slice(first);
  const int64_t pixels = kernels::product(plane);
  // With fewer channels, too many lanes and cores would be idle.
  const int64_t min_planes =
      std::max<int64_t>(kMinChannels, stream.device_info().compute_units * 3 / 2);
  if (kernels::uses_gpu_schedules(stream) || pixels > kMaxPixels ||
      image.numel() / pixels < min_planes ||
      most_taps(windows, outputs) > std::max(kSmallTable, more)) {
    return false;
  }

  // What is written, then what is read.
  c10::SmallVector<Tensor, 3> views{as_planes(target, rank)};
  if (indices.defined()) views.push_back(as_planes(indices, rank));
  if (!std::ranges::all_of(views, &Tensor::defined)) return false;
  views.push_back(as_planes(source, rank));
  if (!views.back().defined()) views.back() = as_planes(source.contiguous(), rank);
  // Vectors fill best if they may span samples.
  const auto spans_samples = [](const Tensor& view) {
    return view.stride(0) == view.size(1) * view.stride(1);
  };
  const bool merges = std::ranges::all_of(views, spans_samples);
  const int64_t batch = merges ? 1 : views[0].size(0), channels = image.numel() / pixels / batch;
  if (channels < kMinChannels) return false;

  const DimVector strides = c10::contiguous_strides(plane);
  const auto tabulate_dims = [&](int64_t begin, int64_t count) {
    return tabulate(name, image.device(), c10::ArrayRef<Window>(windows).slice(begin, count),
                    outputs.slice(begin, count), IntArrayRef(strides).slice(begin, count));
  };
  const auto rows = tabulate_dims(0, rank - 1), columns = tabulate_dims(rank - 1, 1);
  const c10::Device device = source.device();
  const kernels::Operand read = array_to_read(device, views.back()).operand;
  const kernels::Operand written = array_to_write(device, views[0]).operand;
  kernels::cpu::run_planes(
      stream,
      {name, kind, batch, channels, pixels, spreads ? written : read, spreads ? read : written,
       indices.defined() ? std::optional(array_to_write(device, views[1]).operand) : std::nullopt,
       rows.first, columns.first});
  return true;
}

}  // namespace npu::aten
