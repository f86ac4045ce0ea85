// Matrix products through cuBLASLt.
#include <algorithm>
#include <array>
#include <climits>

#include "driver/cuda/cuda.h"
#include "driver/cuda/plan_cache.h"
#include "nvidia/cublaslt_api.h"

namespace npu::driver::cuda {
namespace {

// What NVIDIA recommends for Hopper.
constexpr uint64_t kMaxWorkspace = 32 << 20;
constexpr uint32_t kFullAlignment = 256;
// Some of cuBLASLt's kernels are reported to fail beyond this, the limit of a grid's third axis.
constexpr int64_t kMaxBatch = 65535;

void check_lt(lt::Status status, const char* call) {
  if (status != lt::STATUS_SUCCESS) {
    throw std::runtime_error(std::string("npu: ") + call + " failed: " + lt::GetStatusName(status));
  }
}

// One of cuBLASLt's three kinds of descriptor, given its functions.
template <class Handle, auto& Create, auto& Set, auto& Destroy>
class Descriptor {
 public:
  explicit Descriptor(std::in_place_t, auto... args) {
    Handle handle = nullptr;
    check_lt(Create(&handle, args...), "creating a cuBLASLt descriptor");
    handle_.reset(handle);
  }
  // Each attribute has a documented type, whose size cuBLASLt checks.
  template <class Value>
  void set(int attribute, std::type_identity_t<Value> value) const {
    check_lt(Set(get(), attribute, &value, sizeof value), "setting a cuBLASLt attribute");
  }
  Handle get() const { return handle_.get(); }

 private:
  std::unique_ptr<std::remove_pointer_t<Handle>, lt::Status (*)(Handle)> handle_{nullptr, Destroy};
};

using Layout = Descriptor<lt::Layout, lt::MatrixLayoutCreate, lt::MatrixLayoutSetAttribute,
                          lt::MatrixLayoutDestroy>;
using Operation = Descriptor<lt::Operation, lt::MatmulDescCreate, lt::MatmulDescSetAttribute,
                             lt::MatmulDescDestroy>;
using Preference = Descriptor<lt::Preference, lt::MatmulPreferenceCreate,
                              lt::MatmulPreferenceSetAttribute, lt::MatmulPreferenceDestroy>;

// That of every column of every matrix in the batch.
uint32_t alignment(const MatmulRequest& r, const Matrix& matrix) {
  const int64_t steps = (matrix.leading_stride | matrix.batch_stride) * size_of(r.element);
  return alignment_of(reinterpret_cast<uint64_t>(matrix.place.address()) | steps, kFullAlignment);
}

using Key = std::array<int64_t, 21>;

Key key_of(const MatmulRequest& r) {
  const auto bias = reinterpret_cast<uint64_t>(r.bias.address());
  Key key{int64_t(r.element),
          r.m,
          r.n,
          r.k,
          r.batch,
          r.relu,
          r.allow_tf32,
          int64_t(r.split_sums),
          bias ? alignment_of(bias, kFullAlignment) : 0};
  auto next = key.end() - 12;
  for (const Matrix* matrix : {&r.a, &r.b, &r.out}) {
    const int64_t layout[] = {matrix->transposed, matrix->leading_stride, matrix->batch_stride,
                              alignment(r, *matrix)};
    next = std::ranges::copy(layout, next).out;
  }
  return key;
}

// `rows` and `columns` are the factor's, but a layout describes what is in memory.
Layout describe_matrix(const MatmulRequest& r, const Matrix& matrix, int64_t rows,
                       int64_t columns) {
  if (matrix.transposed) std::swap(rows, columns);
  const int type = r.element == Element::Half       ? lt::R_16F
                   : r.element == Element::BFloat16 ? lt::R_16BF
                   : r.element == Element::Float    ? lt::R_32F
                                                    : lt::R_64F;
  Layout layout(std::in_place, type, rows, columns, matrix.leading_stride);
  if (r.batch > 1) {
    layout.set<int32_t>(lt::MATRIX_LAYOUT_BATCH_COUNT, r.batch);
    layout.set<int64_t>(lt::MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  }
  return layout;
}

Operation describe_operation(const MatmulRequest& r) {
  const bool is_double = r.element == Element::Double;
  const int compute = is_double                                     ? lt::COMPUTE_64F
                      : r.element == Element::Float && r.allow_tf32 ? lt::COMPUTE_32F_FAST_TF32
                                                                    : lt::COMPUTE_32F;
  Operation operation(std::in_place, compute, is_double ? lt::R_64F : lt::R_32F);
  operation.set<int32_t>(lt::MATMUL_DESC_TRANSA, r.a.transposed ? lt::OP_T : lt::OP_N);
  operation.set<int32_t>(lt::MATMUL_DESC_TRANSB, r.b.transposed ? lt::OP_T : lt::OP_N);
  const uint32_t with_bias = r.relu ? lt::EPILOGUE_RELU_BIAS : lt::EPILOGUE_BIAS;
  const uint32_t without_bias = r.relu ? lt::EPILOGUE_RELU : lt::EPILOGUE_DEFAULT;
  operation.set<uint32_t>(lt::MATMUL_DESC_EPILOGUE, r.bias.buffer ? with_bias : without_bias);
  // The heuristic takes the bias's alignment from its address.
  if (r.bias.buffer) operation.set<const void*>(lt::MATMUL_DESC_BIAS_POINTER, r.bias.address());
  return operation;
}

Preference describe_preference(const MatmulRequest& r) {
  Preference preference(std::in_place);
  preference.set<uint64_t>(lt::MATMUL_PREF_MAX_WORKSPACE_BYTES, kMaxWorkspace);
  preference.set<uint32_t>(lt::MATMUL_PREF_REDUCTION_SCHEME_MASK,
                           r.split_sums == SplitSums::InAnyPrecision ? lt::REDUCTION_SCHEME_MASK
                           : r.split_sums == SplitSums::Never ? lt::REDUCTION_SCHEME_NONE
                                                              : lt::REDUCTION_SCHEME_COMPUTE_TYPE);
  preference.set<uint32_t>(lt::MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(r, r.a));
  preference.set<uint32_t>(lt::MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(r, r.b));
  preference.set<uint32_t>(lt::MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(r, r.out));
  preference.set<uint32_t>(lt::MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(r, r.out));
  return preference;
}

struct Plan {
  Operation operation;
  Layout a, b, out;
  lt::Heuristic choice{};
};

class CublasLt final : public MatmulLibrary {
 public:
  explicit CublasLt(cu::Context context) : context_(context) {
    const CurrentContext current(context_);
    check_lt(lt::Create(&handle_), "cublasLtCreate");
  }

  bool multiply(const Call& call, const MatmulRequest& r) override {
    if (std::max({r.m, r.n, r.k, r.a.leading_stride, r.b.leading_stride, r.out.leading_stride}) >
            INT_MAX ||
        r.batch > kMaxBatch) {
      return false;
    }
    const CurrentContext current(context_);
    const Plan* plan = plans_.find(key_of(r), [&] { return make_plan(r); });
    if (!plan) return false;
    if (r.bias.buffer) {
      plan->operation.set<const void*>(lt::MATMUL_DESC_BIAS_POINTER, r.bias.address());
    }
    const size_t bytes = plan->choice.workspaceSize;
    void* workspace = bytes ? call.workspace(bytes).address() : nullptr;
    if (call.rehearsal) return true;
    const float alpha = r.alpha, beta = r.beta;
    const auto scale = [&](const double& wide, const float& narrow) -> const void* {
      if (r.element == Element::Double) return &wide;
      return &narrow;
    };
    void* out = r.out.place.address();
    const lt::Status status = lt::Matmul(
        handle_, plan->operation.get(), scale(r.alpha, alpha), r.a.place.address(), plan->a.get(),
        r.b.place.address(), plan->b.get(), scale(r.beta, beta), out, plan->out.get(), out,
        plan->out.get(), &plan->choice.algo, workspace, bytes, stream_of(call.queue));
    if (status == lt::STATUS_NOT_SUPPORTED) return false;
    check_lt(status, "cublasLtMatmul");
    return true;
  }

 private:
  std::optional<Plan> make_plan(const MatmulRequest& r) const {
    Plan plan{describe_operation(r), describe_matrix(r, r.a, r.m, r.k),
              describe_matrix(r, r.b, r.k, r.n), describe_matrix(r, r.out, r.m, r.n)};
    int found = 0;
    const lt::Status status = lt::MatmulAlgoGetHeuristic(
        handle_, plan.operation.get(), plan.a.get(), plan.b.get(), plan.out.get(), plan.out.get(),
        describe_preference(r).get(), 1, &plan.choice, &found);
    if (status != lt::STATUS_SUCCESS || found == 0 || plan.choice.state != lt::STATUS_SUCCESS) {
      return std::nullopt;
    }
    return plan;
  }

  cu::Context context_;
  lt::Handle handle_ = nullptr;
  PlanCache<Key, Plan> plans_;
};

}  // namespace

std::unique_ptr<MatmulLibrary> make_cublaslt(cu::Context context) {
  return std::make_unique<CublasLt>(context);
}

}  // namespace npu::driver::cuda
