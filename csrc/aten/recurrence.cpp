// The sequential part of one direction of a recurrent layer. torch_accel/ops/recurrent.py does the
// products that span all time steps. Sequences are packed, with `batch_sizes` rows to each step.
#include "kernels/cpu/recurrence.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/tensor.h>
#include <torch/library.h>

#include "aten/arrays.h"
#include "aten/cell_programs.h"
#include "aten/product.h"
#include "aten/tensors.h"
#include "kernels/cpu/vectors.h"

namespace npu::aten {
namespace {

constexpr const char* kName = "recurrent layer";

// Loads and stores a step's rows, each of which holds one or more runs of `units` values.
class Step {
 public:
  Step(c10::Device device, int64_t first_row, int64_t rows, int64_t units)
      : op(kName, device, {1, rows, units}), first_row_(first_row), units_(units) {}

  // A tensor has a row for each step of each sequence if it is `timed`, else one to a sequence.
  Values load(const Tensor& tensor, int count, bool timed) {
    Values values;
    for (int i = 0; i < count; ++i)
      values.push_back(op.load({tensor, strides(tensor, timed), offset(tensor, i, timed)}));
    return values;
  }
  void store(const Tensor& tensor, const Values& values, bool timed) {
    for (size_t i = 0; i < values.size(); ++i)
      op.store({tensor, strides(tensor, timed), offset(tensor, i, timed)}, values[i]);
  }

  Op op;

 private:
  static std::array<int64_t, 3> strides(const Tensor& tensor, bool timed) {
    return {timed ? tensor.stride(0) : 0, tensor.stride(0), tensor.stride(1)};
  }
  int64_t offset(const Tensor& tensor, int run, bool timed) const {
    return (timed ? first_row_ * tensor.stride(0) : 0) + run * units_ * tensor.stride(1);
  }

  int64_t first_row_, units_;
};

class Layer {
 public:
  // `initial` is the state or its gradient.
  Layer(std::string_view mode, const Tensor& weight, at::TensorList initial,
        IntArrayRef batch_sizes)
      : cell(Cell::named(mode)),
        units(weight.size(-1)),
        weight_(weight),
        batch_sizes_(batch_sizes),
        stream_(Stream::current(weight.get_device())) {
    TORCH_CHECK(!batch_sizes.empty() && batch_sizes.back() > 0 && units > 0 &&
                    std::ranges::is_sorted(batch_sizes, std::greater()),
                kName, ": expected some units, and positive batch sizes that never rise");
    TORCH_CHECK(weight.scalar_type() == at::kFloat || weight.scalar_type() == at::kDouble, kName,
                ": expected float32 or float64, but got ", weight.scalar_type());
    TORCH_CHECK(initial.size() == cell.states, kName, ": expected ", cell.states, " states");
    starts_.push_back(0);
    for (int64_t rows : batch_sizes) starts_.push_back(starts_.back() + rows);
    check("hidden weight", weight, cell.gates * units, 1);
    for (const Tensor& part : initial) {
      check("state", part, batch_sizes[0], 1);
      state.push_back(new_sums(1).copy_(part));
    }
  }

  int64_t rows() const { return starts_.back(); }
  void check(const char* role, const Tensor& tensor, int64_t rows, int runs) const {
    check_same_device(weight_.device(), tensor.device());
    TORCH_CHECK(
        tensor.sizes() == IntArrayRef({rows, runs * units}) && tensor.dtype() == weight_.dtype(),
        kName, ": expected the ", role, " to be ", weight_.dtype(), " of shape [", rows, ", ",
        runs * units, "], but got ", tensor.dtype(), " of shape ", tensor.sizes());
  }
  Tensor new_timed(int runs) const { return weight_.new_empty({rows(), runs * units}); }
  // One row to a sequence, with room for the kernel's whole panels.
  Tensor new_sums(int runs) const {
    return weight_.new_empty({batch_sizes_[0], kernels::round_up(runs * units, panel())})
        .narrow(1, 0, runs * units);
  }

  Values load_state(Step& step) const {
    Values values;
    for (const Tensor& part : state) values.push_back(step.load(part, 1, false)[0]);
    return values;
  }
  void store_state(Step& step, const Values& values) const {
    for (size_t i = 0; i < state.size(); ++i) step.store(state[i], {values[i]}, false);
  }

  // The fields of kernels::cpu::Recurrence say what happens in each step.
  void run(const Tensor& factors, const Tensor& sums, bool reverse, bool is_gradient,
           c10::function_ref<void(Step&)> build) const {
    const Tensor weight = is_gradient ? weight_ : weight_.t();
    kernels::uses_gpu_schedules(stream_)
        ? run_step_by_step(factors, weight, sums, reverse, is_gradient, build)
        : run_at_once(factors, weight, sums, reverse, is_gradient, build);
  }

  const Cell& cell;
  const int64_t units;
  std::vector<Tensor> state;

 private:
  int64_t panel() const { return kernels::cpu::Vectors(stream_, weight_.scalar_type()).panel(); }

  void run_step_by_step(const Tensor& factors, const Tensor& weight, const Tensor& sums,
                        bool reverse, bool is_gradient,
                        c10::function_ref<void(Step&)> build) const {
    for (size_t done = 0; done < batch_sizes_.size(); ++done) {
      const size_t time = reverse ? batch_sizes_.size() - 1 - done : done;
      Product p{kName, factors, weight, sums};
      p.rows = {{batch_sizes_[time], factors.stride(0), 0, sums.stride(0), sums.stride(0)}};
      p.columns = {{weight.size(1), 0, weight.stride(1), 1, 1}};
      p.depth = {{.size = weight.size(0), .left = 1, .right = weight.stride(0)}};
      if (is_gradient) p.left_offset = starts_[time] * factors.stride(0), p.addend = &sums;
      if (!is_gradient) multiply(p);
      Step step(weight.device(), starts_[time], batch_sizes_[time], units);
      build(step);
      step.op.submit();
      if (is_gradient) multiply(p);
    }
  }

  void run_at_once(const Tensor& factors, const Tensor& weight, const Tensor& sums, bool reverse,
                   bool is_gradient, c10::function_ref<void(Step&)> build) const {
    const c10::Device device = weight.device();
    const at::TensorOptions longs = weight.options().dtype(at::kLong);
    // An upload waits for the device.
    const Tensor starts = batch_sizes_.back() == batch_sizes_[0]
                              ? at::arange(0, rows() + 1, batch_sizes_[0], longs)
                              : at::tensor(starts_, longs);
    Step step(device, 0, batch_sizes_[0], units);
    build(step);
    const int64_t filler = -weight.size(1) % panel() + panel();
    const Tensor whole = filler == panel() ? weight : at::constant_pad_nd(weight, {0, filler});
    const Tensor panels = whole.unflatten(1, {-1, panel()}).transpose(0, 1).contiguous();
    kernels::cpu::run_recurrence(
        stream_,
        {step.op.program, array_to_read(device, panels), array_to_read(device, factors),
         array_to_write(device, sums), array_to_read(device, starts), reverse, is_gradient});
  }

  const Tensor& weight_;
  IntArrayRef batch_sizes_;
  Stream& stream_;
  std::vector<int64_t> starts_;
};

// Returns the output, what backward needs if it `saves` that, and then the last state.
std::vector<Tensor> forward(std::string_view mode, const Tensor& from_input, const Tensor& weight,
                            const std::optional<Tensor>& bias, at::TensorList initial,
                            IntArrayRef batch_sizes, bool reverse, bool saves) {
  const Layer layer(mode, weight, initial, batch_sizes);
  const Cell& cell = layer.cell;
  layer.check("input's gates", from_input, layer.rows(), cell.gates);
  const Tensor biases = bias ? bias->expand({batch_sizes[0], -1}) : Tensor();
  if (bias) layer.check("hidden bias", biases, batch_sizes[0], cell.gates);
  const Tensor sums = layer.new_sums(cell.gates), output = layer.new_timed(1);
  const Tensor saved = layer.new_timed(saves ? 1 + cell.saved : 0);
  layer.run(layer.state[0], sums, reverse, false, [&](Step& step) {
    Cell::Inputs in{step.load(from_input, cell.gates, true), step.load(sums, cell.gates, false),
                    layer.load_state(step)};
    const Values added = step.load(biases, bias ? cell.gates : 0, false);
    for (size_t i = 0; i < added.size(); ++i) in.from_hidden[i] = in.from_hidden[i] + added[i];
    Cell::Outputs out = cell.forward(in);
    layer.store_state(step, out.state);
    step.store(output, {out.state[0]}, true);
    out.saved.push_back(in.state[0]);
    if (saves) step.store(saved, out.saved, true);
  });
  std::vector<Tensor> results{output, saved};
  results.insert(results.end(), layer.state.begin(), layer.state.end());
  return results;
}

// Returns the gradients of the gates' two parts, which may be one tensor, and of the first state.
// The last `units` columns of `saved` are the hidden state before each step.
std::vector<Tensor> backward(std::string_view mode, const Tensor& grad_output, const Tensor& weight,
                             const Tensor& saved, at::TensorList grad_state,
                             IntArrayRef batch_sizes, bool reverse) {
  const Layer layer(mode, weight, grad_state, batch_sizes);
  const Cell& cell = layer.cell;
  layer.check("output's gradient", grad_output, layer.rows(), 1);
  layer.check("saved values", saved, layer.rows(), 1 + cell.saved);
  const Tensor to_input = layer.new_timed(cell.gates);
  const Tensor to_hidden = cell.scales_hidden ? layer.new_timed(cell.gates) : to_input;
  layer.run(to_hidden, layer.state[0], !reverse, true, [&](Step& step) {
    Values grad = layer.load_state(step), kept = step.load(saved, 1 + cell.saved, true);
    grad[0] = grad[0] + step.load(grad_output, 1, true)[0];
    const Cell::Gradients out = cell.backward(grad, kept, kept.back());
    layer.store_state(step, out.state);
    step.store(to_input, out.from_input, true);
    if (cell.scales_hidden) step.store(to_hidden, out.from_hidden, true);
  });
  std::vector<Tensor> results{to_input, to_hidden};
  results.insert(results.end(), layer.state.begin(), layer.state.end());
  return results;
}

TORCH_LIBRARY_FRAGMENT(torch_accel, library) {
  library.def("_recur", torch::dispatch(c10::DispatchKey::PrivateUse1, forward));
  library.def("_recur_backward", torch::dispatch(c10::DispatchKey::PrivateUse1, backward));
}

}  // namespace
}  // namespace npu::aten
