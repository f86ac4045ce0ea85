"""npu_fusion_attention, over scaled_dot_product_attention."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_UNLIMITED = 2**31 - 1
_LAYOUTS = {"BNSD": 4, "BSND": 4, "BSH": 3, "SBH": 3, "TND": 3}
# The values of sparse_mode.
_MASK_AND_BAND, _MASK, _CAUSAL_FROM_TOP, _CAUSAL_FROM_BOTTOM, _BAND_FROM_BOTTOM = range(5)
# Ascend repeats each softmax statistic along a last dimension of this size.
_STATISTIC_COPIES = 8


def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = _UNLIMITED,
    next_tockens: int = _UNLIMITED,
    inner_precise: int = 0,
    prefix: Sequence[int] | None = None,
    actual_seq_qlen: Sequence[int] | None = None,
    actual_seq_kvlen: Sequence[int] | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    softmax_layout: str = "",
    sink: Tensor | None = None,
) -> Sequence[Any]:
    """`dropout(softmax(scale * (query @ key.mT + pse))) @ value`. `atten_mask` hides where true."""
    layout = input_layout.upper()
    if _LAYOUTS.get(layout) != query.dim():
        raise ValueError(
            f"npu_fusion_attention: input_layout must be one of {', '.join(_LAYOUTS)} and fit the "
            f"query, but got {input_layout!r} for shape {list(query.shape)}"
        )
    if not 0 < keep_prob <= 1:
        raise ValueError(f"npu_fusion_attention: keep_prob must be in (0, 1], but is {keep_prob}")
    for feature, is_used in {
        "padding_mask": padding_mask is not None,
        "prefix": bool(prefix),
        "sink": sink is not None,
        f"sparse_mode={sparse_mode}": not _MASK_AND_BAND <= sparse_mode <= _BAND_FROM_BOTTOM,
        "pse in the TND layout": pse is not None and layout == "TND",
    }.items():
        if is_used:
            raise NotImplementedError(f"npu_fusion_attention: torch_accel does not have {feature}")

    if layout == "TND":
        batches = _unpack(query, key, value, actual_seq_qlen, actual_seq_kvlen)
    else:
        batches = [_as_bnsd(query, key, value, head_num, layout)]
    if (heads := batches[0][0].size(1)) != head_num:
        raise ValueError(f"npu_fusion_attention: head_num is {head_num}, but the query has {heads}")
    masking = _Masking(atten_mask, sparse_mode, pre_tockens, next_tockens)
    problems = [_Problem(*batch, pse, scale, masking) for batch in batches]
    output = _in_layout([problem.attend(1 - keep_prob) for problem in problems], layout)

    def statistics() -> list[Tensor]:
        kinds = zip(*(problem.statistics() for problem in problems), strict=True)
        if layout != "TND":
            return [parts[0].contiguous() for parts in kinds]
        if softmax_layout == "TND":
            return [_in_layout(parts, layout) for parts in kinds]
        # By default each sequence's statistics are stored head by head, whatever the shape says.
        shape = -1, head_num, _STATISTIC_COPIES
        return [torch.cat([part.reshape(shape) for part in parts]) for parts in kinds]

    return _Results(output, statistics)


class _Results(Sequence[Any]):
    """The output, softmax_max, softmax_sum, and placeholders for what Ascend's backward needs.

    The statistics take a whole matrix of scores and are seldom read, so they wait until they are.
    """

    def __init__(self, output: Tensor, statistics: Callable[[], list[Tensor]]) -> None:
        self._output, self._statistics = output, statistics

    @functools.cached_property
    def _all(self) -> tuple[Any, ...]:
        return self._output, *self._statistics(), self._output.new_empty(0), 0, 0, 0

    def __len__(self) -> int:
        return 7

    def __getitem__(self, index: Any) -> Any:
        return self._output if index == 0 else self._all[index]


@dataclass
class _Masking:
    mask: Tensor | None
    mode: int
    before: int
    after: int

    def hidden(self, queries: int, keys: int) -> Tensor | None:
        """As on Ascend, the mode counts only if there is a mask, and from 2 on it replaces it."""
        if self.mask is None:
            return None
        given = self.mask[..., :queries, :keys].bool()
        if self.mode == _MASK:
            return given
        is_causal = self.mode in (_CAUSAL_FROM_TOP, _CAUSAL_FROM_BOTTOM)
        before, after = (_UNLIMITED, 0) if is_causal else (self.before, self.after)
        diagonal = keys - queries if self.mode >= _CAUSAL_FROM_BOTTOM else 0
        positions = functools.partial(torch.arange, device=given.device)
        ahead = positions(keys) - positions(queries)[:, None] - diagonal
        outside = (ahead > after) | (ahead < -before)
        return outside | given if self.mode == _MASK_AND_BAND else outside

    def is_causal(self, queries: int, keys: int) -> bool:
        """In the sense of scaled_dot_product_attention, which then skips the hidden blocks."""
        from_top = self.mode == _CAUSAL_FROM_TOP
        return self.mask is not None and (
            from_top or (self.mode == _CAUSAL_FROM_BOTTOM and queries == keys)
        )


@dataclass
class _Problem:
    """Sequences of one length, as batch, head, position and feature."""

    query: Tensor
    key: Tensor
    value: Tensor
    pse: Tensor | None
    scale: float
    masking: _Masking

    def attend(self, dropout: float) -> Tensor:
        causal = self.pse is None and self.masking.is_causal(self.query.size(2), self.key.size(2))
        return F.scaled_dot_product_attention(
            self.query,
            self.key,
            self.value,
            None if causal else self._bias(),
            dropout,
            causal,
            scale=self.scale,
            enable_gqa=self.key.size(1) != self.query.size(1),
        )

    @torch.no_grad()
    def statistics(self) -> tuple[Tensor, Tensor]:
        key = self.key.repeat_interleave(self.query.size(1) // self.key.size(1), 1)
        scores = self.query.float() @ key.float().mT * self.scale
        if (bias := self._bias()) is not None:
            scores = scores + bias
        if scores.size(-1) == 0:
            scores = F.pad(scores, (0, 1), value=-math.inf)
        largest = scores.amax(-1, keepdim=True).clamp(min=torch.finfo(torch.float32).min)
        total = (scores - largest).exp().sum(-1, keepdim=True)
        shape = -1, -1, -1, _STATISTIC_COPIES
        return largest.expand(shape), total.expand(shape)

    def _bias(self) -> Tensor | None:
        bias = None if self.pse is None else (self.pse * self.scale).to(self.query.dtype)
        hidden = self.masking.hidden(self.query.size(2), self.key.size(2))
        if hidden is None:
            return bias
        return torch.where(hidden, -math.inf, self.query.new_zeros(()) if bias is None else bias)


def _as_bnsd(
    query: Tensor, key: Tensor, value: Tensor, heads: int, layout: str
) -> tuple[Tensor, Tensor, Tensor]:
    if layout in ("BSH", "SBH"):
        query = query.unflatten(-1, (heads, -1))
        key = key.unflatten(-1, (-1, query.size(-1)))
        value = value.unflatten(-1, (key.size(-2), -1))
    order = [layout.replace("H", "ND").index(axis) for axis in "BNSD"]
    return query.permute(order), key.permute(order), value.permute(order)


def _unpack(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_ends: Sequence[int] | None,
    key_ends: Sequence[int] | None,
) -> list[tuple[Tensor, Tensor, Tensor]]:
    if query_ends is None or key_ends is None or not 0 < len(query_ends) == len(key_ends):
        raise ValueError(
            "npu_fusion_attention: the TND layout needs actual_seq_qlen and actual_seq_kvlen, "
            "of equal length"
        )

    def sequences(packed: Tensor, ends: Sequence[int]) -> Sequence[Tensor]:
        lengths = [end - start for start, end in pairwise([0, *map(int, ends)])]
        if min(lengths) < 0 or ends[-1] != len(packed):
            raise ValueError(
                f"npu_fusion_attention: sequence ends must rise to {len(packed)}, but are {ends}"
            )
        return packed.transpose(0, 1)[None].split_with_sizes(lengths, 2)

    parts = sequences(query, query_ends), sequences(key, key_ends), sequences(value, key_ends)
    return list(zip(*parts, strict=True))


def _in_layout(outputs: Sequence[Tensor], layout: str) -> Tensor:
    if layout == "TND":
        return torch.cat([output[0].transpose(0, 1) for output in outputs])
    output = outputs[0].permute(["BNSD".index(axis) for axis in layout.replace("H", "ND")])
    return (output.flatten(2) if "H" in layout else output).contiguous()
