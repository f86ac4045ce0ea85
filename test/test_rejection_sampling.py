import pytest
import torch
from torch import distributions

pytestmark = pytest.mark.usefixtures("no_fallback")

COUNT = 20_000
# Kolmogorov's statistic exceeds this about once in 30,000 runs.
LIMIT = 2.35 / COUNT**0.5


def filled(value):
    return torch.full((COUNT,), float(value), device="npu")


def distance(samples, cdf):
    values, counts = samples.cpu().double().unique(return_counts=True)
    return (counts.cumsum(0) / COUNT - cdf(values)).abs().max()


@pytest.mark.parametrize("shape", [0.2, 1, 30, 1e5])
def test_gamma(shape):
    samples = torch._standard_gamma(filled(shape))
    assert distance(samples, lambda x: torch.igamma(x.new_tensor(shape), x)) < LIMIT


@pytest.mark.parametrize("rate", [0.5, 17, 1000, 1e6])
def test_poisson(rate):
    samples = torch.poisson(filled(rate))
    assert distance(samples, lambda k: torch.igammac(k + 1, k.new_tensor(rate))) < LIMIT


@pytest.mark.parametrize(("count", "p"), [(5, 0.3), (100, 0.9), (5000, 0.01)])
def test_binomial(count, p):
    law = distributions.Binomial(count, torch.tensor(p, dtype=torch.float64))
    cdf = law.log_prob(torch.arange(count + 1.0)).exp().cumsum(0)
    assert distance(torch.binomial(filled(count), filled(p)), lambda k: cdf[k.long()]) < LIMIT


def test_dirichlet():
    samples = torch._sample_dirichlet(torch.stack([filled(0.5), filled(1)], 1))
    assert distance(samples[:, 0], torch.sqrt) < LIMIT


def test_a_seed_repeats_the_samples():
    generator = torch.Generator("npu")
    first, again = (torch.poisson(filled(40), generator.manual_seed(3)) for _ in range(2))
    assert first.equal(again)
    assert not first.equal(torch.poisson(filled(40), generator))


@pytest.mark.fp64
def test_gradients_of_samples():
    shape = torch.tensor([0.3, 1, 4, 50], dtype=torch.float64)
    quantiles = shape.new_tensor([0.2, 1, 2])[:, None]
    x = shape * quantiles
    slope = (torch.igamma(shape - 1e-6, x) - torch.igamma(shape + 1e-6, x)) / 2e-6
    expected = slope / distributions.Gamma(shape, 1).log_prob(x).exp()
    actual = torch._standard_gamma_grad(shape.npu().expand_as(x), x.npu())
    torch.testing.assert_close(actual.cpu()[:, :3], expected[:, :3], rtol=1e-6, atol=0)

    # Beta(a, 1) has the distribution function x^a.
    x = (quantiles / 2.1).expand_as(x)
    actual = torch._dirichlet_grad(x.npu(), shape.npu().expand_as(x), shape.npu().expand_as(x) + 1)
    torch.testing.assert_close(actual.cpu(), -x * x.log() / shape / (1 - x), rtol=1e-6, atol=0)


def test_a_negative_rate_is_an_error():
    with pytest.raises(RuntimeError, match="invalid Poisson rate"):
        torch.poisson(filled(-1)).cpu()
