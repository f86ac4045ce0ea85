"""Compare freshly drawn parameters, which can agree only in distribution."""

from collections.abc import Iterator

from torch import nn

from torch_accel.testing.mismatch import dense_on_host


def statistic_mismatches(
    actual: nn.Module, expected: nn.Module, mean_atol: float, std_rtol: float
) -> Iterator[str]:
    ours, theirs = dict(actual.named_parameters()), dict(expected.named_parameters())
    for name in {**theirs, **ours}:
        if name not in ours or name not in theirs:
            yield f"{name}: {'missing' if name in theirs else 'not expected'}"
        elif ours[name].shape != theirs[name].shape:
            yield f"{name}: shape is {ours[name].shape}, expected {theirs[name].shape}"
        elif ours[name].numel():
            got, wanted = dense_on_host(ours[name]), dense_on_host(theirs[name])
            mean, wanted_mean = got.mean().item(), wanted.mean().item()
            std, wanted_std = got.std(correction=0).item(), wanted.std(correction=0).item()
            # Negated, so that a NaN fails.
            if not abs(mean - wanted_mean) <= mean_atol:
                yield f"{name}: mean is {mean:.4g}, expected {wanted_mean:.4g}"
            if not abs(std - wanted_std) <= std_rtol * wanted_std:
                yield f"{name}: standard deviation is {std:.4g}, expected {wanted_std:.4g}"
