// Two-dimensional float convolutions with one channel to a group, on a CPU device. Their windows
// are too small for a register tile, and their rows too short for a reduction's lanes.
#pragma once

#include "kernels/program.h"

namespace npu::kernels {

struct Depthwise {
  enum Output { kResult, kImage, kWeight };

  // Sizes and strides are those of width, height, channel and batch. Width has a unit stride, and
  // `weight` counts its channels in the last dimension.
  struct Planes {
    Operand operand;
    Dims sizes;
  };

  const char* name;
  Output output;
  Planes image, result, weight;
  // Added to the output, if it is not the weight. Its one stride is the channel's.
  std::optional<Operand> bias;
  std::array<int64_t, 2> stride, padding;  // Of width and height.
};

// Returns false, having done nothing, if the planes or the window are too large.
bool run_depthwise(Stream& stream, const Depthwise& convolution);

}  // namespace npu::kernels
