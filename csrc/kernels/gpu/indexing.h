// Index arithmetic. A GPU has 32-bit integer units and no divider, so kernels count in the type
// `idx`, which is 32 bits wide where that is enough, and then divide by multiplying.
#pragma once

#include "kernels/program_source.h"

namespace npu::kernels::gpu {

// Whether the number of points and every offset fit, with room for threads beyond the end.
bool fits_32_bits(const Program& program);
bool fits_32_bits(int64_t count);

class Indexing {
 public:
  Indexing(Launch& launch, bool fits_32_bits);

  // Adds an argument of type idx, and returns its position.
  int word(Name name, int64_t value) { return launch_.word(name, value, type_); }
  // Adds an argument for DIVIDE, and returns its position.
  int divisor(Name name, int64_t value) { return launch_.word(name, encode_divisor(value)); }
  int64_t encode_divisor(int64_t value) const;

  void bind(const Program& program, int lane_dim);
  // Adds what split() needs for these dimensions.
  void bind_split(const Program& program, int first, int last);

 private:
  Launch& launch_;
  ScalarType type_;
};

// Statements that set the coordinates of dimensions [first, last) from a linear index.
std::string split(int first, int last, const std::string& index);

// Fills in a template of source/gpu, after the definitions that they all use.
std::string kernel_body(const char* name, at::jit::TemplateEnv& env);

}  // namespace npu::kernels::gpu
