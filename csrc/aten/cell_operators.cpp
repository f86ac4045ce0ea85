// On an accelerator, PyTorch's LSTM and GRU call fused cells that have no CPU kernel to fall back
// to. They are composed here from differentiable operators, which the fusion window joins.
#include <ATen/TensorOperators.h>
#include <torch/library.h>

#include "aten/cell_equations.h"

namespace npu::aten {
namespace {

using Bias = const std::optional<Tensor>&;

Tensor biased(const Tensor& gates, Bias bias) {
  return bias && bias->defined() ? gates + *bias : gates;
}

// Only the fused backward reads the workspace, and autograd differentiates the parts instead.
Tensor no_workspace(const Tensor& like) {
  return like.new_empty({0});
}

std::tuple<Tensor, Tensor, Tensor> lstm_cell(const Tensor& from_input, const Tensor& from_hidden,
                                             const Tensor& previous_cell, Bias input_bias,
                                             Bias hidden_bias) {
  const auto gates =
      (biased(from_input, input_bias) + biased(from_hidden, hidden_bias)).chunk(4, 1);
  const cell::LstmStep<Tensor> step(gates, previous_cell);
  return {step.hidden, step.cell, no_workspace(previous_cell)};
}

std::tuple<Tensor, Tensor> gru_cell(const Tensor& from_input, const Tensor& from_hidden,
                                    const Tensor& hidden, Bias input_bias, Bias hidden_bias) {
  const auto x = biased(from_input, input_bias).chunk(3, 1);
  const auto h = biased(from_hidden, hidden_bias).chunk(3, 1);
  return {cell::GruStep<Tensor>(x, h, hidden).hidden, no_workspace(hidden)};
}

void register_cells(torch::Library& library) {
  library.impl("_thnn_fused_lstm_cell", lstm_cell);
  library.impl("_thnn_fused_gru_cell", gru_cell);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, AutogradPrivateUse1, library) {
  register_cells(library);
}

// Inference mode skips the autograd key.
TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  register_cells(library);
}

}  // namespace npu::aten
