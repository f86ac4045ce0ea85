// Fixes the order of a reduction's arithmetic, before fusion and for either schedule.
#include <algorithm>
#include <cmath>

#include "kernels/layout.h"
#include "kernels/passes.h"
#include "kernels/reduce.h"

namespace npu::kernels {
namespace {

// Parts bound the rounding error of a long sum, and give a single row to several cores.
constexpr int64_t kMaxParts = 256;
constexpr int64_t kPartLength = 1 << 15;
constexpr int64_t kColumnPartLength = 1 << 9;
constexpr int64_t kShortRow = 16;

// Ordered scatters vectorise only along a kept dimension, whatever the layout of their sources.
bool scatters_rows(const Program& program, int dim) {
  return std::ranges::any_of(program.nodes, [&](const Node& node) {
    return node.kind >= Kind::Scatter && program.operands[node.slot].strides[dim] == 1;
  });
}

}  // namespace

ReducePlan plan_reduction(Program& program) {
  Dims reduced, kept;
  for (int d = 0; d < std::ssize(program.sizes); ++d) {
    if (program.sizes[d] != 1) (program.reduced >> d & 1 ? reduced : kept).push_back(d);
  }
  // Sorting would change which of two colliding writes comes last.
  Dims sorted = reduced;
  const Operand* lead = sort_by_strides(program, scatters(program) ? sorted : reduced, false);
  if (!lead && scatters(program) && !reduced.empty()) {
    sorted = {reduced[0]};
    lead = sort_by_strides(program, sorted, false);
  }
  sort_by_strides(program, kept, false);
  const auto stride = [&](int64_t d) { return std::abs(lead->strides[d]); };
  const bool rows_are_nearer =
      !kept.empty() && (reduced.empty() || !lead || scatters_rows(program, kept[0]) ||
                        (stride(kept[0]) != 0 && stride(kept[0]) < stride(reduced[0])));
  const bool rows_are_as_near =
      !rows_are_nearer && !kept.empty() && stride(kept[0]) == stride(reduced[0]);

  ReducePlan plan;
  Dims order = reduced;
  order.append(kept);
  permute(program, order);
  plan.reduced_rank = coalesce(program, 0, reduced.size());
  coalesce(program, plan.reduced_rank, kept.size());
  program.reduced = (uint64_t{1} << plan.reduced_rank) - 1;
  plan.period = program.sizes[0];
  const int64_t columns = program.sizes[plan.reduced_rank];
  const int64_t length = product(c10::IntArrayRef(program.sizes).slice(0, plan.reduced_rank));
  // A small window that moves one element at a time, as in a depthwise convolution.
  const bool slides = rows_are_as_near && plan.period < std::min(kShortRow, columns + 1);
  plan.lanes_are_rows = rows_are_nearer ? columns >= 4 || plan.period < kShortRow
                                        : (length < kShortRow && columns >= kShortRow) || slides;

  // Each part merges the totals of all parts, so their number must stay below their length.
  const int64_t parts = plan.lanes_are_rows
                            ? std::min<int64_t>(length / kColumnPartLength, std::sqrt(length) / 4)
                            : length / kPartLength;
  plan.part_length = round_up(
      ceil_div(length, scatters(program) ? 1 : std::clamp<int64_t>(parts, 1, kMaxParts)), 64);
  return plan;
}

}  // namespace npu::kernels
