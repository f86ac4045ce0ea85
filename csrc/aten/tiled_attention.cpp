#include "aten/tiled_attention.h"

#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/empty_like.h>

#include "aten/arrays.h"
#include "aten/tensors.h"
#include "kernels/cpu/attention.h"
#include "kernels/cpu/vectors.h"

namespace npu::aten {
namespace {

namespace cpu = kernels::cpu;

// Brings tensors into the form that the kernel needs, and keeps any copies alive.
class Operands {
 public:
  explicit Operands(const AttentionInputs& inputs)
      : stream(Stream::current(inputs.query.get_device())),
        in_(inputs),
        device_(inputs.query.device()),
        width_(cpu::Vectors(stream, at::kFloat).width) {}

  bool suit_kernel() const {
    return !kernels::uses_gpu_schedules(stream) &&
           kernels::math_type(in_.query.scalar_type()) == at::kFloat &&
           std::max(in_.query.size(3), in_.value.size(3)) <= cpu::kMaxAttentionFeatures;
  }

  kernels::Array read(const Tensor& heads) {
    if (has_form(heads)) return array_to_read(device_, heads);
    const int64_t filler = padded_features(heads) - heads.size(3);
    copies_.push_back(at::constant_pad_nd(heads.to(at::kFloat), {0, filler}).contiguous());
    return array_to_read(device_, copies_.back());
  }

  // The tensor has its values after finish().
  kernels::Array write(const Tensor& heads) {
    if (has_form(heads)) return array_to_write(device_, heads);
    const std::array sizes{heads.size(0), heads.size(1), heads.size(2), padded_features(heads)};
    results_.emplace_back(heads, new_tensor(device_, at::kFloat, sizes));
    return array_to_write(device_, results_.back().second);
  }

  void finish() const {
    for (const auto& [heads, padded] : results_) heads.copy_(padded.narrow(3, 0, heads.size(3)));
  }

  cpu::Attention attention(kernels::Array out, kernels::Array logsumexp) {
    logsumexp.operand.strides.insert(logsumexp.operand.strides.begin(), 1);
    return {in_.name,  read(in_.query), read(in_.key),    read(in_.value), out,
            logsumexp, mask(),          float(in_.scale), in_.causal};
  }

  Stream& stream;

 private:
  int64_t padded_features(const Tensor& heads) const {
    return kernels::round_up(heads.size(3), width_);
  }
  bool has_form(const Tensor& heads) const {
    return heads.scalar_type() == at::kFloat && heads.stride(3) == 1 && heads.size(3) % width_ == 0;
  }

  std::optional<kernels::Array> mask() {
    const Tensor& mask = in_.mask;
    if (!mask.defined()) return std::nullopt;
    if (mask.scalar_type() == at::kFloat) return array_to_read(device_, mask);
    Tensor distinct = mask;
    for (int64_t d = 0; d < 4; ++d) {
      if (mask.stride(d) == 0) distinct = distinct.narrow(d, 0, 1);
    }
    return array_to_read(device_, copies_.emplace_back(distinct.to(at::kFloat).expand_as(mask)));
  }

  const AttentionInputs& in_;
  c10::Device device_;
  int width_;
  std::vector<Tensor> copies_;
  std::vector<std::pair<Tensor, Tensor>> results_;
};

}  // namespace

bool attend_in_tiles(const AttentionInputs& inputs, const Tensor& out, const Tensor& logsumexp) {
  Operands operands(inputs);
  if (!operands.suit_kernel()) return false;
  cpu::attend(operands.stream,
              operands.attention(operands.write(out), array_to_write(out.device(), logsumexp)));
  operands.finish();
  return true;
}

std::optional<std::array<Tensor, 3>> attention_gradients_in_tiles(const AttentionInputs& inputs,
                                                                  const Tensor& out,
                                                                  const Tensor& logsumexp,
                                                                  const Tensor& grad) {
  Operands operands(inputs);
  const int64_t key_heads = inputs.key.size(0) * inputs.key.size(1);
  if (!operands.suit_kernel() || key_heads < operands.stream.device_info().compute_units) {
    return std::nullopt;
  }
  const std::array grads{at::empty_like(inputs.query), at::empty_like(inputs.key),
                         at::empty_like(inputs.value)};
  const bool is_rounded = out.scalar_type() != at::kFloat;
  const kernels::Array grad_out = operands.read(grad);
  cpu::find_gradients(operands.stream,
                      operands.attention(is_rounded ? grad_out : operands.read(out),
                                         array_to_read(inputs.query.device(), logsumexp)),
                      {grad_out, operands.write(grads[0]), operands.write(grads[1]),
                       operands.write(grads[2]), is_rounded});
  operands.finish();
  return grads;
}

}  // namespace npu::aten
