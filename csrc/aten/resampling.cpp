// Bicubic and antialiased interpolation. The filters are wide, so they run along one dimension at a
// time, with their weights in a table.
#include "aten/resampling.h"

#include <ATen/native/UpSample.h>

#include "aten/structured.h"
#include "aten/tensors.h"
#include "aten/windows.h"

namespace npu::aten {
namespace {

using Scale = std::optional<double>;

struct Filter {
  const char* weight;  // At the distance $0.
  int radius;
  // Widens the filter as far as the image shrinks, and drops the taps beyond the edge.
  bool antialias;
};

constexpr const char* kTent = "m_max(1 - m_abs($0), ($T)0)";
constexpr Filter kLinear{kTent, 1, false};
constexpr Filter kCubic{"rare_cubic($0, ($T)-0.75)", 2, false};
constexpr Filter kSmoothLinear{kTent, 1, true};
constexpr Filter kSmoothCubic{"rare_cubic($0, ($T)-0.5)", 2, true};
constexpr Filter kSmoothLanczos{"rare_lanczos($0)", 3, true};

// A filter along one dimension.
class Axis {
 public:
  Axis(const Filter& filter, bool corners, int64_t inputs, int64_t outputs, Scale given,
       ScalarType type)
      : filter_(filter), corners_(corners), inputs_(inputs), outputs_(outputs), type_(type) {
    scale_ = type == at::kDouble
                 ? at::native::area_pixel_compute_scale<double>(inputs, outputs, corners, given)
                 : at::native::area_pixel_compute_scale<float>(inputs, outputs, corners, given);
    stretch_ = filter.antialias ? std::max(scale_, 1.0) : 1;
    taps_ = std::min<double>(2 * std::ceil(filter.radius * stretch_) + filter.antialias, inputs);
  }

  // [outputs, taps]
  Tensor weights(c10::Device device) const {
    Tensor table = new_tensor(device, type_, {outputs_, taps_});
    Op op("upsample", device, table.sizes(), {1});
    const Value output = op.coordinate(0);
    const Tap tap = locate(output, op.coordinate(1));
    const Value pixel = tap.position.to(type_), middle = center(output);
    Value weight = op.scalar(0, type_);
    if (filter_.antialias) {
      weight = select(*tap.valid, compute(filter_.weight, {(pixel - middle + 0.5) / stretch_}), 0);
      weight = compute("$1 == 0 ? $0 : $0 / $1", {weight, op.reduce(Reducer::Sum, weight)});
    } else {
      // A pixel at the edge also takes the weights of those beyond it.
      for (int k = 1 - filter_.radius; k <= filter_.radius; ++k) {
        const Value source = compute("m_floor($0)", {middle}) + k;
        weight = weight +
                 compute("m_clamp($0, ($T)0, $1) == $2 ? $3 : 0",
                         {source, inputs_ - 1, pixel, compute(filter_.weight, {middle - source})});
      }
    }
    op.store(table, weight);
    op.submit();
    return table;
  }

  Window window(const Tensor& weights) const {
    return {taps_, [*this, weights](Op& op, Value output, Value number) {
              Tap tap = locate(output, number);
              const at::DimVector fixed(op.program.sizes.size(), 0);
              tap.weight = op.gather({weights, fixed}, output * taps_ + number, *tap.valid);
              return tap;
            }};
  }

 private:
  Value center(Value output) const {
    const double inset = corners_ && !filter_.antialias ? 0 : 0.5;
    return (output.to(type_) + inset) * scale_ - (filter_.antialias ? 0 : inset);
  }

  Tap locate(Value output, Value number) const {
    const Value middle = center(output);
    const double reach = filter_.radius * stretch_, shift = filter_.antialias ? 0.5 : 1;
    const auto bound = [&](double side, int64_t least, int64_t most) {
      return compute("m_clamp(m_floor($0 + $1 + $2), $3, $4)", {middle, side, shift, least, most})
          .to(at::kLong);
    };
    const Value position = bound(-reach, 0, inputs_ - 1) + number;
    return {position,
            test("(u64)$0 < (u64)$1 && $0 < $2", {position, inputs_, bound(reach, 1, inputs_)})};
  }

  Filter filter_;
  bool corners_;
  int64_t inputs_, outputs_, taps_;
  ScalarType type_;
  double scale_, stretch_;
};

// The CPU keeps the weights for bytes in 16 bits, with as many after the point as fit.
void round_to_fixed_point(const Tensor& weights) {
  const Tensor largest = weights.max();
  Op op("upsample", weights.device(), weights.sizes());
  const Value unit = compute("m_rint(m_exp2(m_min(m_ceil(m_log2($1 / $0)) - 1, ($T)22)))",
                             {op.load(largest), 32767.5});
  op.store(weights,
           compute("m_trunc($0 * $1 + m_copysign(($T)0.5, $0)) / $1", {op.load(weights), unit}));
  op.submit();
}

// Applies the filter from `from` to `to`, or its transpose if this is the `backward` pass.
void resample(const Filter& filter, bool corners, std::array<Scale, 2> scales, const Tensor& from,
              const Tensor& to, bool backward = false) {
  const bool bytes = from.scalar_type() == at::kByte && !backward;
  TORCH_CHECK_NOT_IMPLEMENTED(bytes || from.is_floating_point(), "upsample not implemented for '",
                              from.scalar_type(), "'");
  check_same_device(from.device(), to.device());
  const ScalarType type = !bytes                        ? kernels::math_type(from.scalar_type())
                          : has_fp64(from.get_device()) ? at::kDouble
                                                        : at::kFloat;
  Tensor image = from.to(type);
  for (const int64_t dim : {3, 2}) {
    if (from.size(dim) == to.size(dim) && (filter.antialias || bytes)) continue;
    const Axis axis(filter, corners, (backward ? to : from).size(dim),
                    (backward ? from : to).size(dim), scales[dim - 2], type);
    const Tensor weights = axis.weights(from.device());
    if (bytes) round_to_fixed_point(weights);
    Windows windows(2, {1, [](Op&, Value output, Value) { return Tap{output}; }});
    windows[dim - 2] = axis.window(weights);

    at::DimVector shape(image.sizes());
    shape[dim] = to.size(dim);
    const Tensor next = new_tensor(from.device(), type, shape);
    (backward ? sum_windows_backward : sum_windows)("upsample", windows, image, next);
    image = bytes ? next.add_(0.5).floor_().clamp_(0, 255) : next;
  }
  to.copy_(image);
}

}  // namespace

void interpolate_bytes(const Tensor& input, bool corners, Scale h, Scale w, const Tensor& output) {
  resample(kLinear, corners, {h, w}, input, output);
}

NPU_STRUCTURED(upsample_bicubic2d)(const Tensor& self, IntArrayRef, bool corners, Scale h, Scale w,
                                   const Tensor& out) {
  resample(kCubic, corners, {h, w}, self, out);
}

NPU_STRUCTURED(upsample_bicubic2d_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                            bool corners, Scale h, Scale w, const Tensor& out) {
  resample(kCubic, corners, {h, w}, grad, out, /*backward=*/true);
}

NPU_STRUCTURED(_upsample_bilinear2d_aa)(const Tensor& self, IntArrayRef, bool corners, Scale h,
                                        Scale w, const Tensor& out) {
  resample(kSmoothLinear, corners, {h, w}, self, out);
}

NPU_STRUCTURED(_upsample_bilinear2d_aa_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                                 bool corners, Scale h, Scale w,
                                                 const Tensor& out) {
  resample(kSmoothLinear, corners, {h, w}, grad, out, /*backward=*/true);
}

NPU_STRUCTURED(_upsample_bicubic2d_aa)(const Tensor& self, IntArrayRef, bool corners, Scale h,
                                       Scale w, const Tensor& out) {
  resample(kSmoothCubic, corners, {h, w}, self, out);
}

NPU_STRUCTURED(_upsample_bicubic2d_aa_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                                bool corners, Scale h, Scale w, const Tensor& out) {
  resample(kSmoothCubic, corners, {h, w}, grad, out, /*backward=*/true);
}

NPU_STRUCTURED(_upsample_lanczos2d_aa)(const Tensor& self, IntArrayRef, bool corners, Scale h,
                                       Scale w, const Tensor& out) {
  resample(kSmoothLanczos, corners, {h, w}, self, out);
}

NPU_STRUCTURED(_upsample_lanczos2d_aa_backward)(const Tensor& grad, IntArrayRef, IntArrayRef,
                                                bool corners, Scale h, Scale w, const Tensor& out) {
  resample(kSmoothLanczos, corners, {h, w}, grad, out, /*backward=*/true);
}

}  // namespace npu::aten
