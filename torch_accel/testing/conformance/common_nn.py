"""The module and criterion tests that upstream's `test_nn.py` runs on CUDA against the CPU."""

import functools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.testing._internal import common_nn
from torch.testing._internal.common_utils import set_default_dtype, set_rng_seed
from torch.utils import _pytree as pytree

from torch_accel.testing.conformance.case import Case, Options
from torch_accel.testing.conformance.comparison import Sample, Tolerance, dtypes_of, sampled_case

# Those of `CriterionTest.test_cuda`. A module test carries its own.
_CRITERION_ATOL = {torch.float16: 1e-1, torch.bfloat16: 1e-1}
_DEFAULT_CRITERION_ATOL = 4e-4


def cases(options: Options) -> Iterator[Case]:
    set_rng_seed(options.seed)
    tests = _named_tests()
    for dtype in filter(lambda dtype: dtype.is_floating_point, dtypes_of(options)):
        for name, test in tests.items():
            if isinstance(test, common_nn.CriterionTest):
                atol = _CRITERION_ATOL.get(dtype, _DEFAULT_CRITERION_ATOL)
            else:
                atol = test.precision
            samples = functools.partial(_samples, name, test, dtype)
            yield sampled_case("common_nn", name, dtype, samples, Tolerance(atol=atol), options)


def _named_tests() -> dict[str, Any]:
    tables: dict[Any, Any] = {
        common_nn.NewModuleTest: common_nn.module_tests + common_nn.get_new_module_tests(),
        common_nn.CriterionTest: common_nn.criterion_tests,
    }
    tests = {}
    seen: Counter[str] = Counter()
    for kind, rows in tables.items():
        for row in rows:
            constructor = row.get("constructor") or getattr(nn, row["module_name"])
            test = kind(**{**row, "constructor": constructor})
            # torch 2.16 renamed the key.
            if row.get("test_cuda", row.get("test_accelerator", True)):
                name = test.get_name().removeprefix("test_")
                seen[name] += 1
                tests[name if seen[name] == 1 else f"{name}_{seen[name]}"] = test
    return tests


def _samples(name: str, test: Any, dtype: torch.dtype) -> Iterator[Sample]:
    def cast(tensor: Tensor) -> Tensor:
        if not tensor.is_floating_point():
            return tensor
        return tensor.detach().to(dtype).requires_grad_(tensor.requires_grad)

    with set_default_dtype(test.default_dtype):
        module = test.constructor(*test.constructor_args).to(dtype)
        inputs = test._get_input()
        args = inputs if isinstance(inputs, tuple) else (inputs,)
        if isinstance(test, common_nn.CriterionTest):
            args = (*args, test._get_target(), *test.extra_args)
    args = pytree.tree_map_only(Tensor, cast, args)
    if any(map(nn.parameter.is_lazy, module.parameters())):
        module(*args)
    yield Sample(name, module, args)
