// Convolves and attends on the host, by cuDNN's documented meaning of each descriptor.
#include <cudnn_graph.h>

#include <cmath>
#include <cstring>
#include <map>
#include <vector>

#include "double.h"

namespace {

using Values = std::vector<int64_t>;

struct Descriptor {
  int64_t operator[](int attribute) const { return values.at(attribute).at(0); }
  const Descriptor& part(int attribute) const {
    const auto& part = *reinterpret_cast<Descriptor*>((*this)[attribute]);
    REQUIRE(part.finalized);
    return part;
  }

  int kind;
  bool finalized = false;
  std::map<int, Values> values;
};

// The one note of each engine, in the order of the heuristic's ranking.
const Values kEngines = {CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS, CUDNN_NUMERICAL_NOTE_TENSOR_CORE,
                         CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC, CUDNN_NUMERICAL_NOTE_WINOGRAD};
constexpr int64_t kWorkspace = 1 << 12;

size_t size_of(cudnnBackendAttributeType_t type) {
  if (type == CUDNN_TYPE_BOOLEAN) return sizeof(bool);
  const bool is_wide = type == CUDNN_TYPE_HANDLE || type == CUDNN_TYPE_INT64 ||
                       type == CUDNN_TYPE_DOUBLE || type == CUDNN_TYPE_VOID_PTR ||
                       type == CUDNN_TYPE_BACKEND_DESCRIPTOR;
  return is_wide ? 8 : 4;
}

using Addresses = std::map<int64_t, void*>;

struct Tensor {
  Tensor(const Descriptor& tensor, const Addresses& addresses)
      : sizes(tensor.values.at(CUDNN_ATTR_TENSOR_DIMENSIONS)),
        strides(tensor.values.at(CUDNN_ATTR_TENSOR_STRIDES)) {
    const std::map<int64_t, cudaDataType> types = {{CUDNN_DATA_HALF, CUDA_R_16F},
                                                   {CUDNN_DATA_BFLOAT16, CUDA_R_16BF},
                                                   {CUDNN_DATA_FLOAT, CUDA_R_32F},
                                                   {CUDNN_DATA_DOUBLE, CUDA_R_64F}};
    elements = {addresses.at(tensor[CUDNN_ATTR_TENSOR_UNIQUE_ID]),
                types.at(tensor[CUDNN_ATTR_TENSOR_DATA_TYPE])};
    REQUIRE(sizes.size() >= 4 && sizes.size() == strides.size());
    REQUIRE(int64_t(elements.start) % tensor[CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT] == 0);
  }
  int64_t index(const Values& point) const {
    int64_t index = 0;
    for (size_t d = 0; d < sizes.size(); ++d) index += point[d] * strides[d];
    return index;
  }
  double operator[](const Values& point) const { return elements.get(index(point)); }

  Values sizes, strides;
  Elements elements;
};

void for_each_point(const Values& sizes, auto action) {
  for (Values point(sizes.size()); point[0] < sizes[0];) {
    action(point);
    for (size_t d = sizes.size() - 1; ++point[d] == sizes[d] && d > 0; --d) point[d] = 0;
  }
}

// `output` is 0, 1 or 2, for the image, the weight or the result.
void convolve(const Descriptor& operation, const Addresses& addresses, int output,
              int geometry_name, int image_name, int weight_name, int result_name) {
  const Descriptor& geometry = operation.part(geometry_name);
  REQUIRE(geometry[CUDNN_ATTR_CONVOLUTION_CONV_MODE] == CUDNN_CROSS_CORRELATION);
  const Tensor tensors[] = {{operation.part(image_name), addresses},
                            {operation.part(weight_name), addresses},
                            {operation.part(result_name), addresses}};
  const auto& [image, weight, result] = tensors;
  const int64_t per_group = weight.sizes[0] / (image.sizes[1] / weight.sizes[1]);
  std::map<int64_t, double> sums;
  for_each_point(result.sizes, [&](const Values& y) {
    Values taps = weight.sizes;
    taps[0] = 1;
    for_each_point(taps, [&](Values w) {
      w[0] = y[1];
      Values x{y[0], y[1] / per_group * weight.sizes[1] + w[1]};
      for (size_t d = 2; d < y.size(); ++d) {
        const auto along = [&](int name) { return geometry.values.at(name).at(d - 2); };
        x.push_back(y[d] * along(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES) +
                    w[d] * along(CUDNN_ATTR_CONVOLUTION_DILATIONS) -
                    along(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS));
        if (x[d] < 0 || x[d] >= image.sizes[d]) return;
      }
      const Values points[] = {x, w, y};
      const int first = (output + 1) % 3, second = (output + 2) % 3;
      sums[tensors[output].index(points[output])] +=
          tensors[first][points[first]] * tensors[second][points[second]];
    });
  });
  const Tensor& out = tensors[output];
  for_each_point(out.sizes,
                 [&](const Values& at) { out.elements.set(out.index(at), sums[out.index(at)]); });
}

float host_value(const Descriptor& tensor, const Addresses& addresses) {
  REQUIRE(tensor[CUDNN_ATTR_TENSOR_IS_BY_VALUE]);
  return *static_cast<float*>(addresses.at(tensor[CUDNN_ATTR_TENSOR_UNIQUE_ID]));
}

void attend(const Descriptor& operation, const Addresses& addresses) {
  const auto tensor = [&](int name) { return Tensor(operation.part(name), addresses); };
  const Tensor q = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_QDESC),
               k = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_KDESC),
               v = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_VDESC),
               out = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_ODESC),
               stats = tensor(CUDNN_ATTR_OPERATION_SDPA_FWD_STATSDESC);
  const float scale =
      host_value(operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_SCALEDESC), addresses);
  const Descriptor* mask = nullptr;
  if (operation.values.contains(CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH)) {
    mask =
        &operation.part(CUDNN_ATTR_OPERATION_SDPA_FWD_SUBGRAPH).part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
    REQUIRE(cudnnGetVersion() >= 92100);
    REQUIRE((*mask)[CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE] ==
            CUDNN_POINTWISE_CMP_GE);
  }
  for_each_point(out.sizes, [&](const Values& at) {
    const int64_t batch = at[0], head = at[1] / (q.sizes[1] / k.sizes[1]), row = at[2];
    double total = 0, sum = 0;
    for (int64_t key = 0; key < k.sizes[2]; ++key) {
      double score = 0;
      for (int64_t f = 0; f < q.sizes[3]; ++f)
        score += scale * q[{batch, at[1], row, f}] * k[{batch, head, key, f}];
      if (mask && key > row) {
        score = host_value(mask->part(CUDNN_ATTR_OPERATION_DIAGONAL_BAND_MASK_BDESC), addresses);
      }
      total += std::exp(score);
      sum += std::exp(score) * v[{batch, head, key, at[3]}];
    }
    out.elements.set(out.index(at), sum / total);
    stats.elements.set(stats.index({batch, at[1], row, 0}), std::log(total));
  });
}

}  // namespace

struct cudnnContext {
  int device;
  cudaStream_t stream;
};

size_t cudnnGetVersion() {
  return setting("DOUBLE_CUDNN_VERSION", 92400);
}

const char* cudnnGetErrorString(cudnnStatus_t status) {
  return status == CUDNN_STATUS_EXECUTION_FAILED ? "CUDNN_STATUS_EXECUTION_FAILED" : "other";
}

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  *handle = new cudnnContext{current_device()};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  handle->stream = stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t kind, void** handle) {
  *handle = new Descriptor{kind};
  return CUDNN_STATUS_SUCCESS;
}

// The memory stays, so that a later use is caught.
cudnnStatus_t cudnnBackendDestroyDescriptor(void* handle) {
  *static_cast<Descriptor*>(handle) = {};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(void* handle, cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t type, int64_t count,
                                       const void* given) {
  Descriptor& descriptor = *static_cast<Descriptor*>(handle);
  REQUIRE(!descriptor.finalized);
  Values& values = descriptor.values[attribute] = Values(count);
  for (int64_t i = 0; i < count; ++i) {
    memcpy(&values[i], static_cast<const char*>(given) + i * size_of(type), size_of(type));
  }
  if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR) descriptor.part(attribute);
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(void* handle) {
  static_cast<Descriptor*>(handle)->finalized = true;
  return cudnnStatus_t(injected_status("cudnnBackendFinalize"));
}

cudnnStatus_t cudnnBackendGetAttribute(void* handle, cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t, int64_t capacity,
                                       int64_t* count, void* values) {
  const Descriptor& descriptor = *static_cast<Descriptor*>(handle);
  REQUIRE(descriptor.finalized);
  *count = attribute == CUDNN_ATTR_ENGINEHEUR_RESULTS ? kEngines.size() : 1;
  for (int64_t i = 0; i < std::min(*count, capacity); ++i) {
    if (attribute == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
      *static_cast<int64_t*>(values) = kWorkspace;
    } else if (attribute == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE) {
      *static_cast<int*>(values) = descriptor[attribute];
    } else {
      // A configuration and its engine inherit the heuristic's graph.
      Descriptor& filled = *static_cast<Descriptor**>(values)[i];
      filled = {filled.kind, true, descriptor.values};
      filled.values.emplace(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, Values{kEngines[i]});
    }
  }
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, void* plan, void* variant_pack) {
  if (const int status = injected_status("cudnnBackendExecute")) return cudnnStatus_t(status);
  const Descriptor& pack = *static_cast<Descriptor*>(variant_pack);
  REQUIRE(handle->device == current_device() && pack.finalized);
  memory_at(reinterpret_cast<void*>(pack[CUDNN_ATTR_VARIANT_PACK_WORKSPACE]), kWorkspace);
  Addresses addresses;
  auto address = pack.values.at(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS).begin();
  for (int64_t identifier : pack.values.at(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS)) {
    addresses[identifier] = reinterpret_cast<void*>(*address++);
  }
  const Descriptor& engine =
      static_cast<Descriptor*>(plan)->part(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  const Descriptor& operation =
      engine.part(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH).part(CUDNN_ATTR_OPERATIONGRAPH_OPS);
#define NAME(name) CUDNN_ATTR_OPERATION_CONVOLUTION_##name
  if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR) {
    convolve(operation, addresses, 2, NAME(FORWARD_CONV_DESC), NAME(FORWARD_X), NAME(FORWARD_W),
             NAME(FORWARD_Y));
  } else if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR) {
    convolve(operation, addresses, 0, NAME(BWD_DATA_CONV_DESC), NAME(BWD_DATA_DX), NAME(BWD_DATA_W),
             NAME(BWD_DATA_DY));
  } else if (operation.kind == CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR) {
    convolve(operation, addresses, 1, NAME(BWD_FILTER_CONV_DESC), NAME(BWD_FILTER_X),
             NAME(BWD_FILTER_DW), NAME(BWD_FILTER_DY));
  } else {
    attend(operation, addresses);
  }
  const int64_t note = engine[CUDNN_ATTR_ENGINE_NUMERICAL_NOTE];
  Entry("cudnn")("stream", enqueue_on(handle->stream))("tensor_cores",
                                                       note == CUDNN_NUMERICAL_NOTE_TENSOR_CORE)(
      "nondeterministic", note == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)(
      "down_converts", note == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
  return CUDNN_STATUS_SUCCESS;
}
