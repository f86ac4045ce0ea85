#include "aten/cell_programs.h"

#include "aten/cell_equations.h"

namespace npu::aten {
namespace {

using cell::tanh_of;

Value through_sigmoid(Value grad, Value result) {
  return compute("$0 * (1 - $1) * $1", {grad, result});
}

Value through_tanh(Value grad, Value result) {
  return compute("$0 * (1 - $1 * $1)", {grad, result});
}

Value zero_like(Value x) {
  return x.program->scalar(0, x.type());
}

Value gate(const Cell::Inputs& in, int which) {
  return in.from_input[which] + in.from_hidden[which];
}

Cell::Outputs lstm(const Cell::Inputs& in) {
  const cell::LstmStep<Value> step({gate(in, 0), gate(in, 1), gate(in, 2), gate(in, 3)},
                                   in.state[1]);
  return {{step.hidden, step.cell},
          {step.input, step.forget, step.candidate, step.output, in.state[1]}};
}

Cell::Gradients lstm_backward(const Values& grad, const Values& saved, Value) {
  const Value input = saved[0], forget = saved[1], candidate = saved[2], output = saved[3];
  const Value squashed = tanh_of(forget * saved[4] + input * candidate);
  const Value cell = grad[1] + through_tanh(grad[0] * output, squashed);
  const Values gates{
      through_sigmoid(cell * candidate, input), through_sigmoid(cell * saved[4], forget),
      through_tanh(cell * input, candidate), through_sigmoid(grad[0] * squashed, output)};
  return {gates, gates, {zero_like(cell), cell * forget}};
}

Cell::Outputs gru(const Cell::Inputs& in) {
  const cell::GruStep<Value> step(in.from_input, in.from_hidden, in.state[0]);
  return {{step.hidden}, {step.reset, step.update, step.candidate, in.from_hidden[2]}};
}

Cell::Gradients gru_backward(const Values& grad, const Values& saved, Value hidden) {
  const Value reset = saved[0], update = saved[1], candidate = saved[2];
  const Value to_candidate = through_tanh(compute("$0 * (1 - $1)", {grad[0], update}), candidate);
  const Value to_reset = through_sigmoid(to_candidate * saved[3], reset);
  const Value to_update = through_sigmoid(grad[0] * (hidden - candidate), update);
  return {{to_reset, to_update, to_candidate},
          {to_reset, to_update, to_candidate * reset},
          {grad[0] * update}};
}

template <bool kRelu>
Cell::Outputs plain(const Cell::Inputs& in) {
  const Value hidden = kRelu ? compute("m_max($0, ($T)0)", {gate(in, 0)}) : tanh_of(gate(in, 0));
  return {{hidden}, {hidden}};
}

template <bool kRelu>
Cell::Gradients plain_backward(const Values& grad, const Values& saved, Value) {
  const Value to_gate = kRelu ? compute("$1 <= 0 ? ($T)0 : $0", {grad[0], saved[0]})
                              : through_tanh(grad[0], saved[0]);
  return {{to_gate}, {to_gate}, {zero_like(to_gate)}};
}

constexpr Cell kCells[] = {
    {"lstm", 4, 2, 5, lstm, lstm_backward},
    {"gru", 3, 1, 4, gru, gru_backward, true},
    {"rnn_tanh", 1, 1, 1, plain<false>, plain_backward<false>},
    {"rnn_relu", 1, 1, 1, plain<true>, plain_backward<true>},
};

}  // namespace

const Cell& Cell::named(std::string_view mode) {
  const Cell* cell = std::ranges::find(kCells, mode, &Cell::mode);
  TORCH_CHECK_VALUE(cell != std::end(kCells), "There is no recurrent layer named ", mode);
  return *cell;
}

}  // namespace npu::aten
