"""The inference fast path of nn.MultiheadAttention and nn.TransformerEncoderLayer."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from torch_accel.ops._checks import require
from torch_accel.ops._registry import composition, reuse_cpu_composition
from torch_accel.ops.activations import expand_mask

reuse_cpu_composition("_transformer_encoder_layer_fwd")


def _heads(tokens: Tensor, count: int) -> Tensor:
    return torch.unflatten(tokens, -1, (count, tokens.size(-1) // count)).transpose(1, 2)


@composition("_transform_bias_rescale_qkv")
def transform_bias_rescale_qkv(qkv: Tensor, bias: Tensor, num_heads: int) -> tuple[Tensor, ...]:
    q, k, v = (_heads(part, num_heads).contiguous() for part in (qkv + bias).chunk(3, -1))
    return q / math.sqrt(q.size(-1)), k, v


@composition("_native_multi_head_attention")
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim: int,
    num_heads: int,
    qkv_weight: Tensor,
    qkv_bias: Tensor,
    proj_weight: Tensor,
    proj_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    average_weights: bool = True,
    mask_type: int | None = None,
) -> tuple[Tensor, Tensor | None]:
    require(
        query.dim() == 3 and query.size(2) == embed_dim,
        f"expected a 3-D query with embed_dim {embed_dim}, got shape {list(query.shape)}",
    )
    require(query.shape == key.shape == value.shape, "expected query/key/value shapes to match")
    require(qkv_weight.shape == (3 * embed_dim, embed_dim), "expected qkv_weight to be [3E, E]")
    require(
        num_heads > 0 and embed_dim % num_heads == 0,
        "`embed_dim` must divide evenly by `num_heads`",
    )
    if query is key is value:
        parts = functional.linear(query, qkv_weight, qkv_bias).chunk(3, -1)
    else:
        inputs = (query, key, value)
        parts = tuple(map(functional.linear, inputs, qkv_weight.chunk(3), qkv_bias.chunk(3)))
    q, k, v = (_heads(part, num_heads) for part in parts)
    if mask is not None:
        mask = expand_mask(mask.bool(), torch.Size((*q.shape[:3], q.size(2))), mask_type)

    weights = None
    if need_weights:
        scores = q / math.sqrt(q.size(-1)) @ k.mT
        weights = (scores if mask is None else scores.masked_fill_(mask, -math.inf)).softmax(-1)
        attended = weights @ v
        weights = weights.mean(1) if average_weights else weights
    else:
        attended = functional.scaled_dot_product_attention(q, k, v, None if mask is None else ~mask)
    return functional.linear(attended.transpose(1, 2).flatten(2), proj_weight, proj_bias), weights
