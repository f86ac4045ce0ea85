#include "aten/product.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "aten/libraries.h"
#include "aten/producers.h"
#include "kernels/contraction.h"
#include "kernels/cpu/thin_contraction.h"

namespace npu::aten {
namespace {

// Up to these sizes a register tile would hold mostly filler.
constexpr int64_t kThinSide = 4;
constexpr int64_t kTinyVolume = 512;

int64_t extent(const Axes& axes) {
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.size;
  return count;
}

// Drops axes of one step and puts the rest in memory order, slowest first.
void arrange(Axes& axes, int64_t Axis::* stride) {
  axes.erase(std::ranges::remove(axes, 1, &Axis::size).begin(), axes.end());
  std::ranges::sort(axes, std::greater(), stride);
}

// An iteration space: the batch, then groups of axes.
class Space {
 public:
  Space(const Axis& batch, std::initializer_list<const Axes*> groups) : axes_{batch} {
    for (const Axes* group : groups) axes_.append(group->begin(), group->end());
  }

  at::DimVector operator[](int64_t Axis::* field) const {
    at::DimVector values;
    for (const Axis& axis : axes_) values.push_back(axis.*field);
    return values;
  }

 private:
  c10::SmallVector<Axis, 13> axes_;
};

Value load_left(Op& op, const Product& p, const Space& space) {
  return op.load({p.left, space[&Axis::left], p.left_offset});
}

Value load_right(Op& op, const Product& p, const Space& space) {
  return op.load({p.right, space[&Axis::right], p.right_offset});
}

void store_result(Op& op, const Product& p, const Space& space, Value sum) {
  if (!p.alpha.equal(1)) sum = compute("m_mul($0, $1)", {sum, p.alpha});
  // As in BLAS, a zero beta also hides NaN and infinity.
  if (p.addend && !p.beta.equal(0)) {
    const Value addend = op.load({*p.addend, space[&Axis::addend]});
    sum = p.beta.equal(1) ? compute("m_add($0, $1)", {sum, addend})
                          : compute("m_fma($0, $1, $2)", {addend, p.beta, sum});
  }
  op.store({p.out, space[&Axis::out], p.out_offset}, p.activation ? p.activation(sum) : sum);
}

void store_empty_sum(const Product& p) {
  const Space space(p.batch, {&p.rows, &p.columns});
  Op op(p.name, p.out.device(), space[&Axis::size]);
  store_result(op, p, space, op.scalar(0, p.out.scalar_type()));
  op.submit();
}

void multiply_by_reduction(const Product& p) {
  const Space space(p.batch, {&p.rows, &p.columns, &p.depth});
  at::DimVector reduced(p.depth.size());
  std::iota(reduced.begin(), reduced.end(), 1 + p.rows.size() + p.columns.size());
  Op op(p.name, p.out.device(), space[&Axis::size], reduced);
  // The schedule follows the layout of the first load, which should be the larger operand.
  const bool left_leads = extent(p.rows) >= extent(p.columns);
  const Value first = (left_leads ? load_left : load_right)(op, p, space);
  const Value second = (left_leads ? load_right : load_left)(op, p, space);
  const Value term = compute("m_mul($0, $1)", {first, second});
  store_result(op, p, space, reduced.empty() ? term : op.reduce(Reducer::Sum, term));
  op.submit();
}

void multiply_by_tiles(const Product& p, ScalarType type) {
  const Space left_space(p.batch, {&p.depth, &p.rows}),
      right_space(p.batch, {&p.depth, &p.columns});
  const Space out_space(p.batch, {&p.rows, &p.columns});
  Op left(p.name, p.out.device(), left_space[&Axis::size]);
  Op right(p.name, p.out.device(), right_space[&Axis::size]);
  Op out(p.name, p.out.device(), out_space[&Axis::size]);
  load_left(left, p, left_space);
  load_right(right, p, right_space);
  store_result(out, p, out_space, out.program.input(type));
  const int m_rank = p.rows.size(), n_rank = p.columns.size();
  kernels::Contraction contraction{.a = {std::move(left.program), m_rank},
                                   .b = {std::move(right.program), n_rank},
                                   .out = {std::move(out.program), n_rank},
                                   .type = type};
  auto producer = kernels::make_producer(contraction);
  submit(out.stream(), std::move(contraction.out.program), std::move(producer));
}

// A CPU device has a kernel that streams one large matrix past a few rows.
bool streams_matrix(const Product& p) {
  constexpr int64_t kShortestSide = 64, kSmallestMatrix = 1 << 14;
  const int64_t side = std::max(extent(p.rows), extent(p.columns)), k = extent(p.depth);
  return std::max({p.rows.size(), p.columns.size(), p.depth.size()}) == 1 &&
         std::min(side, k) >= kShortestSide && side * k >= kSmallestMatrix &&
         k <= kernels::cpu::kMaxThinDepth &&
         !kernels::uses_gpu_schedules(Stream::current(p.out.get_device()));
}

// The images of a 1x1 convolution are each a dense matrix, though together they are not one.
void batch_dense_rows(Product& p) {
  constexpr int64_t kLongRun = 128;
  if (p.batch.size != 1 || p.rows.size() < 2) return;
  int64_t run = 1;
  for (const Axis& axis : p.rows | std::views::drop(1) | std::views::reverse) {
    if (axis.left != run || axis.out != run) return;
    run *= axis.size;
  }
  if (run < kLongRun) return;
  p.batch = p.rows.front();
  p.rows.erase(p.rows.begin());
}

}  // namespace

Value relu(Value x) {
  return compute("m_max($0, ($T)0)", {x});
}

void multiply(Product p) {
  const int64_t m = extent(p.rows), n = extent(p.columns), k = extent(p.depth);
  if (m == 0 || n == 0 || p.batch.size == 0) return;
  arrange(p.rows, &Axis::out);
  arrange(p.columns, &Axis::out);
  arrange(p.depth, &Axis::right);
  if (m * n > 1 && m * n * k > kTinyVolume && !p.alpha.equal(0) && multiply_by_library(p)) return;
  const ScalarType type = kernels::math_type(p.out.scalar_type());
  if (k == 0 || p.alpha.equal(0)) {
    store_empty_sum(p);
  } else if (!c10::isFloatingType(type) || (std::min(m, n) <= kThinSide && !streams_matrix(p)) ||
             k == 1 || m * n * k <= kTinyVolume) {
    multiply_by_reduction(p);
  } else {
    batch_dense_rows(p);
    multiply_by_tiles(p, type);
  }
}

}  // namespace npu::aten
