import itertools

import pytest
import torch

import torch_accel

ROUTES = [("cpu", "npu"), ("npu", "cpu"), ("npu", "npu")]


pytestmark = pytest.mark.usefixtures("no_fallback")


def assert_same(run):
    """`run` maps a device to a tensor on it."""
    result = run("npu")
    assert result.is_npu
    torch.testing.assert_close(result.cpu(), run("cpu"), rtol=0, atol=0, equal_nan=True)


def numbers(*shape, device="cpu", dtype=torch.float32):
    return torch.arange(torch.Size(shape).numel()).reshape(shape).to(dtype).to(device)


LAYOUTS = {
    "offset": lambda x: x.view(-1)[3:19].view(4, 4),
    "transposed": lambda x: x.view(-1)[5:21].view(4, 4).t(),
    "gaps": lambda x: x[1:9:2, 3:11:2],
    "wide gaps": lambda x: x[::100, :4],
}


@pytest.mark.parametrize(("source", "target"), ROUTES)
def test_layouts_on_both_sides(source, target):
    for read, written in itertools.product(LAYOUTS.values(), repeat=2):

        def run(source, target, read=read, written=written):
            result = torch.zeros(400, 100).to(target)
            written(result).copy_(read(numbers(400, 100, device=source)))
            return result.cpu()

        assert torch.equal(run(source, target), run("cpu", "cpu"))


@pytest.mark.parametrize(("source", "target"), ROUTES)
def test_broadcast_and_cast(source, target):
    result = torch.empty(3, 5, dtype=torch.int64, device=target)
    result.copy_(torch.tensor([-2.7, -0.5, 0.0, 1.5, 300.9], device=source))
    assert result.tolist() == [[-2, 0, 0, 1, 300]] * 3
    assert result.copy_(torch.tensor(7.5, device=source)).tolist() == [[7] * 5] * 3


@pytest.mark.parametrize(
    "dtype",
    [torch.bool, torch.uint8, torch.int8, torch.int16, torch.half, torch.bfloat16, torch.double],
)
def test_casts_round_as_on_the_cpu(dtype):
    values = torch.tensor([0.0, 0.4, 1.00390625, 2.5, 3.99, 100.123, 1e-7])
    assert_same(lambda device: values.to(device).to(dtype))
    assert_same(lambda device: values.to(dtype).to(device).float())


@pytest.mark.parametrize(
    "dtype", [torch.complex64, torch.complex128, torch.float8_e4m3fn, torch.uint64]
)
def test_dtypes_without_kernels_are_copied_and_filled(dtype):
    assert_same(lambda device: numbers(3, 5, device=device, dtype=dtype).t().contiguous())
    assert_same(lambda device: torch.full((5,), 3, dtype=dtype, device=device))
    assert_same(lambda device: torch.zeros(5, dtype=dtype, device=device))


def test_cast_without_a_kernel_is_a_counted_fallback():
    x = numbers(5, device="npu")
    with pytest.raises(RuntimeError, match="aten::copy_"):
        x.to(torch.float8_e5m2)
    torch_accel.reset_stats()
    with torch_accel.fallback("allow"):
        assert x.to(torch.float8_e5m2).cpu().float().tolist() == [0, 1, 2, 3, 4]
    assert torch_accel.stats().fallbacks == {"aten::copy_": 1}


@pytest.mark.parametrize(("source", "target"), ROUTES)
def test_conjugate_and_negative_bits(source, target):
    values = torch.tensor([1 + 2j, 3 - 4j])
    views = [lambda x: x, torch.conj, torch._neg_view]
    for read, written in itertools.product(views, repeat=2):
        result = torch.empty(2, dtype=torch.complex64, device=target)
        written(result).copy_(read(values.to(source)))
        assert result.tolist() == written(read(values)).tolist()


def test_real_to_complex():
    assert_same(lambda device: numbers(4, device=device).to(torch.complex64))


def test_bad_copies_raise():
    x = numbers(6, device="npu")
    with pytest.raises(RuntimeError, match="must match the size"):
        x.copy_(torch.ones(4))
    with pytest.raises(RuntimeError, match="doesn't match the broadcast shape"):
        x.copy_(torch.ones(2, 6))
    with pytest.raises(RuntimeError, match="single memory location"):
        x[1:].copy_(x[:-1])
    with pytest.raises(RuntimeError, match="single memory location"):
        x[:1].expand(6).copy_(torch.ones(6))
    assert x.tolist() == [0, 1, 2, 3, 4, 5]


def test_non_blocking_copies_use_pinned_memory():
    host = numbers(1 << 18).pin_memory()
    assert host.is_pinned() and host[5:].is_pinned() and not host.clone().is_pinned()
    back = host.npu(non_blocking=True).to("cpu", non_blocking=True)
    torch.npu.synchronize()
    assert back.is_pinned()
    assert torch.equal(back, host)


def test_non_blocking_copy_outlives_its_source():
    results = [
        torch.full((1 << 16,), float(i), pin_memory=pinned).npu(non_blocking=True)
        for pinned in (True, False)
        for i in range(20)
    ]
    assert [x.cpu().unique().item() for x in results] == [*range(20)] * 2


def test_fill():
    def run(device):
        x = torch.zeros(4, 6, device=device)
        x[:, 1::2].fill_(2.5)
        x[1].fill_(torch.tensor(7))
        x[2].fill_(x[0, 1])
        x[3, 1] = float("nan")
        return x

    assert_same(run)
    assert torch.full((2,), 2**62 + 1, device="npu").tolist() == [2**62 + 1] * 2
    with pytest.raises(RuntimeError, match="without overflow"):
        torch.full((2,), 300, dtype=torch.int8, device="npu")


def test_views_share_memory():
    def run(device):
        x = numbers(4, 6, device=device)
        x.view(2, 12)[1, :2].fill_(-1)
        x.unfold(1, 2, 4)[0].zero_()
        x.as_strided((2,), (7,), 8).fill_(-2)
        x.view(torch.int32)[3, 5].zero_()
        torch.view_as_complex(x.view(12, 2))[10].fill_(5 + 6j)
        return x

    assert_same(run)
    with pytest.raises(RuntimeError, match="out of bounds for storage"):
        numbers(4, device="npu").as_strided((5,), (1,))


def test_resize_keeps_the_contents():
    x = numbers(4, device="npu")
    view = x[1:]
    assert x.resize_(1000)[:4].tolist() == [0, 1, 2, 3]
    assert view.tolist() == [1, 2, 3]
    x.resize_(1, 3, 2, 2, memory_format=torch.channels_last)
    assert x.stride() == (12, 1, 6, 3)


def test_set_shares_a_storage():
    x, y = numbers(6, device="npu"), torch.empty(0, device="npu")
    assert y.set_(x).is_set_to(x)
    assert y.set_(x.untyped_storage(), 1, (2,), (3,)).tolist() == [1, 4]
    assert y.set_(x.untyped_storage()).shape == (6,)
    assert y.set_().untyped_storage().nbytes() == 0
    with pytest.raises(RuntimeError, match="devices must match"):
        y.set_(torch.ones(2).untyped_storage())


def test_storage_can_be_freed_and_regrown():
    x = numbers(4, device="npu")
    x.untyped_storage().resize_(0)
    with pytest.raises(RuntimeError, match="storage"):
        x.cpu()
    x.untyped_storage().resize_(16)
    assert x.fill_(3).tolist() == [3] * 4


def test_forward_mode_autograd_with_a_missing_tangent():
    x = numbers(2, device="npu")
    assert torch._efficientzerotensor(2, device="npu").clone().tolist() == [0, 0]
    assert torch.func.jvp(lambda y: y * x, (x + 1,), (x,))[1].tolist() == [0, 1]
