// cuDNN's graph API: descriptors, and the way from one operation to a plan that runs it.
#pragma once

#include <optional>

#include "driver/cuda/cuda.h"
#include "nvidia/cudnn_api.h"

namespace npu::driver::cuda {

struct CudnnError : std::runtime_error {
  using runtime_error::runtime_error;
};

void check_cudnn(dnn::Status status, const char* call);

// A shared handle. It keeps alive the descriptors that are its attributes, as cuDNN requires.
class Node {
 public:
  explicit Node(int kind);

  template <class Value>
  Node& set(int attribute, int type, const Value& value) {
    return set_array(attribute, type, 1, &value);
  }
  template <class Value>
  Node& set(int attribute, int type, const std::vector<Value>& values) {
    return set_array(attribute, type, values.size(), values.data());
  }
  Node& set(int attribute, const Node& part);
  Node& keep(const Node& part);
  Node& finalize();
  dnn::Descriptor get() const { return state_->handle; }

  // Fills `values`, and returns how many there were.
  int64_t read(int attribute, int type, int64_t capacity, void* values) const;

 private:
  Node& set_array(int attribute, int type, int64_t count, const void* values);

  struct State {
    ~State() {
      if (handle) dnn::BackendDestroyDescriptor(handle);
    }
    dnn::Descriptor handle = nullptr;
    std::vector<std::shared_ptr<State>> parts;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

// A graph of one operation. A subgraph has no handle.
Node graph_of(const Node& operation, dnn::Handle handle);

class GraphPlan {
 public:
  // Takes the engine that cuDNN ranks highest among those without a forbidden numerical note.
  static std::optional<GraphPlan> choose(dnn::Handle handle, const Node& operation,
                                         const std::vector<int>& forbidden_notes);
  // The tensor with the identifier i + 1 is at addresses[i]. Returns false if cuDNN declines.
  bool run(dnn::Handle handle, const Call& call, const std::vector<void*>& addresses) const;

 private:
  GraphPlan(Node plan, int64_t workspace) : plan_(std::move(plan)), workspace_(workspace) {}

  Node plan_;
  int64_t workspace_;
};

}  // namespace npu::driver::cuda
