#pragma once

#include "kernels/program.h"

namespace npu::kernels {

// Both blocks hold `rows` dense rows of `length` 64-bit integers. Starts each row of `order` with
// the positions of that row's `wanted` smallest keys, in stable order. Destroys the keys.
void sort_rows(Stream& stream, const char* name, const Block* keys, const Block* order,
               int64_t rows, int64_t length, int64_t wanted);

}  // namespace npu::kernels
