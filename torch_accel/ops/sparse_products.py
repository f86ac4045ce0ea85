"""Sparse matrices in COO, CSR and CSC form: conversions, and products with dense matrices."""

from typing import Any

import torch
from torch import Tensor
from torch.types import Number

from torch_accel.ops._checks import require, require_floating
from torch_accel.ops._registry import (
    COMPRESSED,
    COO,
    layout_kernel,
    reuse_cpu_composition,
    store_out,
    widened,
)
from torch_accel.ops.embedding_bag import bag_maxima

_COMPRESSIONS = ("_to_sparse_csr", "_to_sparse_csc")

reuse_cpu_composition(*_COMPRESSIONS)
reuse_cpu_composition(*_COMPRESSIONS, layout=COO)
reuse_cpu_composition(
    *("empty.memory_format", "empty_like", "clone", "copy_", "resize_as_sparse_", "zero_"),
    *("sparse_dim", "dense_dim", "_nnz", "values"),
    *("crow_indices", "col_indices", "ccol_indices", "row_indices"),
    *("_to_sparse", "_to_sparse.sparse_dim", "sparse_mask", "mul.Scalar", "neg"),
    layout=COMPRESSED,
)


@layout_kernel("_to_dense", COMPRESSED)
def to_dense(self: Tensor, dtype: None = None, masked_grad: bool | None = None) -> Tensor:
    require(dtype is None, "dtype argument is not supported by sparse_csr_to_dense")
    return self.to_sparse().to_dense()


# The CPU's own way between compressed layouts needs a kernel that only it and CUDA have.
@layout_kernel("_to_sparse_csr", COMPRESSED)
def to_csr(self: Tensor, dense_dim: int | None = None) -> Tensor:
    return self.to_sparse().to_sparse_csr(dense_dim)


@layout_kernel("_to_sparse_csc", COMPRESSED)
def to_csc(self: Tensor, dense_dim: int | None = None) -> Tensor:
    return self.to_sparse().to_sparse_csc(dense_dim)


def _check_factors(name: str, left: Tensor, right: Tensor, rank: int = 2) -> None:
    require(
        left.dim() == right.dim() == rank >= 2
        and left.shape[:-2] == right.shape[:-2]
        and left.size(-1) == right.size(-2),
        f"{name}: shapes {list(left.shape)} and {list(right.shape)} cannot be multiplied",
    )
    require(
        left.dtype == right.dtype,
        f"{name}: expected factors of one dtype, but got {left.dtype} and {right.dtype}",
    )


def _entries(matrix: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The row, column and value of each entry. A CSR matrix keeps its order."""
    require(matrix.dense_dim() == 0, "a sparse factor cannot have dense dimensions")
    if matrix.layout == torch.sparse_csr:
        places = torch._convert_indices_from_csr_to_coo(matrix.crow_indices(), matrix.col_indices())
        return places[0], places[1], matrix.values()
    matrix = matrix.to_sparse()
    return matrix._indices()[0], matrix._indices()[1], matrix._values()


@widened
def _row_sums(rows: Tensor, columns: Tensor, values: Tensor, dense: Tensor, count: int) -> Tensor:
    terms = values[:, None] * dense.index_select(0, columns)
    return dense.new_zeros(count, dense.size(1)).index_add_(0, rows, terms)


@layout_kernel("mm", COO, COMPRESSED)
def mm(left: Tensor, right: Tensor) -> Tensor:
    _check_factors("mm", left, right)
    require(
        (left.layout == torch.strided) != (right.layout == torch.strided),
        "mm: npu multiplies a sparse matrix only with a dense one",
        NotImplementedError,
    )
    if right.layout == torch.strided:
        product: Tensor = _row_sums(*_entries(left), right, left.size(0))
    else:
        rows, columns, values = _entries(right)
        product = _row_sums(columns, rows, values, left.T, right.size(1)).T.contiguous()
    return product


@layout_kernel("addmm", COO, COMPRESSED)
def addmm(
    self: Tensor, left: Tensor, right: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    require(self.layout == torch.strided, "addmm: npu needs a dense input", NotImplementedError)
    product = mm(left, right).mul_(alpha)
    return product.add_(self, alpha=beta) if beta != 0 else product


@layout_kernel("addmm.out", COO, COMPRESSED)
def addmm_out(*operands: Tensor, out: Tensor, **factors: Any) -> Tensor:
    return store_out(out, addmm(*operands, **factors))


@layout_kernel("sparse_sampled_addmm", COMPRESSED)
def sampled_addmm(
    self: Tensor, left: Tensor, right: Tensor, *, beta: Number = 1, alpha: Number = 1
) -> Tensor:
    require(
        (self.layout, left.layout, right.layout) == (torch.sparse_csr, *[torch.strided] * 2),
        "sampled_addmm: expected a sparse CSR input and strided factors",
    )
    _check_factors("sampled_addmm", left, right, left.dim())
    batch, shape = left.shape[:-2], (*left.shape[:-1], right.size(-1))
    require(
        self.shape in (shape, shape[-2:]) and self.dtype == left.dtype,
        f"sampled_addmm: expected a {left.dtype} input of shape {list(shape)}, "
        f"but got a {self.dtype} one of shape {list(self.shape)}",
    )
    starts, columns = (
        index.expand(*batch, -1).clone(memory_format=torch.contiguous_format)
        for index in (self.crow_indices(), self.col_indices())
    )
    *batches, row, column = torch._convert_indices_from_csr_to_coo(starts, columns)
    values = (left[(*batches, row)] * right.mT[(*batches, column)]).sum(1).view(columns.shape)
    values = values.mul_(alpha).add_(self.values(), alpha=beta)
    return torch.sparse_csr_tensor(starts, columns, values, shape, check_invariants=False)


@layout_kernel("sparse_sampled_addmm.out", COMPRESSED)
def sampled_addmm_out(*operands: Tensor, out: Tensor, **factors: Any) -> Tensor:
    result = sampled_addmm(*operands, **factors)
    return out.resize_as_sparse_(result).copy_(result)


def _row_lengths(matrix: Tensor) -> Tensor:
    return matrix.crow_indices().diff().clamp_min(1)[:, None]


@layout_kernel("_sparse_mm_reduce_impl", COMPRESSED)
def mm_reduce(self: Tensor, dense: Tensor, reduce: str) -> tuple[Tensor, Tensor]:
    """Also gives the entry behind each maximum or minimum, counted from 1, or 0 for none."""
    require(
        (self.layout, dense.layout) == (torch.sparse_csr, torch.strided),
        "sparse_mm_reduce: expected a sparse CSR matrix and a strided one",
    )
    _check_factors("sparse_mm_reduce", self, dense)
    require_floating("sparse_mm_reduce", dense)
    require(
        reduce in ("sum", "mean", "amax", "amin", "max", "min"),
        f"sparse_mm_reduce: reduce must be sum, mean, amax or amin, but got {reduce}",
    )
    rows, columns, values = _entries(self)
    if reduce in ("sum", "mean"):
        sums = _row_sums(rows, columns, values, dense, self.size(0))
        return sums if reduce == "sum" else sums / _row_lengths(self), rows.new_empty(0)
    sign = 1 if reduce.endswith("max") else -1
    terms = sign * values[:, None] * dense.index_select(0, columns)
    numbers = torch.arange(1, len(rows) + 1, device=rows.device)
    maxima, winners = bag_maxima(terms, rows, numbers, self.size(0))
    return sign * maxima, winners


@layout_kernel("_sparse_mm_reduce_impl_backward", COMPRESSED)
def mm_reduce_backward(
    self: Tensor, grad: Tensor, dense: Tensor, reduce: str, winners: Tensor, wanted: list[bool]
) -> tuple[Tensor, Tensor]:
    rows, columns, values = _entries(self)
    grad = grad.to(torch.promote_types(grad.dtype, torch.float32))
    shares = (grad / _row_lengths(self) if reduce == "mean" else grad).index_select(0, rows)
    matrix_terms, dense_terms = shares * dense.index_select(0, columns), shares * values[:, None]
    if reduce not in ("sum", "mean"):
        # After the products, so that an infinite factor of a loser leaves no NaN.
        numbers = torch.arange(1, len(rows) + 1, device=rows.device)
        lost = winners.index_select(0, rows) != numbers[:, None]
        matrix_terms.masked_fill_(lost, 0)
        dense_terms.masked_fill_(lost, 0)
    by_matrix = self.clone()
    by_matrix.values().copy_(matrix_terms.sum(1))
    by_dense = shares.new_zeros(dense.shape).index_add_(0, columns, dense_terms)
    return by_matrix, by_dense.to(dense.dtype)
