#pragma once

#include "kernels/contraction.h"

namespace npu::kernels {

// Whether packing must turn the hook's memory order around.
bool packing_transposes(const Hook& hook);

// Evaluates a load hook into panels of `width` along its first dimension, padded with zeros. The
// result is dense in the order (lane within panel, k, panel, batch).
BlockRef pack(Stream& stream, const Hook& hook, ScalarType type, int width);

}  // namespace npu::kernels
