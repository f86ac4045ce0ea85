// Fills tensors with random numbers. PyTorch's own functions check the parameters, then call the
// stubs that this file supplies.
#include <ATen/MemoryOverlap.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/bernoulli_native.h>
#include <ATen/ops/cauchy_native.h>
#include <ATen/ops/exponential_native.h>
#include <ATen/ops/geometric_native.h>
#include <ATen/ops/log_normal_native.h>
#include <ATen/ops/normal_native.h>
#include <ATen/ops/random_native.h>
#include <ATen/ops/uniform_native.h>

#include <numbers>

#include "aten/random_op.h"
#include "aten/registration.h"

namespace npu::aten {
namespace {

using Generator = OptionalGenerator;
using Iterator = at::TensorIteratorBase;

constexpr FaultSite kNotProbability{Fault::BadValue, "bernoulli: expected p to be in [0, 1]"};

template <class Formula>
void sample(const char* name, const Tensor& out, const Generator& generator, Formula draw) {
  at::assert_no_internal_overlap(out);
  RandomOp op(name, out, generator);
  op.store(out, draw(op, out.scalar_type()));
  op.submit();
}

template <class Formula>
void sample_real(const char* name, const Tensor& out, const Generator& generator, Formula draw) {
  TORCH_CHECK_NOT_IMPLEMENTED(out.is_floating_point() && computable(out.scalar_type()), name,
                              " not implemented for '", out.scalar_type(), "'");
  sample(name, out, generator, draw);
}

// Box and Muller's transform.
Value gaussian(RandomOp& op, ScalarType dtype, double mean, double std) {
  const Value angle = op.unit(dtype, 1) * (2 * std::numbers::pi);
  return compute("m_sqrt(2 * $0) * m_cos($1)", {op.exponential(dtype), angle}) * std + mean;
}

void uniform(Iterator& iter, double from, double to, Generator generator) {
  sample_real("uniform_", iter.tensor(0), generator, [&](RandomOp& op, ScalarType dtype) {
    const Value low = op.scalar(from, dtype).to(dtype), high = op.scalar(to, dtype).to(dtype);
    // Rounding can reach the upper bound, which is excluded.
    return compute("$0 < $2 ? $0 : $1",
                   {(op.unit(dtype) * (high - low) + low).to(dtype), low, high});
  });
}

void normal(const at::TensorBase& out, double mean, double std, Generator generator) {
  sample_real("normal_", Tensor(out), generator,
              [&](RandomOp& op, ScalarType dtype) { return gaussian(op, dtype, mean, std); });
}

void log_normal(Iterator& iter, double mean, double std, Generator generator) {
  sample_real("log_normal_", iter.tensor(0), generator, [&](RandomOp& op, ScalarType dtype) {
    return compute("m_exp($0)", {gaussian(op, dtype, mean, std)});
  });
}

void exponential(Iterator& iter, double rate, Generator generator) {
  sample_real("exponential_", iter.tensor(0), generator,
              [&](RandomOp& op, ScalarType dtype) { return op.exponential(dtype) / rate; });
}

void cauchy(Iterator& iter, double median, double sigma, Generator generator) {
  sample_real("cauchy_", iter.tensor(0), generator, [&](RandomOp& op, ScalarType dtype) {
    return compute("m_tan($0)", {(op.unit(dtype) - 0.5) * std::numbers::pi}) * sigma + median;
  });
}

void geometric(Iterator& iter, double p, Generator generator) {
  sample("geometric_", iter.tensor(0), generator, [&](RandomOp& op, ScalarType dtype) {
    return compute("m_ceil($0 / $1)", {op.exponential(dtype), -std::log1p(-p)});
  });
}

void bernoulli_scalar(const at::TensorBase& out, double p, Generator generator) {
  sample("bernoulli_", Tensor(out), generator,
         [&](RandomOp& op, ScalarType dtype) { return test("$0 < $1", {op.unit(dtype), p}); });
}

void bernoulli_tensor(const at::TensorBase& out, const at::TensorBase& p, Generator generator) {
  TORCH_CHECK(p.is_floating_point(), "bernoulli: expected floating-point probabilities, but got ",
              p.scalar_type());
  const Tensor chances = Tensor(p).to(out.device()).expand(out.sizes());
  sample("bernoulli_", Tensor(out), generator, [&](RandomOp& op, ScalarType) {
    const Value chance = op.load(chances), none = op.scalar(0, at::kLong);
    const Value valid =
        op.program.check(test("($0 >= 0) & ($0 <= 1)", {chance}), kNotProbability, none, none);
    return test("$2 & ($0 < $1)", {op.unit(p.scalar_type()), chance, valid});
  });
}

// A `range` of 0 stands for 2^64.
void random_from_to(Iterator& iter, uint64_t range, int64_t base, Generator generator) {
  sample("random_", iter.tensor(0), generator, [&](RandomOp& op, ScalarType) {
    return compute("($1 ? (u64)$0 % (u64)$1 : (u64)$0) + (u64)$2",
                   {op.bits(), static_cast<int64_t>(range), base});
  });
}

void random_64_bits(Iterator& iter, Generator generator) {
  random_from_to(iter, 0, 0, std::move(generator));
}

// From 0 to the last of the consecutive integers that the dtype holds.
void random_default(Iterator& iter, Generator generator) {
  const ScalarType dtype = iter.dtype();
  const int digits = dtype == at::kDouble     ? 53
                     : dtype == at::kFloat    ? 24
                     : dtype == at::kHalf     ? 11
                     : dtype == at::kBFloat16 ? 8
                     : dtype == at::kBool ? 1
                                          : 8 * c10::elementSize(dtype) - c10::isSignedType(dtype);
  random_from_to(iter, (uint64_t{1} << digits) + at::isFloatingType(dtype), 0,
                 std::move(generator));
}

// Picks one of a native function's overloads.
template <class Signature>
void implement_as(torch::Library& library, const char* name, Signature* kernel) {
  implement(library, name, kernel);
}

template <class Mean, class Std>
void implement_normal(torch::Library& library, const char* name, const char* out_name) {
  implement_as<Tensor(Mean, Std, Generator)>(library, name, at::native::normal);
  implement_as<Tensor&(Mean, Std, Generator, Tensor&)>(library, out_name, at::native::normal_out);
}

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  namespace native = at::native;
  implement(library, "uniform_", native::uniform_);
  implement(library, "normal_", native::normal_);
  implement_normal<const Tensor&, double>(library, "normal.Tensor_float",
                                          "normal.Tensor_float_out");
  implement_normal<double, const Tensor&>(library, "normal.float_Tensor",
                                          "normal.float_Tensor_out");
  implement_normal<const Tensor&, const Tensor&>(library, "normal.Tensor_Tensor",
                                                 "normal.Tensor_Tensor_out");
  implement(library, "log_normal_", native::log_normal_);
  implement(library, "exponential_", native::exponential_);
  implement(library, "cauchy_", native::cauchy_);
  implement(library, "geometric_", native::geometric_);
  implement_as<Tensor&(const Tensor&, Generator, Tensor&)>(library, "bernoulli.out",
                                                           native::bernoulli_out);
  implement_as<Tensor&(Tensor&, const Tensor&, Generator)>(library, "bernoulli_.Tensor",
                                                           native::bernoulli_);
  implement_as<Tensor&(Tensor&, double, Generator)>(library, "bernoulli_.float",
                                                    native::bernoulli_);
  implement_as<Tensor&(Tensor&, Generator)>(library, "random_", native::random_);
  implement_as<Tensor&(Tensor&, int64_t, Generator)>(library, "random_.to", native::random_);
  implement_as<Tensor&(Tensor&, int64_t, std::optional<int64_t>, Generator)>(
      library, "random_.from", native::random_);
}

}  // namespace
}  // namespace npu::aten

namespace at::native {

REGISTER_PRIVATEUSE1_DISPATCH(uniform_stub, npu::aten::uniform)
REGISTER_PRIVATEUSE1_DISPATCH(normal_stub, npu::aten::normal)
REGISTER_PRIVATEUSE1_DISPATCH(log_normal_stub, npu::aten::log_normal)
REGISTER_PRIVATEUSE1_DISPATCH(exponential_stub, npu::aten::exponential)
REGISTER_PRIVATEUSE1_DISPATCH(cauchy_stub, npu::aten::cauchy)
REGISTER_PRIVATEUSE1_DISPATCH(geometric_stub, npu::aten::geometric)
REGISTER_PRIVATEUSE1_DISPATCH(bernoulli_scalar_stub, npu::aten::bernoulli_scalar)
REGISTER_PRIVATEUSE1_DISPATCH(bernoulli_tensor_stub, npu::aten::bernoulli_tensor)
REGISTER_PRIVATEUSE1_DISPATCH(random_from_to_stub, npu::aten::random_from_to)
REGISTER_PRIVATEUSE1_DISPATCH(random_full_64_bits_range_stub, npu::aten::random_64_bits)
REGISTER_PRIVATEUSE1_DISPATCH(random_stub, npu::aten::random_default)

}  // namespace at::native
