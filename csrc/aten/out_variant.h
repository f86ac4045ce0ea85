// For operators that are not structured: one function serves the functional and the out variant.
#pragma once

#include <ATen/MemoryOverlap.h>
#include <ATen/native/Resize.h>

#include "aten/registration.h"
#include "aten/tensors.h"

namespace npu::aten {

// Allocates `out` if it is undefined. Otherwise checks and resizes the caller's tensor.
inline void make_or_resize(Tensor& out, c10::Device device, ScalarType dtype, IntArrayRef sizes) {
  if (!out.defined()) {
    out = new_tensor(device, dtype, sizes);
    return;
  }
  check_same_device(device, out.device());
  TORCH_CHECK(out.scalar_type() == dtype, "Expected out tensor to have dtype ", dtype, ", but got ",
              out.scalar_type(), " instead");
  at::assert_no_internal_overlap(out);
  at::native::resize_output(out, sizes);
}

// Registers `kKernel` as `out_name`, and as `name` with an undefined tensor for its last argument.
template <auto kKernel>
void implement_with_out(torch::Library& library, const char* name, const char* out_name) {
  using Parameters =
      typename c10::guts::infer_function_traits_t<decltype(kKernel)>::parameter_types;
  implement(library, out_name, kKernel);
  [&]<size_t... I>(std::index_sequence<I...>) {
    implement(
        library, name, +[](c10::guts::typelist::element_t<I, Parameters>... arguments) {
          Tensor out;
          kKernel(arguments..., out);
          return out;
        });
  }(std::make_index_sequence<c10::guts::typelist::size<Parameters>::value - 1>());
}

}  // namespace npu::aten
