// How threads are grouped, and how they share rows.
#pragma once

#include "kernels/launch.h"

namespace npu::kernels::gpu {

// A power of two that the device allows, and that leaves each thread 64 bytes of local memory.
int group_size(const Stream& stream);
// About how many groups the device can run side by side, at one to a compute unit.
int64_t compute_units(const Stream& stream);
// How many threads hide the latency of memory.
int64_t threads_to_fill(const Stream& stream);

// A thread that walks along a row takes this many neighbouring elements at a time.
constexpr int kRowLanes = 4;

// Each row is cut into parts, and a team of threads in one group takes each part.
struct Teams {
  int64_t rows;
  int64_t row_length;
  // Neighbouring threads take neighbouring rows. Otherwise they are members of one team.
  bool across;
  int64_t size;
  int64_t parts;
  int64_t part_length;

  static Teams one_thread_to_a_row(int64_t rows, int64_t row_length, bool across);
  static Teams for_rows(const Stream& stream, int64_t rows, int64_t row_length, bool across);

  int lanes() const { return across ? 1 : kRowLanes; }
};

class Indexing;

// Adds what source/gpu/teams.cl uses, and returns how many groups one part of every row takes.
int64_t bind(Launch& launch, Indexing& indexing, const Teams& teams);

}  // namespace npu::kernels::gpu
