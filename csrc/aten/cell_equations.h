// One time step of an LSTM and of a GRU. T is a Tensor or a program's Value. Gates are in the order
// of PyTorch's weights, and include their biases.
#pragma once

#include "aten/op.h"

namespace npu::aten::cell {

inline Value sigmoid_of(Value x) {
  return compute("m_sigmoid($0)", {x});
}
inline Tensor sigmoid_of(const Tensor& x) {
  return x.sigmoid();
}
inline Value tanh_of(Value x) {
  return compute("m_tanh($0)", {x});
}
inline Tensor tanh_of(const Tensor& x) {
  return x.tanh();
}

template <class T>
struct LstmStep {
  LstmStep(c10::ArrayRef<T> gates, const T& previous_cell)
      : input(sigmoid_of(gates.at(0))),
        forget(sigmoid_of(gates.at(1))),
        candidate(tanh_of(gates.at(2))),
        output(sigmoid_of(gates.at(3))),
        cell(forget * previous_cell + input * candidate),
        hidden(output * tanh_of(cell)) {}

  const T input, forget, candidate, output, cell, hidden;
};

template <class T>
struct GruStep {
  GruStep(c10::ArrayRef<T> from_input, c10::ArrayRef<T> from_hidden, const T& previous)
      : reset(sigmoid_of(from_input.at(0) + from_hidden.at(0))),
        update(sigmoid_of(from_input.at(1) + from_hidden.at(1))),
        candidate(tanh_of(from_input.at(2) + reset * from_hidden.at(2))),
        hidden((previous - candidate) * update + candidate) {}

  const T reset, update, candidate, hidden;
};

}  // namespace npu::aten::cell
