#include "kernels/gpu/grid.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "kernels/gpu/indexing.h"

namespace npu::kernels::gpu {
namespace {

// This many neighbouring threads make one full memory transaction.
constexpr int64_t kCoalesced = 32;
// Bounds the rounding error of one thread's sum.
constexpr int64_t kMaxSteps = 512;
// Parts cost a launch for each pass, which takes about as long as this many steps.
constexpr int64_t kStepsWorthAPart = 16;

int64_t power_below(int64_t value) {
  return std::bit_floor<uint64_t>(std::max<int64_t>(value, 1));
}

int64_t power_above(int64_t value) {
  return std::bit_ceil<uint64_t>(value);
}

}  // namespace

int group_size(const Stream& stream) {
  const driver::DeviceInfo& device = stream.device_info();
  return power_below(std::min<int64_t>(
      {256, device.max_group_size, static_cast<int64_t>(device.local_memory / 64)}));
}

int64_t compute_units(const Stream& stream) {
  const driver::DeviceInfo& device = stream.device_info();
  // A CPU runs these schedules only to test them, and must take the same paths on every machine.
  return device.kind == driver::DeviceKind::Cpu ? 8 : device.compute_units;
}

int64_t threads_to_fill(const Stream& stream) {
  return 2048 * compute_units(stream);
}

Teams Teams::one_thread_to_a_row(int64_t rows, int64_t row_length, bool across) {
  return {rows, row_length, across, 1, 1, row_length};
}

Teams Teams::for_rows(const Stream& stream, int64_t rows, int64_t row_length, bool across) {
  Teams teams = one_thread_to_a_row(rows, row_length, across);
  if (row_length == 0) return teams;
  const int64_t group = group_size(stream), steps = ceil_div(row_length, teams.lanes());
  const int64_t wanted =
      std::max(ceil_div(threads_to_fill(stream), rows), ceil_div(steps, kMaxSteps));
  if (across) {
    teams.size =
        power_below(std::min({wanted, steps / 8, group / std::min(power_above(rows), kCoalesced)}));
  } else {
    // With few steps to a thread, the row is still in the cache for the next pass.
    teams.size =
        std::min({std::max<int64_t>(power_above(steps / 4), 8), power_above(steps), group});
  }
  // Every team merges the totals of all parts, which must not take longer than its own part did.
  const int64_t parts = std::min({wanted / teams.size, steps / teams.size / kStepsWorthAPart,
                                  static_cast<int64_t>(std::sqrt(steps))});
  teams.part_length =
      round_up(ceil_div(row_length, std::max<int64_t>(parts, 1)), teams.size * teams.lanes());
  teams.parts = ceil_div(row_length, teams.part_length);
  return teams;
}

int64_t bind(Launch& launch, Indexing& indexing, const Teams& teams) {
  const int group = group_size(launch.stream());
  const int64_t row_groups = ceil_div(teams.rows, group / teams.size);
  launch.set_group_size(group);
  launch.define("ACROSS", teams.across);
  launch.define("LANES", teams.lanes());
  launch.word("team_shift", std::countr_zero<uint64_t>(teams.size), ScalarType::Int);
  launch.word("row_groups", row_groups, ScalarType::Int);
  launch.word("parts", teams.parts, ScalarType::Int);
  indexing.word("rows", teams.rows);
  indexing.word("row_length", teams.row_length);
  indexing.word("part_length", teams.part_length);
  return row_groups;
}

}  // namespace npu::kernels::gpu
