#include "aten/libraries.h"

#include <ATen/Context.h>

#include "aten/arrays.h"
#include "aten/tensors.h"
#include "runtime/settings.h"

namespace npu::aten {
namespace {

using driver::Element;
using driver::Place;

std::optional<Element> element_of(const Tensor& tensor) {
  switch (tensor.scalar_type()) {
    case at::kHalf:
      return Element::Half;
    case at::kBFloat16:
      return Element::BFloat16;
    case at::kFloat:
      return Element::Float;
    case at::kDouble:
      return has_fp64(tensor.get_device()) ? std::optional(Element::Double) : std::nullopt;
    default:
      return std::nullopt;
  }
}

template <class Library>
Library* library_for(const Tensor& tensor, Library* (driver::Device::*get)()) {
  const auto lock = lock_runtime();
  return element_of(tensor) ? (device_at(tensor.get_device()).*get)() : nullptr;
}

bool allows_tf32(at::Float32Op op) {
  return !at::NoTF32Guard::should_disable_tf32() &&
         at::globalContext().float32Precision(at::Float32Backend::CUDA, op) ==
             at::Float32Precision::TF32;
}

driver::SplitSums split_sums_for(Element element) {
  if (driver::size_of(element) > 2) return driver::SplitSums::InAnyPrecision;
  const at::Context& context = at::globalContext();
  switch (element == Element::Half ? context.allowFP16ReductionCuBLAS()
                                   : context.allowBF16ReductionCuBLAS()) {
    case at::CuBLASReductionOption::AllowReducedPrecisionWithSplitK:
      return driver::SplitSums::InAnyPrecision;
    case at::CuBLASReductionOption::DisallowReducedPrecisionAllowSplitK:
      return driver::SplitSums::InFullPrecision;
    default:
      return driver::SplitSums::Never;
  }
}

// One call on the current stream. It holds the runtime lock, and has launched pending work.
class LibraryCall {
 public:
  explicit LibraryCall(const Tensor& out)
      : device_(out.device()), stream_(Stream::current(device_.index())) {
    stream_.flush("a call to a vendor library");
  }

  // `offset` is in elements from the tensor's first.
  Place place(const Tensor& tensor, bool writes, int64_t offset = 0) const {
    check_same_device(device_, tensor.device());
    const kernels::Operand operand = place_of(tensor, offset, writes);
    return {&operand.block->buffer(), operand.block->offset + operand.offset};
  }
  driver::Array array(const Tensor& tensor, bool writes) const {
    return {place(tensor, writes), tensor.sizes().vec(), tensor.strides().vec()};
  }

  bool run(const char* name, auto* library, auto hook, const auto& request) {
    Place workspace;
    size_t workspace_bytes = 0;
    const auto allocate = [&](size_t bytes) {
      workspace_ = allocate_block(stream_, workspace_bytes = bytes);
      return workspace = {&workspace_->buffer(), workspace_->offset};
    };
    if (stream_.capture) {
      if (!(library->*hook)({stream_.queue_for_rehearsal(), allocate, true}, request)) return false;
      stream_.enqueue(Work::Kernel, name, [=](driver::Queue& queue) {
        const auto reuse = [&](size_t bytes) {
          TORCH_CHECK(bytes <= workspace_bytes, name, " needs more memory than its graph has");
          return workspace;
        };
        TORCH_CHECK((library->*hook)({queue, reuse}, request), name,
                    " declined a call that it accepted when the graph was captured. Leave it out "
                    "of TORCH_ACCEL_LIBRARIES");
        ++counters.library_calls;
      });
      return true;
    }
    // The exception keeps a call that was declined from being counted or timed.
    struct Declined {};
    try {
      stream_.enqueue(Work::Kernel, name, [&](driver::Queue& queue) {
        if (!(library->*hook)({queue, allocate}, request)) throw Declined();
      });
    } catch (const Declined&) {
      return false;
    }
    ++counters.library_calls;
    return true;
  }

 private:
  RuntimeLock lock_ = lock_runtime();
  c10::Device device_;
  Stream& stream_;
  BlockRef workspace_;
};

// A tensor of a product as BLAS sees it, if one axis has unit stride and the other clears it.
std::optional<driver::Matrix> as_matrix(const Axis& down, const Axis& across, const Axis& batch,
                                        int64_t Axis::* stride) {
  for (const bool transposed : {false, true}) {
    const Axis &fast = transposed ? across : down, &slow = transposed ? down : across;
    const int64_t leading = slow.size == 1 ? fast.size : slow.*stride;
    if ((fast.size == 1 || fast.*stride == 1) && leading >= fast.size) {
      return driver::Matrix{{}, transposed, leading, batch.size == 1 ? 0 : batch.*stride};
    }
  }
  return std::nullopt;
}

bool addend_is_output(const Product& p, const std::array<Axis, 3>& axes) {
  return p.addend->const_data_ptr() == p.out.const_data_ptr() && p.out_offset == 0 &&
         std::ranges::all_of(axes, [](const Axis& a) { return a.size == 1 || a.addend == a.out; });
}

// BLAS adds to what the output holds.
void copy_addend_to_output(const Product& p, const std::array<Axis, 3>& axes) {
  const auto each = [&](int64_t Axis::* field) {
    return std::array{axes[0].*field, axes[1].*field, axes[2].*field};
  };
  Op copy(p.name, p.out.device(), each(&Axis::size));
  copy.store({p.out, each(&Axis::out), p.out_offset}, copy.load({*p.addend, each(&Axis::addend)}));
  copy.submit();
}

// cuDNN recognises a format by exact strides, even those of dimensions of size 1, and has no
// one-dimensional convolution.
driver::Array dense_array(Place place, const Tensor& tensor, bool channels_last) {
  std::vector<int64_t> sizes = tensor.sizes().vec();
  if (sizes.size() == 3) sizes.insert(sizes.begin() + 2, 1);
  std::vector<int64_t> strides(sizes.size());
  int64_t step = channels_last ? sizes[1] : 1;
  for (size_t d = sizes.size() - 1; d >= 2; step *= sizes[d--]) strides[d] = step;
  strides[1] = channels_last ? 1 : step;
  strides[0] = tensor.numel() / sizes[0];
  return {place, sizes, strides};
}

std::vector<int64_t> at_least_two(IntArrayRef values, int64_t neutral) {
  return values.size() == 1 ? std::vector{neutral, values[0]} : values.vec();
}

}  // namespace

bool multiply_by_library(const Product& p) {
  auto* library = library_for(p.out, &driver::Device::matmul_library);
  // cuBLASLt's GELU is the tanh approximation, so only ReLU is the same function.
  if (!library || (p.activation && p.activation != relu)) return false;
  if (p.rows.size() > 1 || p.columns.size() > 1 || p.depth.size() != 1) return false;
  for (const Tensor* factor : {&p.left, &p.right}) {
    if (factor->dtype() != p.out.dtype() || factor->is_alias_of(p.out)) return false;
  }

  // BLAS writes columns, so an output in row-major order is computed as its transpose.
  const Axis rows = p.rows.empty() ? Axis() : p.rows[0], &depth = p.depth[0];
  const Axis columns = p.columns.empty() ? Axis() : p.columns[0];
  const bool swapped = rows.out != 1;
  const Axis &m = swapped ? columns : rows, &n = swapped ? rows : columns;
  auto a = as_matrix(m, depth, p.batch, swapped ? &Axis::right : &Axis::left);
  auto b = as_matrix(depth, n, p.batch, swapped ? &Axis::left : &Axis::right);
  auto out = as_matrix(m, n, p.batch, &Axis::out);
  if (!a || !b || !out || out->transposed) return false;

  const std::array axes{p.batch, n, m};
  const bool adds = p.addend && !p.beta.equal(0);
  if (adds && p.addend->dtype() != p.out.dtype()) return false;
  const bool accumulates = adds && addend_is_output(p, axes);
  if (adds && !accumulates && p.addend->is_alias_of(p.out)) return false;
  const bool is_bias = adds && !accumulates && p.beta.equal(1) && m.addend == 1 && n.addend == 0 &&
                       p.batch.size == 1;
  if (adds && !accumulates && !is_bias) copy_addend_to_output(p, axes);

  LibraryCall call(p.out);
  (swapped ? b : a)->place = call.place(p.left, false, p.left_offset);
  (swapped ? a : b)->place = call.place(p.right, false, p.right_offset);
  const Place addend = adds ? call.place(*p.addend, false) : Place();
  out->place = call.place(p.out, true, p.out_offset);
  const Element element = *element_of(p.out);
  return call.run("the matmul library", library, &driver::MatmulLibrary::multiply,
                  driver::MatmulRequest{
                      .element = element,
                      .m = m.size,
                      .n = n.size,
                      .k = depth.size,
                      .batch = p.batch.size,
                      .a = *a,
                      .b = *b,
                      .out = *out,
                      .alpha = p.alpha.toDouble(),
                      .beta = adds && !is_bias ? p.beta.toDouble() : 0,
                      .bias = is_bias ? addend : Place(),
                      .relu = p.activation != nullptr,
                      // A product with a vector gains nothing from TF32.
                      .allow_tf32 = m.size > 1 && n.size > 1 && allows_tf32(at::Float32Op::MATMUL),
                      .split_sums = split_sums_for(element),
                  });
}

bool convolve_by_library(const Convolution& c, ConvolutionOutput output, const Tensor& image,
                         const Tensor& weight, const Tensor& result, const Tensor& bias) {
  const at::Context& context = at::globalContext();
  if (!context.userEnabledCuDNN()) return false;
  auto* library = library_for(image, &driver::Device::network_library);
  if (!library || image.numel() == 0 || weight.numel() == 0 || result.numel() == 0) return false;
  const Tensor& out = output == ConvolutionOutput::Image    ? image
                      : output == ConvolutionOutput::Weight ? weight
                                                            : result;
  // An output that is dense in both formats leaves the choice to the image.
  at::MemoryFormat format = image.suggest_memory_format();
  if (!out.is_contiguous(format)) format = out.suggest_memory_format();
  if (!out.is_contiguous(format)) return false;
  {
    const Tensor x = image.contiguous(format), w = weight.contiguous(format),
                 y = result.contiguous(format);
    LibraryCall call(out);
    const auto dense = [&](const Tensor& tensor) {
      return dense_array(call.place(tensor, tensor.is_same(out)), tensor,
                         format != at::MemoryFormat::Contiguous);
    };
    const driver::ConvolutionRequest request{
        .output = output,
        .element = *element_of(out),
        .image = dense(x),
        .weight = dense(w),
        .result = dense(y),
        .stride = at_least_two(c.stride, 1),
        .padding = at_least_two(c.padding, 0),
        .dilation = at_least_two(c.dilation, 1),
        .allow_tf32 = allows_tf32(at::Float32Op::CONV),
        .deterministic = context.deterministicCuDNN() || context.deterministicAlgorithms(),
    };
    if (!call.run("the convolution library", library, &driver::NetworkLibrary::convolve, request))
      return false;
  }
  if (bias.defined()) {
    at::DimVector along_channels(out.dim(), 0);
    along_channels[1] = bias.stride(0);
    Op add(c.name, out.device(), out.sizes());
    add.store(out, add.load(out) + add.load({bias, along_channels}));
    add.submit();
  }
  return true;
}

bool attend_by_library(const Tensor& query, const Tensor& key, const Tensor& value, double scale,
                       bool causal, const Tensor& out, const Tensor& logsumexp) {
  const at::Context& context = at::globalContext();
  if (!context.userEnabledCuDNN() || !context.userEnabledCuDNNSDP()) return false;
  auto* library = library_for(out, &driver::Device::network_library);
  if (!library) return false;
  const Tensor column = logsumexp.unsqueeze(3);
  LibraryCall call(out);
  return call.run(
      "the attention library", library, &driver::NetworkLibrary::attend,
      driver::AttentionRequest{*element_of(out), call.array(query, false), call.array(key, false),
                               call.array(value, false), call.array(out, true),
                               call.array(column, true), static_cast<float>(scale), causal});
}

}  // namespace npu::aten
