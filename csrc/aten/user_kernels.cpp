// The binding of torch_accel.RawKernel, a dispatcher operator like that of user_pointwise.cpp.
#include <torch/library.h>

#include <bit>

#include "aten/arrays.h"
#include "aten/tensors.h"
#include "kernels/gpu/grid.h"
#include "kernels/user_source.h"

namespace npu::aten {
namespace {

using at::Scalar;
using kernels::intern;
using kernels::Launch;

void add_pointers(Launch& launch, const char* stem, at::TensorList tensors, bool writes) {
  for (int i = 0; i < std::ssize(tensors); ++i) {
    check_same_device(launch.stream().handle().device(), tensors[i].device());
    const kernels::Operand place = place_of(tensors[i], 0, writes);
    // The body casts each pointer to the type that the user declared. float64 is named all the
    // same, so that a device without it refuses the launch.
    launch.pointer({stem, i}, place.block, place.offset,
                   tensors[i].scalar_type() == at::kDouble ? at::kDouble : at::kByte);
  }
  launch.key(tensors.size());
}

void add_numbers(Launch& launch, at::ArrayRef<Scalar> numbers) {
  for (int i = 0; i < std::ssize(numbers); ++i) {
    const Scalar& number = numbers[i];
    launch.key(number.isFloatingPoint());
    if (!number.isFloatingPoint()) {
      launch.word({"npu_number", i}, number.toLong());
    } else if (has_fp64(launch.stream().device_index())) {
      launch.word({"npu_number", i}, std::bit_cast<int64_t>(number.toDouble()), at::kDouble);
    } else {
      const auto narrow = static_cast<float>(number.toDouble());
      launch.word({"npu_number", i}, std::bit_cast<uint32_t>(narrow), at::kFloat);
    }
  }
}

// A group_size of 0 leaves the choice to us.
void launch_raw(std::string_view name, std::string_view helpers, std::string_view body,
                at::TensorList inputs, at::TensorList outputs, at::ArrayRef<Scalar> numbers,
                int64_t threads, int64_t group_size) {
  TORCH_CHECK(!outputs.empty() && outputs[0].is_privateuseone(), name,
              ": a kernel must write to an npu tensor");
  Stream& stream = Stream::current(outputs[0].get_device());
  const int largest = stream.device_info().max_group_size;
  TORCH_CHECK_VALUE(group_size >= 0 && group_size <= largest, name, ": this device allows groups ",
                    "of up to ", largest, " threads, but group_size is ", group_size);
  if (group_size == 0) group_size = kernels::gpu::group_size(stream);
  TORCH_CHECK_VALUE(threads >= 0 && threads / group_size < INT32_MAX, name, ": ", threads,
                    " threads do not fit a grid in groups of ", group_size);

  const auto lock = lock_runtime();
  Launch launch(stream, "user kernel", intern(name));
  launch.key(std::array{intern(helpers), intern(body)});
  launch.set_group_size(group_size);
  add_pointers(launch, "npu_input", inputs, false);
  add_pointers(launch, "npu_output", outputs, true);
  add_numbers(launch, numbers);
  launch.word("npu_threads", threads);
  launch.body = [&] {
    const std::string helpers_name = kernels::user_name(helpers) + "helpers";
    kernels::define_user_source(helpers_name, c10::str(helpers, "\n"));
    return c10::str("// Uses ", helpers_name, ".\n", body);
  };
  launch.compile();
  if (threads > 0) launch.run(kernels::ceil_div(threads, group_size));
}

TORCH_LIBRARY_FRAGMENT(torch_accel, library) {
  library.def(
      "launch(str name, str helpers, str body, Tensor[] inputs, Tensor(a!)[] outputs, "
      "Scalar[] numbers, SymInt threads, int group_size) -> ()",
      torch::dispatch(c10::DispatchKey::PrivateUse1, launch_raw));
}

}  // namespace
}  // namespace npu::aten
