"""Calls that between them reach every kernel family, schedule and dtype."""

import torch
from torch.nn import functional as F

DTYPES = (
    torch.bool,
    torch.uint8,
    torch.int8,
    torch.int16,
    torch.int32,
    torch.int64,
    torch.half,
    torch.bfloat16,
    torch.float,
    torch.double,
)
UNARY = """exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh
atanh erf erfc lgamma sigmoid sqrt rsqrt floor ceil trunc round abs sign logit"""
BINARY = "pow atan2 hypot fmod remainder floor_divide copysign logaddexp maximum"
INTEGER = "pow gcd floor_divide remainder bitwise_left_shift bitwise_right_shift bitwise_xor"


def ones(*shape, dtype=torch.float):
    return torch.ones(shape, dtype=dtype).npu()


def maths(dtype):
    x = y = ones(1000, dtype=dtype)
    for name in UNARY.split():
        y = getattr(torch, name)(y)
    for name in BINARY.split():
        y = getattr(torch, name)(y, x)
    return F.mish(F.gelu(y))


def integers(dtype):
    x = y = ones(1000, dtype=dtype)
    for name in INTEGER.split():
        y = getattr(torch, name)(y, x)
    return y


def casts():
    x = ones(1000)
    return [x.to(dtype).float() + ones(1000, dtype=dtype) for dtype in DTYPES]


def special():
    x = ones(1000)
    functions = torch.digamma, torch.erfinv, torch.i0, torch.special.bessel_j0, torch.poisson
    binary = torch.igamma, torch.special.chebyshev_polynomial_u
    return [*(function(x, x) for function in binary), *(function(x) for function in functions)]


def resampling():
    image = ones(1, 2, 8, 8)
    return [
        F.grid_sample(image, ones(1, 4, 4, 2), "bicubic", "reflection", align_corners=True),
        F.interpolate(image, 3, mode="bicubic", antialias=True),
    ]


def indices(count):
    return torch.zeros(count, dtype=torch.long).npu()


def convolution():
    x, weight = ones(2, 8, 12, 12).requires_grad_(), ones(16, 8, 3, 3).requires_grad_()
    y = F.conv2d(x, weight, ones(16), stride=2, padding=1)
    return torch.autograd.grad(y, (x, weight), torch.ones_like(y))


def attention():
    heads = ones(2, 2, 32, 16, dtype=torch.bfloat16)
    return F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)


FAMILIES = {
    "float maths": lambda: maths(torch.float),
    "double maths": lambda: maths(torch.double),
    "integer maths": lambda: [integers(torch.int32), integers(torch.int64)],
    "special functions": special,
    "casts": casts,
    "transposing map": lambda: ones(300, 200) + ones(200, 300).T,
    "random": lambda: [ones(1000).normal_(), ones(1000, dtype=torch.double).uniform_()],
    "gather": lambda: ones(50, 8)[indices(20)],
    "scatter": lambda: ones(50, 8).index_add_(0, indices(20), ones(20, 8)),
    "reduction along rows": lambda: ones(64, 1000, dtype=torch.half).softmax(1),
    "reduction across rows": lambda: ones(1000, 64).max(0),
    "split reduction": lambda: ones(1 << 22).var(),
    "layer norm": lambda: F.layer_norm(ones(64, 256), (256,), ones(256), ones(256)),
    "pooling": lambda: F.max_pool2d(ones(2, 4, 16, 16), 3, 2, 1),
    "resampling": resampling,
    "scan": lambda: [ones(4, 5000).cumsum(1), ones(100, 64).cummax(0)],
    "sort": lambda: ones(4, 5000).sort(),
    "matmul": lambda: [ones(2048, 256) @ ones(256, 2048), ones(32, 8192) @ ones(8192, 32)],
    "double matmul": lambda: ones(64, 64, dtype=torch.double) @ ones(64, 64, dtype=torch.double),
    "convolution": convolution,
    "attention": attention,
}
