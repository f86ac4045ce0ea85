// Multiplies on the host, by cuBLASLt's documented meaning of each descriptor.
#include <cublasLt.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "double.h"

namespace {

// A descriptor: the attributes that the double knows, each of its documented size.
struct Attributes {
  struct Value {
    size_t size;
    int64_t bits;
  };
  int64_t operator[](int attribute) const { return values.at(attribute).bits; }
  std::map<int, Value> values;
};

const Attributes& of(const void* handle) {
  return *static_cast<const Attributes*>(handle);
}

template <class Handle>
cublasStatus_t create(Handle* handle, std::map<int, Attributes::Value> defaults) {
  *handle = reinterpret_cast<Handle>(new Attributes{std::move(defaults)});
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t set(void* handle, int attribute, const void* bits, size_t size) {
  Attributes::Value& value = static_cast<Attributes*>(handle)->values.at(attribute);
  REQUIRE(size == value.size);
  memcpy(&value.bits, bits, size);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t destroy(void* handle) {
  delete static_cast<Attributes*>(handle);
  return CUBLAS_STATUS_SUCCESS;
}

struct Matrix {
  Matrix(const void* start, cublasLtMatrixLayout_t handle, bool transposed, uint64_t alignment)
      : layout(of(handle)),
        elements{start, cudaDataType(layout[CUBLASLT_MATRIX_LAYOUT_TYPE])},
        transposed(transposed),
        rows(layout[transposed ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS]),
        columns(layout[transposed ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS]),
        batch(layout[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]) {
    REQUIRE(reinterpret_cast<uint64_t>(start) % alignment == 0 && batch <= 65535);
  }
  int64_t index(int64_t matrix, int64_t row, int64_t column) const {
    if (transposed) std::swap(row, column);
    return matrix * layout[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] + row +
           column * layout[CUBLASLT_MATRIX_LAYOUT_LD];
  }
  double at(int64_t matrix, int64_t row, int64_t column) const {
    return elements.get(index(matrix, row, column));
  }

  const Attributes& layout;
  Elements elements;
  bool transposed;
  int64_t rows, columns, batch;
};

// An algorithm holds what it was chosen for. The first four are the matrices' alignments.
enum { kBiasAlignment = 4, kReductionMask };
constexpr size_t kWorkspace = 1 << 16;

}  // namespace

size_t cublasLtGetVersion() {
  return 130101;
}

const char* cublasLtGetStatusName(cublasStatus_t status) {
  return status == CUBLAS_STATUS_EXECUTION_FAILED ? "CUBLAS_STATUS_EXECUTION_FAILED" : "other";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  *handle = reinterpret_cast<cublasLtHandle_t>(new int(current_device()));
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
  REQUIRE(rows > 0 && columns > 0 && leading >= int64_t(rows));
  return create(layout, {{CUBLASLT_MATRIX_LAYOUT_TYPE, {4, type}},
                         {CUBLASLT_MATRIX_LAYOUT_ROWS, {8, int64_t(rows)}},
                         {CUBLASLT_MATRIX_LAYOUT_COLS, {8, int64_t(columns)}},
                         {CUBLASLT_MATRIX_LAYOUT_LD, {8, leading}},
                         {CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, {4, 1}},
                         {CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, {8, 0}}});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation,
                                        cublasComputeType_t compute, cudaDataType_t scale) {
  REQUIRE(scale == (compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F : CUDA_R_32F));
  return create(operation, {{CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, {4, compute}},
                            {CUBLASLT_MATMUL_DESC_TRANSA, {4, CUBLAS_OP_N}},
                            {CUBLASLT_MATMUL_DESC_TRANSB, {4, CUBLAS_OP_N}},
                            {CUBLASLT_MATMUL_DESC_EPILOGUE, {4, CUBLASLT_EPILOGUE_DEFAULT}},
                            {CUBLASLT_MATMUL_DESC_BIAS_POINTER, {8, 0}}});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference, {{CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, {8, 0}},
                             {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, {4, 7}},
                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, {4, 256}},
                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, {4, 256}},
                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, {4, 256}},
                             {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, {4, 256}}});
}

#define SET_AND_DESTROY(Kind, Attribute)                                                      \
  cublasStatus_t cublasLt##Kind##SetAttribute(cublasLt##Kind##_t handle, Attribute attribute, \
                                              const void* bits, size_t size) {                \
    return set(handle, attribute, bits, size);                                                \
  }                                                                                           \
  cublasStatus_t cublasLt##Kind##Destroy(cublasLt##Kind##_t handle) {                         \
    return destroy(handle);                                                                   \
  }
SET_AND_DESTROY(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
SET_AND_DESTROY(MatmulDesc, cublasLtMatmulDescAttributes_t)
SET_AND_DESTROY(MatmulPreference, cublasLtMatmulPreferenceAttributes_t)

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t preference, int,
                                              cublasLtMatmulHeuristicResult_t* result, int* found) {
  Entry("heuristic")("device", current_device());
  if (const int status = injected_status("heuristic")) return cublasStatus_t(status);
  REQUIRE(of(preference)[CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES] >= kWorkspace);
  *result = {.workspaceSize = kWorkspace, .state = CUBLAS_STATUS_SUCCESS};
  for (int i = 0; i < 4; ++i) {
    result->algo.data[i] = of(preference)[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + i];
  }
  const int64_t bias = of(operation)[CUBLASLT_MATMUL_DESC_BIAS_POINTER] | 256;
  result->algo.data[kBiasAlignment] = bias & -bias;
  result->algo.data[kReductionMask] = of(preference)[CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK];
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                              const void* alpha, const void* a_start,
                              cublasLtMatrixLayout_t a_layout, const void* b_start,
                              cublasLtMatrixLayout_t b_layout, const void* beta,
                              const void* c_start, cublasLtMatrixLayout_t c_layout, void* d_start,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
  if (const int status = injected_status("cublasLtMatmul")) return cublasStatus_t(status);
  REQUIRE(*reinterpret_cast<int*>(handle) == current_device());
  REQUIRE(workspace_bytes >= kWorkspace && reinterpret_cast<uint64_t>(workspace) % 256 == 0);
  memory_at(workspace, workspace_bytes);
  const Attributes& operation = of(descriptor);
  const Matrix a(a_start, a_layout, operation[CUBLASLT_MATMUL_DESC_TRANSA], algorithm->data[0]);
  const Matrix b(b_start, b_layout, operation[CUBLASLT_MATMUL_DESC_TRANSB], algorithm->data[1]);
  const Matrix c(c_start, c_layout, false, algorithm->data[2]);
  const Matrix d(d_start, d_layout, false, algorithm->data[3]);
  REQUIRE(a.rows == d.rows && b.columns == d.columns && a.columns == b.rows);
  REQUIRE(a.batch == d.batch && b.batch == d.batch && c.batch == d.batch);
  const int64_t compute = operation[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE];
  const int64_t epilogue = operation[CUBLASLT_MATMUL_DESC_EPILOGUE];
  const int64_t bias_start = operation[CUBLASLT_MATMUL_DESC_BIAS_POINTER];
  const bool is_double = compute == CUBLAS_COMPUTE_64F,
             tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  REQUIRE(is_double == (d.elements.type == CUDA_R_64F) && (!tf32 || d.elements.type == CUDA_R_32F));
  REQUIRE(bias_start % algorithm->data[kBiasAlignment] == 0);
  const Elements bias{reinterpret_cast<void*>(bias_start), d.elements.type};
  const auto scalar = [&](const void* value) {
    return is_double ? *static_cast<const double*>(value) : *static_cast<const float*>(value);
  };
  for (int64_t i = 0; i < d.batch * d.rows * d.columns; ++i) {
    const int64_t row = i % d.rows, column = i / d.rows % d.columns,
                  matrix = i / d.rows / d.columns;
    double sum = 0;
    for (int64_t k = 0; k < a.columns; ++k) sum += a.at(matrix, row, k) * b.at(matrix, k, column);
    sum *= scalar(alpha);
    if (scalar(beta) != 0) sum += scalar(beta) * c.at(matrix, row, column);
    if (epilogue & CUBLASLT_EPILOGUE_BIAS) sum += bias.get(row);
    if (epilogue & CUBLASLT_EPILOGUE_RELU) sum = std::max(sum, 0.0);
    d.elements.set(d.index(matrix, row, column), sum);
  }
  Entry("matmul")("stream", enqueue_on(stream))("tf32", tf32)("beta", scalar(beta))(
      "reduction_mask", algorithm->data[kReductionMask]);
  return CUBLAS_STATUS_SUCCESS;
}
