// Float attention in one kernel, whose scores never leave the first-level cache.
#pragma once

#include "kernels/array.h"

namespace npu::kernels::cpu {

constexpr int64_t kMaxAttentionFeatures = 256;

// Dimensions are feature, position, head and batch. Features have a unit stride, and their number
// is a multiple of the vector width.
struct Attention {
  struct Gradients {
    Array out, query, key, value;
    // The output was rounded to half precision, which the gradients would magnify. It is not read.
    bool out_is_rounded;
  };

  const char* name;
  Array query, key, value, out;
  // Has a single feature.
  Array logsumexp;
  // Its features are the keys, with any stride.
  std::optional<Array> mask;
  float scale;
  bool causal;
};

// Writes `out` and `logsumexp`.
void attend(Stream& stream, const Attention& attention);
// Reads those two and the first gradient. Only heads of keys run in parallel.
void find_gradients(Stream& stream, const Attention& attention, const Attention::Gradients& grads);

}  // namespace npu::kernels::cpu
