"""Each layer against its definition, given the same random numbers."""

import pytest
import torch
from torch.testing import assert_close

from mad_mm.nn import DSU, MixStyle, PAdaIN

LAYERS = [DSU, MixStyle, PAdaIN]


def spread(values, eps):
    mean = sum(values) / len(values)
    return (sum((value - mean) ** 2 for value in values) / (len(values) - 1) + eps).sqrt()


def literal(layer, x):
    batch, channels, positions = x.shape
    eps = 1e-5 if layer is PAdaIN else 1e-6
    mu = [[sum(x[b, c]) / positions for c in range(channels)] for b in range(batch)]
    sigma = [[spread(list(x[b, c]), eps) for c in range(channels)] for b in range(batch)]
    torch.rand(())  # The coin.
    if layer is DSU:
        noise = [torch.randn(batch, channels, dtype=x.dtype) for _ in range(2)]
    else:
        if layer is MixStyle:
            share = torch.distributions.Beta(0.1, 0.1).sample((batch,)).double()
        donor = torch.randperm(batch)
    rows = []
    for b in range(batch):
        for c in range(channels):
            own = [mu[b][c], sigma[b][c]]
            if layer is DSU:
                new = [
                    s[b][c] + n[b, c] * spread([row[c] for row in s], eps)
                    for s, n in zip((mu, sigma), noise, strict=True)
                ]
            else:
                new = [s[donor[b]][c].detach() for s in (mu, sigma)]
            if layer is MixStyle:
                own = [s.detach() for s in own]
                new = [share[b] * s + (1 - share[b]) * t for s, t in zip(own, new, strict=True)]
            rows.append((x[b, c] - own[0]) / own[1] * new[1] + new[0])
    return torch.stack(rows).view_as(x)


@pytest.mark.parametrize('layer', LAYERS)
@pytest.mark.parametrize('shape', [(4, 2, 3, 2), (4, 3, 5), (4, 6)])
def test_values_and_gradients(layer, shape):
    torch.manual_seed(0)
    x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
    torch.manual_seed(1)
    ours = layer(p=1)(x)
    torch.manual_seed(1)
    expected = literal(layer, x[:, None] if x.ndim == 2 else x.flatten(2)).view(shape)
    assert not torch.allclose(ours, x)
    assert_close(ours, expected)
    assert_close(*(torch.autograd.grad(y.sin().sum(), x) for y in (ours, expected)))


@pytest.mark.parametrize('layer', LAYERS)
def test_one_coin_per_call_and_identity_in_eval(layer):
    torch.manual_seed(0)
    x, style = torch.randn(2, 2, 4), layer(p=0.3)
    assert 90 < sum(style(x) is not x for _ in range(400)) < 150
    assert layer(p=1).eval()(x) is x


@pytest.mark.parametrize('layer', LAYERS)
@pytest.mark.parametrize('shape', [(1, 3, 4, 4), (2, 3, 1, 1), (2, 3, 4, 4)])
def test_one_sample_one_position_and_one_colour_stay_finite(layer, shape):
    x = torch.ones(shape, requires_grad=True)
    y = layer(p=1)(x)
    y.square().sum().backward()
    assert y.isfinite().all() and x.grad.isfinite().all()


@pytest.mark.parametrize('layer', LAYERS)
def test_statistics_are_taken_in_float32(layer):
    x = (torch.randn(3, 2, 50) + 30).bfloat16()
    torch.manual_seed(0)
    with torch.autocast('cpu', torch.bfloat16):
        half = layer(p=1)(x)
    torch.manual_seed(0)
    assert torch.equal(half, layer(p=1)(x.float()).bfloat16())
