// Samples an image at the points of a grid. The taps of a point are written out in the program, so
// that they share the work of locating it.
#include <ATen/native/GridSamplerUtils.h>

#include "aten/compat.h"
#include "aten/registration.h"
#include "aten/tensors.h"

namespace npu::aten {
namespace {

using at::DimVector;
using Interpolation = at::native::detail::GridSamplerInterpolation;
using Padding = at::native::detail::GridSamplerPadding;

constexpr double kCubicSlope = -0.75;

// A coordinate in pixels, and its derivative by the grid's.
struct Place {
  Value at, slope;
};

struct Corner {
  Value offset, valid, weight;
  // The weight's derivative by the grid's coordinate, for each dimension so far.
  c10::SmallVector<Value, 3> slopes;
};
using Corners = std::vector<Corner>;

// The iteration space is the output's: [batch, channel, points...].
class Sampler {
 public:
  Sampler(int64_t rank, const Tensor& input, const Tensor& grid, int64_t interpolation,
          int64_t padding, bool align_corners)
      : grid_(grid),
        interpolation_(static_cast<Interpolation>(interpolation)),
        padding_(static_cast<Padding>(padding)),
        align_corners_(align_corners) {
    at::native::check_grid_sampler_common(input, grid);
    rank == 2 ? at::native::check_grid_sampler_2d(input, grid)
              : at::native::NPU_CHECK_GRID_SAMPLER_3D(input, grid, interpolation);
    TORCH_CHECK(interpolation >= 0 && interpolation <= 2 && padding >= 0 && padding <= 2,
                "grid_sampler(): unknown interpolation or padding mode");
    TORCH_CHECK_NOT_IMPLEMENTED(input.is_floating_point(), "grid_sampler not implemented for '",
                                input.scalar_type(), "'");
    TORCH_CHECK(input.dtype() == grid.dtype(), "expected scalar type ", input.scalar_type(),
                " but found ", grid.scalar_type());
    shape.assign(grid.sizes().begin(), grid.sizes().end() - 1);
    shape.insert(shape.begin() + 1, input.size(1));
  }

  bool is_nearest() const { return interpolation_ == Interpolation::Nearest; }

  // To a point's coordinates, in a tensor with the grid's shape.
  DimVector point_strides(const Tensor& grid) const {
    DimVector strides(grid.strides().slice(0, grid.dim() - 1));
    strides.insert(strides.begin() + 1, 0);
    return strides;
  }
  // The grid lists the image's dimensions from the last to the first.
  int64_t coordinate_offset(const Tensor& grid, int64_t dim) const {
    return (grid.dim() - 1 - dim) * grid.stride(-1);
  }
  DimVector channel_strides(const Tensor& image) const {
    DimVector strides(image.strides().slice(0, 2));
    strides.resize(shape.size(), 0);
    return strides;
  }

  Corners corners(Op& op, const Tensor& image) const {
    Corners all = taps(op, image, 2);
    for (int64_t dim = 3; dim < image.dim(); ++dim) {
      const Corners along = taps(op, image, dim);
      Corners joined;
      for (const Corner& a : all) {
        for (const Corner& b : along) {
          Corner both{
              a.offset + b.offset, test("$0 & $1", {a.valid, b.valid}), a.weight * b.weight, {}};
          for (Value slope : a.slopes) both.slopes.push_back(slope * b.weight);
          both.slopes.push_back(a.weight * b.slopes[0]);
          joined.push_back(both);
        }
      }
      all = std::move(joined);
    }
    return all;
  }

  DimVector shape;

 private:
  Place pad(Place place, int64_t size) const {
    if (padding_ == Padding::Zeros) return place;
    if (padding_ == Padding::Reflection) {
      const double edge = align_corners_ ? 0 : -0.5;
      const Value wrapped =
          compute("m_fma(-$1, m_rint($0 / $1), $0)", {place.at - edge, 2 * (size - 1 - 2 * edge)});
      place = {compute("m_abs($0) + $1", {wrapped, edge}),
               compute("$0 < 0 ? -$1 : $1", {wrapped, place.slope})};
    }
    // NaN goes to 0.
    return {compute("$0 > 0 ? m_min($0, $1) : 0", {place.at, size - 1}),
            compute("$0 > 0 && $0 < $1 ? $2 : 0", {place.at, size - 1, place.slope})};
  }

  Corners taps(Op& op, const Tensor& image, int64_t dim) const {
    const int64_t size = image.size(dim);
    const Value given = op.load({grid_, point_strides(grid_), coordinate_offset(grid_, dim)});
    const Value scale = op.scalar((size - align_corners_) / 2.0, given.type());
    Place place{(given + 1) * scale - (align_corners_ ? 0.0 : 0.5), scale};

    Corners taps;
    const auto add = [&](Value pixel, Value weight, Value slope) {
      const Value valid = test("($0 >= 0) & ($0 < $1)", {pixel, size});
      const Value offset = select(valid, pixel, 0).to(at::kLong) * image.stride(dim);
      taps.push_back({offset, valid, weight, {slope}});
    };
    if (interpolation_ == Interpolation::Bicubic) {
      // Here each tap is padded, and not the point.
      const Value below = compute("m_floor($0)", {place.at});
      for (int tap = -1; tap <= 2; ++tap) {
        const Value pixel = below + tap, distance = place.at - pixel;
        add(pad({pixel, scale}, size).at, compute("rare_cubic($0, $1)", {distance, kCubicSlope}),
            compute("rare_cubic_slope($0, $1)", {distance, kCubicSlope}) * scale);
      }
      return taps;
    }
    place = pad(place, size);
    if (is_nearest()) {
      add(compute("m_rint($0)", {place.at}), op.scalar(1, given.type()),
          op.scalar(0, given.type()));
    } else {
      const Value below = compute("m_floor($0)", {place.at});
      Value fraction = place.at - below;
      // As on the CPU, a point that is not finite is outside a volume, but NaN in an image.
      if (image.dim() == 5) fraction = compute("$0 == $0 ? $0 : 0", {fraction});
      add(below, compute("1 - $0", {fraction}), compute("-$0", {place.slope}));
      add(below + 1, fraction, place.slope);
    }
    return taps;
  }

  const Tensor& grid_;
  Interpolation interpolation_;
  Padding padding_;
  bool align_corners_;
};

template <class Factor>
Value weighted_sum(Op& op, const Walk& image, const Corners& corners, Factor factor) {
  std::optional<Value> sum;
  for (const Corner& corner : corners) {
    const Value term = op.gather(image, corner.offset, corner.valid) * factor(corner);
    sum = sum ? *sum + term : term;
  }
  return *sum;
}

template <int kRank>
Tensor forward(const Tensor& input, const Tensor& grid, int64_t interpolation, int64_t padding,
               bool align_corners) {
  const Sampler sampler(kRank, input, grid, interpolation, padding, align_corners);
  Tensor out = new_tensor(input.device(), input.scalar_type(), sampler.shape);
  Op op("grid_sampler", input.device(), sampler.shape);
  op.store(out, weighted_sum(op, {input, sampler.channel_strides(input)},
                             sampler.corners(op, input), [](auto& c) { return c.weight; }));
  op.submit();
  return out;
}

Tensor input_gradient(const Sampler& sampler, const Tensor& grad, const Tensor& input) {
  const Tensor sums =
      new_tensor(input.device(), kernels::math_type(input.scalar_type()), input.sizes()).zero_();
  const DimVector point_dims = input.dim() == 4 ? DimVector{2, 3} : DimVector{2, 3, 4};
  Op op("grid_sampler_backward", input.device(), sampler.shape, point_dims);
  const Value g = op.load(grad);
  for (const Corner& corner : sampler.corners(op, sums)) {
    op.scatter({sums, sampler.channel_strides(sums)}, corner.offset, g * corner.weight,
               corner.valid, true);
  }
  op.submit();
  return sums.to(input.scalar_type());
}

Tensor grid_gradient(const Sampler& sampler, const Tensor& grad, const Tensor& input,
                     const Tensor& grid) {
  Tensor out = new_tensor(grid.device(), grid.scalar_type(), grid.sizes());
  if (sampler.is_nearest()) return out.zero_();
  Op op("grid_sampler_backward", input.device(), sampler.shape, {1});
  const Corners corners = sampler.corners(op, input);
  const Value g = op.load(grad);
  for (int64_t dim = 2; dim < input.dim(); ++dim) {
    const Value slope = weighted_sum(op, {input, sampler.channel_strides(input)}, corners,
                                     [&](auto& c) { return c.slopes[dim - 2]; });
    op.store({out, sampler.point_strides(out), sampler.coordinate_offset(out, dim)},
             op.reduce(Reducer::Sum, g * slope));
  }
  op.submit();
  return out;
}

template <int kRank>
std::tuple<Tensor, Tensor> backward(const Tensor& grad, const Tensor& input, const Tensor& grid,
                                    int64_t interpolation, int64_t padding, bool align_corners,
                                    std::array<bool, 2> wanted) {
  const Sampler sampler(kRank, input, grid, interpolation, padding, align_corners);
  TORCH_CHECK(grad.sizes() == IntArrayRef(sampler.shape),
              "grid_sampler(): expected grad_output to have sizes ", IntArrayRef(sampler.shape),
              " but got grad_output with sizes ", grad.sizes());
  // As on the CPU, the grid's gradient is always defined.
  return {wanted[0] ? input_gradient(sampler, grad, input) : Tensor(),
          grid_gradient(sampler, grad, input, grid)};
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  implement(library, "grid_sampler_2d", forward<2>);
  implement(library, "grid_sampler_3d", forward<3>);
  implement(library, "grid_sampler_2d_backward", backward<2>);
  implement(library, "grid_sampler_3d_backward", backward<3>);
}

}  // namespace
}  // namespace npu::aten
