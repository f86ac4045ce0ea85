#include "kernels/cost.h"

#include <cctype>

namespace npu::kernels {
namespace {

// A simple operation on whole vectors costs 1, and this many make one of work_items_for's units.
constexpr int64_t kVectorOperationsPerUnit = 24;
constexpr int64_t kContiguousAccess = 3;
constexpr int64_t kScatteredAccess = 48;
constexpr int64_t kCostlyFunction = 20;
// Starting and ending a run of lanes.
constexpr int64_t kRun = 400;

// These take a few instructions. Any other function counts as costly, a user's too.
constexpr std::string_view kCheapFunctions[] = {
    "m_add",       "m_mul",        "m_sub",         "m_fma",       "m_max",
    "m_min",       "m_sqrt",       "m_abs",         "m_neg",       "m_sign",
    "m_copysign",  "m_clamp",      "m_lerp",        "m_floor",     "m_ceil",
    "m_trunc",     "m_rint",       "m_div_trunc",   "m_div_floor", "m_fmod",
    "m_remainder", "m_shift_left", "m_shift_right", "float_bits",  "double_bits"};

bool is_in_name(unsigned char character) {
  return std::isalnum(character) || character == '_';
}

}  // namespace

bool is_costly(const Node& node) {
  if (!node.formula) return false;
  const char* word = node.formula;
  for (const char* at = word; *at; ++at) {
    if (is_in_name(*at)) continue;
    const bool is_call = *at == '(' && at != word;
    if (is_call &&
        std::ranges::find(kCheapFunctions, std::string_view(word, at)) == std::end(kCheapFunctions))
      return true;
    word = at + 1;
  }
  return false;
}

int64_t cost_of(const Program& program, int lane_dim) {
  const int64_t elements = product(program.sizes);
  // Too small to share out, whatever it does.
  if (elements < 1024) return elements;
  int64_t each = kRun / program.sizes[lane_dim];
  for (const Node& node : program.nodes) {
    if (node.level != Level::Element) continue;
    if (node.has_operand() && node.kind != Kind::Index) {
      const bool indexed = node.kind == Kind::Gather || node.kind > Kind::Store;
      const bool strided = std::abs(program.operands[node.slot].strides[lane_dim]) > 1;
      each += indexed || strided ? kScatteredAccess : kContiguousAccess;
    } else {
      each += is_costly(node) ? kCostlyFunction : 1;
    }
  }
  return elements * each / kVectorOperationsPerUnit;
}

}  // namespace npu::kernels
