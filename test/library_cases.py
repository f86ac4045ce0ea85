"""Work that the vendor libraries must take whole. It runs on their test double and on a GPU."""

import itertools
from functools import partial

import torch
from torch.nn import functional as F

import torch_accel

HALVES = (torch.half, torch.bfloat16)
# Relative to the largest element.
TOLERANCES = {torch.half: 2e-3, torch.bfloat16: 2e-2, torch.float: 1e-5, torch.double: 1e-13}


def check(function, *inputs, calls=1):
    on_device = [tensor.npu() for tensor in inputs]
    expected = function(*(tensor.double().clone() for tensor in inputs))
    torch_accel.reset_stats()
    actual = function(*on_device)
    assert torch_accel.stats().launches == torch_accel._C.counters().library_calls == calls
    if torch.is_tensor(actual):
        actual, expected = [actual], [expected]
    for mine, theirs in zip(actual, expected, strict=True):
        if mine is not None:
            # A dense tensor reaches the host without a kernel.
            atol = TOLERANCES[mine.dtype] * theirs.abs().max().item()
            torch.testing.assert_close(mine.cpu().double(), theirs, rtol=0, atol=atol)


def matrices(*shape, transposed=False):
    return torch.randn(*shape[:-2], shape[-1], shape[-2]).mT if transposed else torch.randn(shape)


def matmul():
    for batch, flags in itertools.product([(), (3,)], itertools.product([False, True], repeat=3)):
        shapes = [(9, 12), (12, 7), (9, 7)]
        inputs = [matrices(*batch, *s, transposed=t) for s, t in zip(shapes, flags, strict=True)]
        check(lambda a, b, out: (torch.bmm if a.dim() == 3 else torch.mm)(a, b, out=out), *inputs)
    for dtype in TOLERANCES:
        a, b, c, bias = (torch.randn(s, dtype=dtype) for s in [(24, 32), (32, 16), (24, 16), (17,)])
        check(torch.mm, a, b)
        check(lambda a, b: a[1:, 1:] @ b[1:, 3:], a, b)
        for start in (0, 1):
            check(lambda bias, a, b, s=start: torch.addmm(bias[s : s + 16], a, b), bias, a, b)
        check(partial(torch._addmm_activation, alpha=0.5), bias[:16], a, b)
        check(lambda c, a, b: c.addmm_(a, b, beta=0.25, alpha=-2), c, a, b)
        check(partial(torch.addmm, beta=0), torch.full_like(c, torch.nan), a, b)
    a = torch.randn(40, 30)
    check(torch.mv, a, torch.randn(30))
    check(lambda a, v: a.T @ v[::2], a, torch.randn(80))
    check(torch.mm, torch.randn(1, 40), a)
    check(lambda a, b: torch.bmm(a.expand(2, -1, -1), b), a, torch.randn(2, 30, 5))


def convolution_backward(geometry, grad, image, weight):
    mask = [True, True, False]
    return torch.ops.aten.convolution_backward(grad, image, weight, None, *geometry, mask)


def convolution():
    # Stride, padding, dilation, transposed, output padding and groups.
    problems = [
        ((2, 4, 9), (6, 2, 3), ([2], [1], [1], False, [0], 2)),
        ((2, 8, 7, 6), (8, 8, 3, 2), ([2, 1], [1, 0], [1, 2], False, [0, 0], 1)),
        ((1, 8, 4, 5), (8, 8, 1, 1), ([1, 1], [0, 0], [1, 1], False, [0, 0], 1)),
        ((2, 4, 3, 4), (4, 3, 3, 3), ([2, 2], [1, 1], [1, 1], True, [1, 0], 2)),
        ((1, 2, 4, 3, 5), (3, 2, 2, 2, 3), ([1, 1, 2], [0, 1, 1], [1, 1, 1], False, [0] * 3, 1)),
    ]
    for (image_shape, weight_shape, geometry), dtype in itertools.product(problems, TOLERANCES):
        image, weight = (torch.randn(shape, dtype=dtype) for shape in (image_shape, weight_shape))
        grad = torch.randn_like(torch.convolution(image, weight, None, *geometry))
        variants = [(grad, image, weight)]
        if image.dim() == 4 and dtype in HALVES:
            variants.append([t.contiguous(memory_format=torch.channels_last) for t in variants[0]])
        for grad, image, weight in variants:
            check(lambda x, w, g=geometry: torch.convolution(x, w, None, *g), image, weight)
            check(partial(convolution_backward, geometry), grad, image, weight, calls=2)


def attend(causal, query, key, value):
    query, key, value = (tensor.transpose(1, 2) for tensor in (query, key, value))
    return F.scaled_dot_product_attention(query, key, value, is_causal=causal, enable_gqa=True)


def attention(causal):
    for dtype, key_heads in zip(HALVES, (4, 2), strict=True):
        shapes = [(2, 5, 4, 16), (2, 7, key_heads, 16), (2, 7, key_heads, 16)]
        query, key, value = (torch.randn(shape, dtype=dtype) for shape in shapes)
        check(partial(attend, causal), query, key, value)

        # Our own backward pass reads this.
        heads = [tensor.transpose(1, 2) for tensor in (query, key, value)]
        fused = torch.ops.aten._scaled_dot_product_fused_attention_overrideable
        logsumexp = fused(*(tensor.npu() for tensor in heads), is_causal=causal)[1]
        scores = heads[0].float() @ heads[1].float().repeat_interleave(4 // key_heads, 1).mT / 4
        if causal:
            scores = scores.masked_fill(torch.ones(5, 7).triu(1).bool(), -torch.inf)
        torch.testing.assert_close(logsumexp.cpu(), scores.logsumexp(3), rtol=0, atol=1e-3)
