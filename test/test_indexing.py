"""Indexing, gathers, scatters and embeddings."""

import pytest
import torch
import torch.nn.functional as F

from torch_accel.testing import assert_parity

pytestmark = pytest.mark.usefixtures("no_fallback")

ROWS = torch.tensor([3, 0, 3, 1, 3])
MASK = torch.arange(24).view(4, 6) % 3 == 1


def leaf(*shape):
    return torch.randn(shape, requires_grad=True)


@pytest.mark.parametrize(
    "pick",
    [
        lambda x, i: x[i],
        lambda x, i: x[:, -i],
        lambda x, i: x[i[:, None], :, i],
        lambda x, i: x[:, i, i.int()],
        lambda x, i: x[i.cpu()],
        lambda x, i: x[i[:0]],
        lambda x, i: x.index_select(-1, i),
        lambda x, i: x.transpose(0, 2).take(i * -7),
    ],
)
def test_reads(pick):
    assert_parity(pick, leaf(4, 6, 20), ROWS)


def test_masks():
    def assign(x, mask, value):
        x[mask] = value
        return x

    assert_parity(lambda x, mask: x[mask], leaf(4, 6, 5), MASK)
    assert_parity(assign, torch.randn(4, 6, 5), MASK, 2.0)
    assert_parity(assign, torch.randn(4, 6, 5), MASK, torch.randn(8, 5))


@pytest.mark.parametrize(
    "write",
    [
        lambda x, i, rows: x.index_put((i,), rows, accumulate=True),
        lambda x, i, rows: x.index_add(0, i, rows, alpha=-2),
        lambda x, i, rows: x.index_fill(0, -i, 7),
        lambda x, i, rows: x.index_copy(0, i[:2], rows[:2]),
        lambda x, i, rows: x.put(i, rows[:, 0], accumulate=True),
        lambda x, i, rows: x.scatter_add(0, i[:, None].expand(5, 20), rows),
        lambda x, i, rows: x.scatter(1, i[None], 1.5),
    ],
)
def test_writes(write):
    assert_parity(write, leaf(4, 20), ROWS, leaf(5, 20))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.bfloat16, torch.float64])
def test_gather_and_scatter_in_other_dtypes(dtype):
    x = torch.randint(0, 9, (5, 7)).to(dtype)
    assert_parity(lambda x, i: x.scatter_add(1, i, x.gather(1, i)), x, torch.randint(7, (4, 3)))


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("reduce", ["sum", "prod", "mean", "amax", "amin"])
def test_scatter_reduce(reduce, include_self):
    def scatter(x, index, source):
        return x.scatter_reduce(1, index, source, reduce, include_self=include_self)

    assert_parity(scatter, torch.randn(3, 6), torch.randint(4, (3, 40)), torch.randn(3, 40))


def test_a_whole_row_can_collide():
    def largest(x, index, source):
        return x.scatter_reduce(0, index.expand(50), source, "amax")

    assert_parity(largest, torch.zeros(3), torch.tensor([1]), torch.arange(50.0).flip(0))


def test_collisions_resolve_in_order():
    index, values = torch.randint(10, (200_000,)), torch.randn(200_000)
    for operator in (torch.scatter, torch.scatter_add):
        result = operator(torch.zeros(10).npu(), 0, index.npu(), values.npu())
        assert torch.equal(result.cpu(), operator(torch.zeros(10), 0, index, values))


@pytest.mark.parametrize(
    "options", [{}, {"padding_idx": 3}, {"scale_grad_by_freq": True}, {"max_norm": 1.0}]
)
def test_embedding(options):
    assert_parity(torch.nn.Embedding(6, 70, **options), torch.randint(6, (4, 9)))


@pytest.mark.parametrize("bad", [4, -5, 2**62])
@pytest.mark.parametrize(
    "use",
    [
        lambda x, i: x[i],
        lambda x, i: F.embedding(i, x),
        lambda x, i: x.gather(0, i[None]),
        lambda x, i: x.index_add_(0, i, x[:1].clone()),
        lambda x, i: x.scatter_(0, i[None], 5.0),
    ],
)
def test_an_index_out_of_range_raises_and_writes_nothing(use, bad):
    memory = torch.ones(12, 20, device="npu")
    with pytest.raises(IndexError, match=f"index {bad} is out of bounds for size 4"):
        use(memory[4:8], torch.tensor([bad]).npu()).cpu()
    assert memory.cpu().eq(1).all()


def test_bad_arguments():
    x, rows = torch.ones(4, 6, device="npu"), ROWS.npu()
    with pytest.raises(IndexError, match="could not be broadcast together"):
        x[rows, rows[:2]]
    with pytest.raises(RuntimeError, match="cannot be broadcast to indexing result"):
        x[rows] = torch.ones(2, 6, device="npu")
    with pytest.raises(RuntimeError, match="same device"):
        x.index_select(0, ROWS)
    with pytest.raises(RuntimeError, match="same device"):
        x.cpu()[rows]
    with pytest.raises(RuntimeError, match="single memory location"):
        torch.take(rows.clone(), rows, out=rows)


@pytest.mark.parametrize("rows", [3, 9000], ids=["few rows", "many rows"])
@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
def test_half_precision_scatters_accumulate_in_float32(dtype, rows):
    def add_up(first, second, index, terms):
        spread = index[:, None].expand_as(terms)
        return first.index_add_(0, index, terms), second[:, ::2].scatter_add_(0, spread, terms)

    first, second = (torch.randint(9, (rows, width), dtype=dtype) for width in (16, 32))
    index, terms = torch.randint(2, (2000,)), torch.full((2000, 16), 3, dtype=dtype)
    assert_parity(add_up, first, second, index, terms, rtol=0, atol=0)


def embedding_gradient(table, index, terms):
    backward = torch.ops.aten.embedding_dense_backward
    return backward(terms.flatten(1), index, len(table), 7, False).view_as(table)


@pytest.mark.parametrize(
    "add",
    [
        embedding_gradient,
        lambda x, i, terms: x.index_add_(0, i, terms),
        lambda x, i, terms: x.permute(1, 0, 2).index_add_(1, i, terms.transpose(0, 1)),
        lambda x, i, terms: x.scatter_add_(0, i[:, None, None].expand_as(terms), terms),
        lambda x, i, terms: x.index_put_((-i.view(2, -1),), terms.unflatten(0, (2, -1)), True),
        lambda x, i, terms: x.mT.index_put_((i, i % 32), terms[:, :, 0], True),
    ],
)
def test_a_few_half_precision_slices_are_summed_without_copying_the_rest(add):
    table = torch.randint(9, (5000, 32, 32), dtype=torch.bfloat16)
    index = torch.cat([torch.full((300,), 4), torch.randint(5000, (99,)), torch.tensor([7])])
    terms = torch.randint(1, 4, (400, 32, 32), dtype=torch.bfloat16)
    expected = add(table.float(), index, terms.float()).bfloat16()

    inputs = table.npu(), index.npu(), terms.npu()
    torch.npu.reset_peak_memory_stats()
    result = add(*inputs)
    torch.npu.synchronize()
    assert torch.npu.max_memory_allocated() - torch.npu.memory_allocated() < table.nbytes / 2
    assert torch.equal(result.cpu(), expected)


def test_a_bad_index_adds_to_no_other_half_precision_row():
    table = torch.zeros(5000, 1024, dtype=torch.bfloat16, device="npu")
    with pytest.raises(IndexError, match="index_add"):
        table.index_add_(0, torch.tensor([1, 5000]).npu(), table.new_ones(2, 1024)).cpu()
    assert table.cpu().count_nonzero() == 1024 == table.cpu()[1].float().sum()


@pytest.mark.parametrize("look_up", [torch.embedding, lambda table, index: table[index]])
def test_the_gradient_of_a_frequent_row_does_not_saturate(look_up):
    table = torch.zeros(3, 4, dtype=torch.bfloat16, device="npu", requires_grad=True)
    look_up(table, torch.ones(1024, dtype=torch.long, device="npu")).sum().backward()
    assert table.grad[:, 0].tolist() == [0, 1024, 0]
