"""Random operators. The device has its own numbers, so these compare distributions."""

import pytest
import torch
import torch.nn.functional as F

pytestmark = pytest.mark.usefixtures("no_fallback")

COUNT = 100_000
WEIGHTS = torch.tensor([0.0, 1, 0, 5, 2, 0])


def assert_same_distribution(first, second):
    """Kolmogorov and Smirnov's test, at a significance of one in a million."""
    first, second = (sample.cpu().double().flatten().sort().values for sample in (first, second))
    points = torch.cat([first, second])
    below = [torch.searchsorted(s, points, right=True) / len(s) for s in (first, second)]
    assert (below[0] - below[1]).abs().max() < 2.7 * (2 / len(first)) ** 0.5


@pytest.mark.parametrize(
    "draw",
    [
        lambda x: x.uniform_(-2, 3),
        lambda x: x.normal_(1, 2),
        lambda x: x.double().normal_(),
        lambda x: torch.normal(x, 3.0),
        lambda x: x.log_normal_(),
        lambda x: x.exponential_(2),
        lambda x: x.cauchy_(1, 2),
        lambda x: x.geometric_(0.2),
        lambda x: x.bernoulli_(0.3),
        lambda x: x.uniform_(0, 0.5).bernoulli(),
        lambda x: x.random_(),
        lambda x: x.to(torch.int8).random_(),
        lambda x: x.long().random_(),
        lambda x: x.long().random_(-3, 4),
        lambda x: x.long().random_(-(2**63), None),
        lambda x: WEIGHTS.to(x.device).multinomial(COUNT, replacement=True),
        lambda x: WEIGHTS.to(x.device).expand(COUNT, 6).multinomial(1),
        lambda x: WEIGHTS.to(x.device).expand(COUNT, 6).multinomial(2)[:, 1],
    ],
)
def test_distribution_matches_the_cpu(draw):
    assert_same_distribution(draw(torch.ones(COUNT).npu()), draw(torch.ones(COUNT)))


def test_a_seed_fixes_the_numbers_in_any_layout():
    generator = torch.Generator("npu").manual_seed(5)
    first, second = (torch.rand(30, 70, device="npu", generator=generator).cpu() for _ in range(2))
    transposed = torch.empty(70, 30, device="npu").t()
    assert torch.equal(transposed.uniform_(generator=generator.manual_seed(5)).cpu(), first)
    assert torch.stack([first, second]).flatten(1).corrcoef()[0, 1].abs() < 0.1


def test_rounding_never_reaches_the_upper_bound():
    assert torch.rand(COUNT, dtype=torch.bfloat16, device="npu").cpu().max() < 1


def test_randperm():
    permutation, identity = torch.randperm(COUNT, device="npu").cpu(), torch.arange(COUNT)
    assert torch.equal(permutation.sort().values, identity)
    assert_same_distribution(permutation[: COUNT // 2], permutation[COUNT // 2 :])


def test_dropout():
    x = torch.ones(COUNT, device="npu", requires_grad=True)
    y = F.dropout(x, 0.25)
    y.backward(torch.ones_like(y))
    assert y.grad_fn.name() == "NativeDropoutBackward0"
    assert torch.equal(x.grad.cpu(), y.cpu())
    assert_same_distribution(y.detach(), F.dropout(torch.ones(COUNT), 0.25))


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda x: x.uniform_(1, 0), "from=1 > to=0"),
        (lambda x: x.long().normal_(), "not implemented for 'Long'"),
        (lambda x: x.normal_(generator=torch.Generator()), "device type for generator"),
        (lambda x: x.fill_(2).bernoulli(), r"p to be in \[0, 1\]"),
        (lambda x: x.fill_(-1).multinomial(1), "element < 0"),
        (lambda x: x.zero_().multinomial(1), "sum of probabilities <= 0"),
    ],
)
def test_bad_arguments(draw, message):
    with pytest.raises(RuntimeError, match=message):
        draw(torch.ones(4, device="npu")).cpu()
