#include "kernels/gpu/indexing.h"

#include <algorithm>
#include <bit>

#include "runtime/settings.h"

namespace npu::kernels::gpu {

using c10::str;

bool fits_32_bits(int64_t count) {
  return count < (1 << 30) - (1 << 20);
}

bool fits_32_bits(const Program& program) {
  int64_t points = 1;
  for (int64_t size : program.sizes) points *= std::max<int64_t>(size, 1);
  return fits_32_bits(points) && std::ranges::all_of(program.operands, [&](const Operand& operand) {
           int64_t span = 0;
           for (size_t d = 0; d < program.sizes.size(); ++d) {
             // An index may have any stride, so the product could overflow.
             if (program.sizes[d] <= 1) continue;
             if (!fits_32_bits(std::max(operand.strides[d], ~operand.strides[d]))) return false;
             span += (program.sizes[d] - 1) * std::abs(operand.strides[d]);
           }
           return fits_32_bits(span);
         });
}

Indexing::Indexing(Launch& launch, bool fits_32_bits)
    : launch_(launch),
      type_(fits_32_bits && !settings.debug_index64 ? ScalarType::Int : ScalarType::Long) {
  launch.define("INDEX_BITS", type_ == ScalarType::Int ? 32 : 64);
}

// With s = ceil(log2 d) and m = ceil(2^(31 + s) / d), n / d is n m >> (31 + s) for all n < 2^31
// (Granlund and Montgomery, 1994). The word holds s above m.
int64_t Indexing::encode_divisor(int64_t value) const {
  value = std::max<int64_t>(value, 1);
  if (type_ == ScalarType::Long) return value;
  const int64_t shift = std::bit_width<uint64_t>(value - 1);
  return shift << 32 | ceil_div(int64_t{1} << (31 + shift), value);
}

void Indexing::bind(const Program& program, int lane_dim) {
  kernels::bind(launch_, program, lane_dim, type_);
}

void Indexing::bind_split(const Program& program, int first, int last) {
  launch_.key(std::array<int8_t, 2>{int8_t(first), int8_t(last)});
  for (int d = first; d + 1 < last; ++d) divisor({"divisor", d}, program.sizes[d]);
}

std::string split(int first, int last, const std::string& index) {
  if (first >= last) return "";
  std::string text = str("c", first, " = ", index, ";");
  for (int d = first; d + 1 < last; ++d) {
    text += str(" c", d + 1, " = DIVIDE(c", d, ", divisor", d, "); c", d, " -= c", d + 1, " * size",
                d, ";");
  }
  return text;
}

std::string kernel_body(const char* name, at::jit::TemplateEnv& env) {
  env.s("teams", fill_template("gpu/teams.cl", env));
  return fill_template("gpu/common.cl", env) + fill_template(str("gpu/", name).c_str(), env);
}

}  // namespace npu::kernels::gpu
