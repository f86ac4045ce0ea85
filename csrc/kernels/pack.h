#pragma once

#include "kernels/contraction.h"
#include "kernels/launch.h"

namespace npu::kernels {

// Packing reads runs along the hook's first group, runs along its second, or single elements.
enum class Packing { Copies, Transposes, Gathers };
Packing packing_of(const Hook& hook);

// Binds a space for FILL_OFFSETS. It always has four dimensions, so that layouts do not multiply
// a kernel's variants.
void bind_walk(Launch& launch, const char* size_name, const char* stride_name,
               c10::ArrayRef<int64_t> sizes, c10::ArrayRef<int64_t> strides);
// Binds a plain load as the pointer `a`, with a_batch_stride and the spaces m and k.
void bind_in_place(Launch& launch, const Hook& hook);

// Evaluates a load hook into panels of `width` along its first group. The result is dense in the
// order (lane within panel, k, panel, batch). Lanes past the end hold filler.
BlockRef pack(Stream& stream, const Hook& hook, ScalarType type, int width);

}  // namespace npu::kernels
