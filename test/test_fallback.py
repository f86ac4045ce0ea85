"""Operators of the tests' own have only CPU kernels, so they fall back however many npu gains."""

import warnings

import pytest
import torch

import torch_accel
from torch_accel.testing import assert_parity

library = torch.library.Library("fallback_test", "DEF")
ops = torch.ops.fallback_test


def cpu_only(schema, tags=()):
    def define(kernel):
        library.define(kernel.__name__ + schema, tags=tags)
        library.impl(kernel.__name__, kernel, "CPU")

    return define


@cpu_only("(Tensor x) -> Tensor")
def double(x):
    return x * 2


@cpu_only("(Tensor x) -> Tensor")
def announced(x):
    return x.clone()


@cpu_only("(Tensor(a!) x, Tensor y) -> Tensor")
def increment_then_read(x, y):
    x.add_(1)
    return y.clone()


@cpu_only("(Tensor(a) x) -> Tensor(a)")
def tail(x):
    return x[1:]


@cpu_only("(Tensor x, *, Tensor(a!) out) -> Tensor(a!)")
def transpose_into(x, *, out):
    return out.resize_(x.t().shape).copy_(x.t())


@cpu_only("(Tensor(a!)[] xs, Tensor?[] ys) -> Tensor[]")
def add_lists(xs, ys):
    return [x.add_(1 if y is None else y) * 10 for x, y in zip(xs, ys, strict=True)]


@cpu_only("(Tensor x, Device device) -> Tensor")
def ones_on(x, device):
    assert device.type == "cpu"
    return torch.ones(x.shape, device=device)


@cpu_only("(Tensor x, Generator? generator=None) -> Tensor")
def noise(x, generator=None):
    return torch.rand(x.shape, generator=generator)


@cpu_only("(Tensor x) -> Tensor", tags=[torch.Tag.nondeterministic_seeded])
def default_noise(x):
    return torch.rand(x.shape)


@pytest.fixture(autouse=True)
def allowed():
    torch_accel.reset_stats()
    with torch_accel.fallback("allow"):
        yield


def numbers(*shape):
    return torch.arange(float(torch.Size(shape).numel())).reshape(shape).npu()


def test_calls_are_counted():
    x = numbers(2, 3).t()
    result = ops.double(ops.double(x))
    assert result.is_npu and result.stride() == x.stride()
    assert result.tolist() == [[0, 12], [4, 16], [8, 20]]
    assert torch_accel.stats().fallbacks == {"fallback_test::double": 2}
    torch_accel.reset_stats()
    assert torch_accel.stats().fallbacks == {}


def test_each_operator_is_announced_once(capfd):
    with torch_accel.fallback("warn"), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            ops.announced(numbers(2))
    said = capfd.readouterr().err + "".join(str(warning.message) for warning in caught)
    assert said.count("fallback_test::announced") == 1


def test_error_mode_raises_before_writing():
    x = numbers(3)
    with torch_accel.fallback("error"), pytest.raises(RuntimeError, match="increment_then_read"):
        ops.increment_then_read(x, x)
    assert x.tolist() == [0, 1, 2]
    assert torch_accel.stats().fallbacks == {}


def test_the_cpus_own_error_wins():
    with torch_accel.fallback("error"), pytest.raises(RuntimeError, match="must match the size"):
        ops.add_lists([numbers(2)], [numbers(3)])


def test_arguments_alias_as_on_the_device():
    x = numbers(12)
    assert ops.increment_then_read(x[5:11:2], x[6:10]).tolist() == [6, 8, 8, 10]
    assert x.tolist() == [0, 1, 2, 3, 4, 6, 6, 8, 8, 10, 10, 11]


def test_overlap_is_rejected_as_on_the_cpu():
    x = numbers(6)
    with pytest.raises(RuntimeError, match="single memory location"):
        torch.special.airy_ai(x[:-1], out=x[1:])


def test_a_returned_view_is_a_view():
    x = numbers(12)
    ops.tail(x[9:]).zero_()
    assert x[8:].tolist() == [8, 9, 0, 0]


def test_out_is_resized_or_written_in_place():
    out = torch.empty(0, device="npu")
    assert ops.transpose_into(numbers(2, 3), out=out) is out
    assert out.tolist() == [[0, 3], [1, 4], [2, 5]]
    whole = torch.zeros(2, 4).npu()
    ops.transpose_into(numbers(2, 2), out=whole[:, 1::2])
    assert whole.tolist() == [[0, 0, 0, 2], [0, 1, 0, 3]]


def test_tensor_lists():
    xs = [numbers(2), numbers(3)]
    results = ops.add_lists(xs, [None, numbers(3)])
    assert [x.tolist() for x in xs] == [[1, 2], [0, 2, 4]]
    assert [x.tolist() for x in results] == [[10, 20], [0, 20, 40]]
    assert all(x.is_npu for x in results)


def test_device_arguments():
    assert ops.ones_on(numbers(2), torch.device("npu")).is_npu
    indices = torch.tril_indices(3, 3, device="npu")
    assert indices.is_npu and torch.equal(indices.cpu(), torch.tril_indices(3, 3))


@pytest.mark.parametrize("draw", [ops.noise, ops.default_noise])
def test_random_numbers_follow_the_device_generator(draw):
    x = numbers(8)
    host_state, state = torch.get_rng_state(), torch.npu.get_rng_state()
    first, second = draw(x).tolist(), draw(x).tolist()
    assert first != second
    assert torch.equal(torch.get_rng_state(), host_state)
    torch.npu.set_rng_state(state)
    assert draw(x).tolist() == first


def test_explicit_generators():
    x, generator = numbers(8), torch.Generator("npu")
    draws = [ops.noise(x, generator.manual_seed(seed)).tolist() for seed in (1, 1, 1 + 2**32)]
    assert draws[0] == draws[1] != draws[2]
    with pytest.raises(RuntimeError, match="device type for generator"):
        ops.noise(x, torch.Generator())


def test_running_statistics_are_written_back():
    mean, variance = torch.zeros(2).npu(), torch.ones(2).npu()
    torch.batch_norm_update_stats(numbers(3, 2), mean, variance, 0.5)
    assert (mean.tolist(), variance.tolist()) == ([1, 1.5], [2.5, 2.5])


def test_only_single_numbers_may_be_on_the_host():
    assert ops.increment_then_read(numbers(2), torch.tensor(5.0)).item() == 5
    for arguments in [(numbers(2), torch.ones(2)), (torch.tensor(1.0), numbers(2))]:
        with pytest.raises(RuntimeError, match="same device"):
            ops.increment_then_read(*arguments)


def test_composites_stay_on_the_device():
    xs = [numbers(2), numbers(3)]
    with torch_accel.fallback("error"):
        torch._foreach_copy_(xs, [numbers(4)[2:], numbers(4)[1:]])
        assert [x.repeat(2).tolist() for x in xs] == [[2, 3, 2, 3], [1, 2, 3, 1, 2, 3]]
        torch._foreach_zero_(xs)
    assert xs[0].tolist() == [0, 0]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: torch.linalg.eigvals(x).conj().imag,
        lambda x: torch.linalg.eig(x.t()).eigenvectors.abs(),
    ],
)
def test_values_and_gradients_match_the_cpu(function):
    x = torch.randn(4, 4, dtype=torch.double, generator=torch.Generator().manual_seed(0))
    assert_parity(function, x.requires_grad_())


def test_mode_with_out():
    x = torch.tensor([1, 3, 3, 2]).npu()
    assert torch.mode(x, out=(x.new_empty(0), x.new_empty(0))).values.item() == 3


def test_unknown_mode():
    with pytest.raises(ValueError, match="'warn', 'allow', 'error'"), torch_accel.fallback("no"):
        pass
