// Convolution and attention through cuDNN.
#include <algorithm>
#include <cmath>

#include "driver/cuda/cudnn_graph.h"
#include "driver/cuda/plan_cache.h"

namespace npu::driver::cuda {
namespace {

using Key = std::vector<int64_t>;

constexpr uint32_t kFullAlignment = 16;
// The releases that brought attention as one operation, and its masks.
constexpr size_t kAttentionVersion = 91301, kCausalVersion = 92100;

int data_type(Element element) {
  return element == Element::Half       ? dnn::DATA_HALF
         : element == Element::BFloat16 ? dnn::DATA_BFLOAT16
         : element == Element::Float    ? dnn::DATA_FLOAT
                                        : dnn::DATA_DOUBLE;
}

int64_t alignment(const Array& array) {
  return alignment_of(reinterpret_cast<uint64_t>(array.place.address()), kFullAlignment);
}

void append(Key& key, const std::vector<int64_t>& values) {
  key.insert(key.end(), values.begin(), values.end());
}

Key key_of(Key settings, std::initializer_list<const Array*> arrays) {
  for (const Array* array : arrays) {
    append(settings, {alignment(*array), std::ssize(array->sizes)});
    append(settings, array->sizes);
    append(settings, array->strides);
  }
  return settings;
}

// `flag` is ATTR_TENSOR_IS_VIRTUAL or ATTR_TENSOR_IS_BY_VALUE.
Node tensor(int64_t identifier, Element element, const Array& array, std::optional<int> flag = {}) {
  Node node(dnn::BACKEND_TENSOR_DESCRIPTOR);
  node.set(dnn::ATTR_TENSOR_UNIQUE_ID, dnn::TYPE_INT64, identifier)
      .set(dnn::ATTR_TENSOR_DATA_TYPE, dnn::TYPE_DATA_TYPE, data_type(element))
      .set(dnn::ATTR_TENSOR_DIMENSIONS, dnn::TYPE_INT64, array.sizes)
      .set(dnn::ATTR_TENSOR_STRIDES, dnn::TYPE_INT64, array.strides)
      .set(dnn::ATTR_TENSOR_BYTE_ALIGNMENT, dnn::TYPE_INT64, alignment(array));

  if (flag) node.set(*flag, dnn::TYPE_BOOLEAN, true);
  return node.finalize();
}

// A float that is read from the host when the plan runs.
Node scalar(int64_t identifier) {
  const Array one{{}, {1, 1, 1, 1}, {1, 1, 1, 1}};
  return tensor(identifier, Element::Float, one, dnn::ATTR_TENSOR_IS_BY_VALUE);
}

// The three directions differ only in their names.
struct ConvolutionNames {
  int kind, alpha, beta, geometry, image, weight, result;
};

ConvolutionNames names_for(ConvolutionRequest::Output output) {
#define NAMES(kind, stem, image, weight, result)            \
  {                                                         \
    dnn::BACKEND_OPERATION_CONVOLUTION_##kind##_DESCRIPTOR, \
        dnn::ATTR_OPERATION_CONVOLUTION_##stem##_ALPHA,     \
        dnn::ATTR_OPERATION_CONVOLUTION_##stem##_BETA,      \
        dnn::ATTR_OPERATION_CONVOLUTION_##stem##_CONV_DESC, \
        dnn::ATTR_OPERATION_CONVOLUTION_##stem##_##image,   \
        dnn::ATTR_OPERATION_CONVOLUTION_##stem##_##weight,  \
        dnn::ATTR_OPERATION_CONVOLUTION_##stem##_##result   \
  }
  using enum ConvolutionRequest::Output;
  if (output == Result) return NAMES(FORWARD, FORWARD, X, W, Y);
  if (output == Image) return NAMES(BACKWARD_DATA, BWD_DATA, DX, W, DY);
  return NAMES(BACKWARD_FILTER, BWD_FILTER, X, DW, DY);
#undef NAMES
}

Node describe_convolution(const ConvolutionRequest& r) {
  const bool is_double = r.element == Element::Double;
  Node geometry(dnn::BACKEND_CONVOLUTION_DESCRIPTOR);
  geometry
      .set(dnn::ATTR_CONVOLUTION_COMP_TYPE, dnn::TYPE_DATA_TYPE,
           is_double ? dnn::DATA_DOUBLE : dnn::DATA_FLOAT)
      .set(dnn::ATTR_CONVOLUTION_CONV_MODE, dnn::TYPE_CONVOLUTION_MODE, dnn::CROSS_CORRELATION)
      .set(dnn::ATTR_CONVOLUTION_SPATIAL_DIMS, dnn::TYPE_INT64, int64_t(r.stride.size()))
      .set(dnn::ATTR_CONVOLUTION_PRE_PADDINGS, dnn::TYPE_INT64, r.padding)
      .set(dnn::ATTR_CONVOLUTION_POST_PADDINGS, dnn::TYPE_INT64, r.padding)
      .set(dnn::ATTR_CONVOLUTION_DILATIONS, dnn::TYPE_INT64, r.dilation)
      .set(dnn::ATTR_CONVOLUTION_FILTER_STRIDES, dnn::TYPE_INT64, r.stride)
      .finalize();
  const ConvolutionNames names = names_for(r.output);
  Node operation(names.kind);
  operation.set(names.image, tensor(1, r.element, r.image))
      .set(names.weight, tensor(2, r.element, r.weight))
      .set(names.result, tensor(3, r.element, r.result))
      .set(names.geometry, geometry);
  if (is_double) {
    operation.set(names.alpha, dnn::TYPE_DOUBLE, 1.0).set(names.beta, dnn::TYPE_DOUBLE, 0.0);
  } else {
    operation.set(names.alpha, dnn::TYPE_FLOAT, 1.0f).set(names.beta, dnn::TYPE_FLOAT, 0.0f);
  }
  return operation.finalize();
}

// Between the two products, scores whose key comes after their query become tensor 7.
void add_causal_mask(Node& attention, const AttentionRequest& r) {
  constexpr int64_t kScores = 8, kMasked = 9;
  const int64_t heads = r.query.sizes[1], queries = r.query.sizes[2], keys = r.key.sizes[2];
  const Array scores{{},
                     {r.query.sizes[0], heads, queries, keys},
                     {heads * queries * keys, queries * keys, keys, 1}};
  Node mask(dnn::BACKEND_OPERATION_DIAGONAL_BAND_MASK_DESCRIPTOR);
  mask.set(dnn::ATTR_OPERATION_DIAGONAL_BAND_MASK_XDESC,
           tensor(kScores, Element::Float, scores, dnn::ATTR_TENSOR_IS_VIRTUAL))
      .set(dnn::ATTR_OPERATION_DIAGONAL_BAND_MASK_BDESC, scalar(7))
      .set(dnn::ATTR_OPERATION_DIAGONAL_BAND_MASK_YDESC,
           tensor(kMasked, Element::Float, scores, dnn::ATTR_TENSOR_IS_VIRTUAL))
      .set(dnn::ATTR_OPERATION_DIAGONAL_BAND_MASK_COMPARISON_MODE, dnn::TYPE_POINTWISE_MODE,
           dnn::POINTWISE_CMP_GE)
      .finalize();
  attention.set(dnn::ATTR_OPERATION_SDPA_FWD_SUBGRAPH, graph_of(mask, nullptr))
      .set(dnn::ATTR_OPERATION_SDPA_FWD_SUBGRAPH_INPUT_UID, dnn::TYPE_INT64, kScores)
      .set(dnn::ATTR_OPERATION_SDPA_FWD_SUBGRAPH_OUTPUT_UID, dnn::TYPE_INT64, kMasked);
}

Node describe_attention(const AttentionRequest& r) {
  Node attention(dnn::BACKEND_OPERATION_SDPA_FWD_DESCRIPTOR);
  attention.set(dnn::ATTR_OPERATION_SDPA_FWD_QDESC, tensor(1, r.element, r.query))
      .set(dnn::ATTR_OPERATION_SDPA_FWD_KDESC, tensor(2, r.element, r.key))
      .set(dnn::ATTR_OPERATION_SDPA_FWD_VDESC, tensor(3, r.element, r.value))
      .set(dnn::ATTR_OPERATION_SDPA_FWD_ODESC, tensor(4, r.element, r.out))
      .set(dnn::ATTR_OPERATION_SDPA_FWD_STATSDESC, tensor(5, Element::Float, r.logsumexp))
      .set(dnn::ATTR_OPERATION_SDPA_FWD_SCALEDESC, scalar(6));
  if (r.causal) add_causal_mask(attention, r);
  return attention.finalize();
}

// The limits that every GPU since Ampere meets: rows of up to 128 features, in whole vectors.
bool suits_attention(const Array& array) {
  const auto whole_vectors = [](int64_t elements) { return elements > 0 && elements % 8 == 0; };
  return alignment(array) == kFullAlignment && array.sizes[2] > 1 && array.strides[3] == 1 &&
         array.sizes[3] <= 128 && whole_vectors(array.sizes[3]) &&
         std::all_of(array.strides.begin(), array.strides.end() - 1, whole_vectors);
}

class Cudnn final : public NetworkLibrary {
 public:
  explicit Cudnn(cu::Context context) : context_(context) {
    const CurrentContext current(context_);
    check_cudnn(dnn::Create(&handle_), "cudnnCreate");
  }

  bool convolve(const Call& call, const ConvolutionRequest& r) override {
    Key key = key_of({0, int64_t(r.output), int64_t(r.element), r.allow_tf32, r.deterministic},
                     {&r.image, &r.weight, &r.result});
    for (const auto* values : {&r.stride, &r.padding, &r.dilation}) append(key, *values);
    std::vector<int> forbidden{dnn::NUMERICAL_NOTE_DOWN_CONVERT_INPUTS};
    if (r.deterministic) forbidden.push_back(dnn::NUMERICAL_NOTE_NONDETERMINISTIC);
    if (r.element == Element::Float && !r.allow_tf32) {
      forbidden.push_back(dnn::NUMERICAL_NOTE_TENSOR_CORE);
    }
    return run(call, key, [&] { return describe_convolution(r); }, forbidden,
               {r.image.place.address(), r.weight.place.address(), r.result.place.address()});
  }

  bool attend(const Call& call, const AttentionRequest& r) override {
    const auto arrays = {&r.query, &r.key, &r.value, &r.out};
    if (dnn::GetVersion() < (r.causal ? kCausalVersion : kAttentionVersion) ||
        size_of(r.element) != 2 ||
        !std::ranges::all_of(arrays, [](const Array* array) { return suits_attention(*array); })) {
      return false;
    }
    std::vector<void*> addresses;
    for (const Array* array : arrays) addresses.push_back(array->place.address());
    float scale = r.scale, hidden = -INFINITY;
    addresses.insert(addresses.end(), {r.logsumexp.place.address(), &scale});
    if (r.causal) addresses.push_back(&hidden);
    const Key key = key_of(key_of({1, int64_t(r.element), r.causal}, arrays), {&r.logsumexp});
    return run(call, key, [&] { return describe_attention(r); }, {}, addresses);
  }

 private:
  bool run(const Call& call, const Key& key, const std::function<Node()>& describe,
           const std::vector<int>& forbidden_notes, const std::vector<void*>& addresses) {
    const CurrentContext current(context_);
    const GraphPlan* plan = plans_.find(key, [&]() -> std::optional<GraphPlan> {
      try {
        return GraphPlan::choose(handle_, describe(), forbidden_notes);
      } catch (const CudnnError&) {
        // cuDNN turns down a problem at any step, and not always as "not supported".
        return std::nullopt;
      }
    });
    return plan && plan->run(handle_, call, addresses);
  }

  cu::Context context_;
  dnn::Handle handle_ = nullptr;
  PlanCache<Key, GraphPlan> plans_;
};

}  // namespace

std::unique_ptr<NetworkLibrary> make_cudnn(cu::Context context) {
  return std::make_unique<Cudnn>(context);
}

}  // namespace npu::driver::cuda
