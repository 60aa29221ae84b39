"""Values and gradients against the equations, written out one number at a time."""

import itertools

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close

from mad_mm import UserError
from mad_mm.nn import (
    BiasedBranch,
    DilatedClassifier,
    MADLinear,
    cooperation_cross_entropy,
    orthogonality_penalty,
)

POOL = {'max': max, 'logsumexp': lambda scores: sum(s.exp() for s in scores).log()}


def literal_cross_entropy(scores, true):
    return -(scores[true].exp() / sum(score.exp() for score in scores)).log()


def literal_penalty(biased, general):
    classes, heads, size = biased.shape
    dots = [
        sum(biased[k, m, d] * general[k, d] for d in range(size))
        for k in range(classes)
        for m in range(heads)
    ]
    return sum(dot**2 for dot in dots) / classes


def assert_same_function(ours, literal, inputs):
    assert_close(ours, literal)
    gradients = [torch.autograd.grad(loss, inputs, retain_graph=True) for loss in (ours, literal)]
    assert_close(*gradients)


@pytest.mark.parametrize('pooling', POOL)
@pytest.mark.parametrize('positions', [(), (5,), (2, 3)])
@pytest.mark.parametrize('weighted', [False, True])
def test_cooperation_loss(pooling, positions, weighted):
    torch.manual_seed(0)
    logits = torch.randn(3, 4, 2, *positions, dtype=torch.float64, requires_grad=True)
    target = torch.randint(4, (3, *positions))
    target.view(-1)[1] = 255
    weight = torch.rand(4, dtype=torch.float64) if weighted else torch.ones(4)
    total = count = 0
    for b, *at in itertools.product(*map(range, target.shape)):
        if (true := target[(b, *at)]) != 255:
            scores = [POOL[pooling]([logits[(b, k, m, *at)] for m in range(2)]) for k in range(4)]
            total += weight[true] * literal_cross_entropy(scores, true)
            count += weight[true]
    ours = cooperation_cross_entropy(
        logits, target, pooling=pooling, class_weight=weight if weighted else None
    )
    assert_same_function(ours, total / count, [logits])


def test_cooperation_loss_is_zero_with_nothing_valid():
    logits = torch.randn(2, 3, 2, 4, requires_grad=True)
    loss = cooperation_cross_entropy(logits, torch.full((2, 4), 255))
    loss.backward()
    assert loss == 0 and not logits.grad.any()


def test_penalty():
    torch.manual_seed(0)
    biased = torch.randn(3, 2, 5, dtype=torch.float64, requires_grad=True)
    general = torch.randn(3, 5, dtype=torch.float64, requires_grad=True)
    literal = literal_penalty(biased, general)
    assert_same_function(orthogonality_penalty(biased, general), literal, [biased, general])


@pytest.mark.parametrize('stage', [1, 2])
def test_whole_objective(stage):
    torch.manual_seed(0)
    head = MADLinear(5, 3, num_biased_heads=2).double()
    nn.init.normal_(head.biased.bias)
    z = torch.randn(4, 5, dtype=torch.float64, requires_grad=True)
    y = torch.tensor([0, 2, 1, 2])
    weight, bias = head.biased.weight, head.biased.bias
    literal = literal_penalty(weight, head.weight)
    for b in range(4):
        v = [max(weight[k, m] @ z[b] + bias[k, m] for m in range(2)) for k in range(3)]
        u = [head.weight[k] @ z[b] + head.bias[k] for k in range(3)]
        general = (stage == 2) * literal_cross_entropy(u, y[b])
        literal = literal + (literal_cross_entropy(v, y[b]) + general) / 4
    losses = head.loss(z, lambda logits: F.cross_entropy(logits, y), stage=stage)
    assert list(losses) == ['loss_cce', 'loss_reg', 'loss_ce']
    assert_same_function(sum(losses.values()), literal, [z, *head.parameters()])


def test_loss_weights_scale_their_own_terms():
    losses = []
    for options in ({}, dict(cce_weight=2, reg_weight=3, general_weight=5)):
        torch.manual_seed(0)
        losses.append(MADLinear(4, 2, **options).loss(torch.ones(1, 4), torch.sum))
    assert_close([losses[1][k] / losses[0][k] for k in losses[0]], list(torch.tensor([2.0, 3, 5])))


def test_forward_is_a_plain_linear_layer_with_the_same_random_stream():
    torch.manual_seed(0)
    plain, after_plain = nn.Linear(6, 3), torch.randn(54)
    torch.manual_seed(0)
    mad, after_mad = MADLinear(6, 3), torch.randn(54)
    assert torch.equal(mad(torch.ones(2, 6)), plain(torch.ones(2, 6)))
    assert torch.equal(after_mad, after_plain)
    heads = mad.biased.weight.detach()
    assert not torch.equal(heads[:, 0], heads[:, 1])
    assert torch.corrcoef(torch.stack([heads.flatten(), after_mad]))[0, 1].abs() < 0.6


@pytest.mark.parametrize('size', [(5, 7), (2, 3), (14, 9)])
def test_dilated_branches_are_sums_of_convolutions(size):
    torch.manual_seed(0)
    general = DilatedClassifier(3, 2, (1, 4)).double()
    branch = BiasedBranch(general, num_heads=2)
    x = torch.randn(2, 3, *size, dtype=torch.float64, requires_grad=True)
    u, v = branch(general, x)
    reference = general[0](x) + general[1](x)
    assert_close(general(x), reference)
    assert_same_function(u.sin().sum(), reference.sin().sum(), [x, *general.parameters()])
    first, second = branch.weight[1, 0].view(2, 1, 3, 3, 3)
    one_head = F.conv2d(x, first, padding=1) + F.conv2d(x, second, padding=4, dilation=4)
    assert_close(v[:, 1, 0], one_head[:, 0])


def test_losses_stay_in_float32_under_autocast():
    head = MADLinear(8, 3)
    with torch.autocast('cpu', torch.bfloat16):
        losses = head.loss(torch.randn(2, 8), lambda logits: logits.square().mean())
    assert {loss.dtype for loss in losses.values()} == {torch.float32}
    assert losses['loss_reg'] == orthogonality_penalty(head.biased.weight, head.weight)


@pytest.mark.parametrize(
    'call',
    [
        lambda: MADLinear(4, 2, num_biased_heads=0),
        lambda: MADLinear(4, 2, pooling='mean'),
        lambda: MADLinear(4, 2).loss(torch.ones(1, 4), torch.sum, stage=0),
        lambda: MADLinear(4, 2).loss(torch.ones(1, 4), lambda x: {'error': x.sum()}),
        lambda: orthogonality_penalty(torch.ones(2, 3, 4), torch.ones(3, 4)),
        lambda: cooperation_cross_entropy(torch.ones(2, 3), torch.ones(2)),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(UserError):
        call()
