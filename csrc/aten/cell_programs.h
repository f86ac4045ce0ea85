// One time step of each kind of recurrent layer, and its gradient, for a unit of a sequence.
#pragma once

#include "aten/op.h"

namespace npu::aten {

using Values = c10::SmallVector<Value, 5>;

struct Cell {
  // `from_input` and `from_hidden` have a value for each gate, with its bias.
  struct Inputs {
    Values from_input, from_hidden, state;
  };
  struct Outputs {
    Values state, saved;
  };
  // The gradients of the Inputs. That of the hidden state lacks what comes through the weight.
  using Gradients = Inputs;

  static const Cell& named(std::string_view mode);

  std::string_view mode;
  // The hidden state is the first.
  int gates, states, saved;
  Outputs (*forward)(const Inputs& inputs);
  Gradients (*backward)(const Values& grad_state, const Values& saved, Value previous_hidden);
  // Otherwise the gates' two parts have the same gradient.
  bool scales_hidden = false;
};

}  // namespace npu::aten
