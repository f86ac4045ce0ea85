"""Single operators on large tensors."""

from collections.abc import Iterator

import torch
from torch.nn import functional as F

from benchmarks.case import Case, Sizes, function_case


def matmul(size: Sizes) -> Iterator[Case]:
    for shape in ((1024, 1024, 1024), (2048, 2048, 2048), (4096, 512, 1024), (512, 4096, 512)):
        m, k, n = map(size, shape)
        yield function_case("a @ b", torch.mm, (m, k), (k, n))
    m, k, n = size(1536), size(1536), size(1536)
    yield function_case("a @ b.T", lambda a, b: a @ b.T, (m, k), (n, k))
    yield function_case("a.T @ b", lambda a, b: a.T @ b, (k, m), (k, n))
    yield function_case("a.T @ b.T", lambda a, b: a.T @ b.T, (k, m), (n, k))
    yield function_case("linear", F.linear, (m, k), (n, k), (n,))
    batch, m, k, n = size(16), size(512), size(512), size(512)
    yield function_case("bmm", torch.bmm, (batch, m, k), (batch, k, n))


def pointwise(size: Sizes) -> Iterator[Case]:
    rows, columns = shape = size(4096), size(4096)
    yield function_case("add", torch.add, shape, shape)
    yield function_case("div", torch.div, shape, shape)
    yield function_case("add in place", torch.Tensor.add_, shape, shape)
    yield function_case("add a row", torch.add, shape, (columns,))
    yield function_case("mul by a column", torch.mul, shape, (rows, 1))
    yield function_case("mul by a scalar", lambda x: x * 2.5, shape)
    yield function_case("add transposed", lambda x, y: x + y.T, shape, (columns, rows))
    yield function_case("greater", torch.gt, shape, shape)
    yield function_case("cast to bf16", torch.Tensor.bfloat16, shape)
    for fn in (torch.relu, torch.exp, torch.sin, torch.tanh, torch.sigmoid, F.gelu, F.silu):
        yield function_case(fn.__name__, fn, shape)


def reductions(size: Sizes) -> Iterator[Case]:
    _, columns = shape = size(4096), size(4096)
    yield function_case("sum, all", torch.sum, shape)
    yield function_case("sum, inner", lambda x: x.sum(1), shape)
    yield function_case("sum, outer", lambda x: x.sum(0), shape)
    yield function_case("max, all", torch.max, shape)
    yield function_case("amax, inner", lambda x: x.amax(1), shape)
    yield function_case("amax, outer", lambda x: x.amax(0), shape)
    yield function_case("argmax, inner", lambda x: x.argmax(1), shape)
    yield function_case("var, inner", lambda x: x.var(1), shape)
    yield function_case("2-norm, inner", lambda x: torch.linalg.vector_norm(x, dim=1), shape)
    yield function_case("softmax, inner", lambda x: x.softmax(1), shape)
    yield function_case("softmax, outer", lambda x: x.softmax(0), shape)
    yield function_case("log_softmax, inner", lambda x: x.log_softmax(1), shape)
    yield function_case(
        "layer norm", lambda x, w, b: F.layer_norm(x, w.shape, w, b), shape, (columns,), (columns,)
    )
    yield function_case("RMS norm", lambda x, w: F.rms_norm(x, w.shape, w), shape, (columns,))
    images = size(64), size(64), size(56), size(56)
    yield function_case("mean per channel", lambda x: x.mean((0, 2, 3)), images)
    yield function_case("batch norm", lambda x: F.batch_norm(x, None, None, training=True), images)
