#pragma once

#include <string_view>

namespace npu::jit {

// The text of a .cl file under csrc/, such as "jit/opencl_prelude.cl", or of all the files in a
// folder, such as "kernels/source/math". The build embeds them.
std::string_view embedded_source(std::string_view path);

}  // namespace npu::jit
