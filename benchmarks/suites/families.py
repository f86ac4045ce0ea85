"""One or two operators from each of the other families, and awkward shapes of the main ones."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from benchmarks.case import Case, Side, Sizes, Step, function_case


def _indexed(
    name: str, fn: Callable[[Tensor, Tensor], Tensor], shape: Sequence[int], count: Sequence[int]
) -> Case:
    """`fn` takes values, and indices into their first dimension."""

    def build(side: Side) -> Step:
        values, indices = side.randn(*shape), torch.randint(shape[0], count).to(side.device)
        return partial(side.prepare(fn), values, indices)

    return Case(f"{name} ({'x'.join(map(str, shape))})", build)


def families(size: Sizes) -> Iterator[Case]:
    n = size(2048)
    square = n, n
    yield function_case("matrix @ vector", torch.mv, square, (n,))
    yield function_case("vector @ matrix", torch.matmul, (n,), square)
    for rows in (4, 8):
        yield function_case(f"linear, {rows} rows", F.linear, (rows, n), square)
    small = size(256), *[size(24)] * 2
    yield function_case("bmm, small matrices", torch.bmm, small, small)

    images = size(8), 64, size(56), size(56)
    yield function_case("conv 3x3", partial(F.conv2d, padding=1), images, (64, 64, 3, 3))
    yield function_case("conv 1x1", F.conv2d, images, (256, 64, 1, 1))
    yield function_case(
        "depthwise conv", partial(F.conv2d, padding=1, groups=64), images, (64, 1, 3, 3)
    )
    yield function_case(
        "transposed conv", partial(F.conv_transpose2d, stride=2), images, (64, 32, 2, 2)
    )
    yield function_case("max pool", lambda x: F.max_pool2d(x, 3, 2, 1), images)
    yield function_case("average pool", lambda x: F.avg_pool2d(x, 2), images)
    for mode in ("nearest", "bilinear"):
        yield function_case(
            f"upsample, {mode}", partial(F.interpolate, scale_factor=2, mode=mode), images
        )
    yield function_case(
        "to channels last", lambda x: x.contiguous(memory_format=torch.channels_last), images
    )
    yield function_case("group norm", lambda x: F.group_norm(x, 8), images)
    heads = size(4), 8, size(512), 64
    yield function_case("attention", F.scaled_dot_product_attention, heads, heads, heads)

    yield function_case("transpose", lambda x: x.T.contiguous(), square)
    yield function_case("cat", lambda x, y: torch.cat([x, y], 1), square, square)
    yield function_case("sum of short rows", lambda x: x.sum(1), (size(500_000), 8))
    yield function_case("cumsum", lambda x: x.abs().cumsum(1), square)
    yield function_case("sort", lambda x: x.sort(1).values, (size(256), n))
    yield function_case("topk", lambda x: x.topk(5).values, (size(64), size(32_000)))
    yield function_case("nonzero", lambda x: (x > 1).nonzero(), square)
    table, rows_wanted = (size(8192), size(512)), (size(4096),)
    yield _indexed("embedding", lambda x, i: F.embedding(i, x), table, rows_wanted)
    yield _indexed("index_add", lambda x, i: x.index_add(0, i, x[: len(i)]), table, rows_wanted)
    yield _indexed("gather", lambda x, i: x.gather(0, i), square, square)
    yield _indexed("cross entropy", F.cross_entropy, square, (n,))
