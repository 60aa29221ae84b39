import shutil

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from mad_mm import UserError
from mad_mm.nn import DilatedClassifier, tiles, upsampled_cross_entropy
from mad_mm.nn.pixel_loss import pixel_sums


def case(seed):
    torch.manual_seed(seed)
    batch, classes, h, w, height = (int(torch.randint(1, top, ())) for top in (4, 8, 12, 40, 50))
    logits = (5 * torch.randn(batch, classes, h, w, dtype=torch.float64)).requires_grad_()
    target = torch.randint(classes, (batch, height, int(torch.randint(1, 600, ()))))
    ignored = (255, -100, classes)[seed % 3]
    target[torch.rand(target.shape) < 0.3] = ignored
    weight = torch.rand(classes, dtype=torch.float64) if seed % 4 > 1 else None
    return (
        logits,
        target,
        dict(ignore_index=ignored, align_corners=bool(seed % 2), class_weight=weight),
    )


def assert_stock(logits, target, options, form):
    full = F.interpolate(
        logits, target.shape[1:], mode='bilinear', align_corners=options['align_corners']
    )
    expected = F.cross_entropy(
        full, target.long(), options['class_weight'], ignore_index=options['ignore_index']
    )
    actual = upsampled_cross_entropy(logits, target, **options, form=form)
    assert_close(actual, expected)
    assert_close(*(torch.autograd.grad(3 * loss, logits) for loss in (actual, expected)))
    assert pixel_sums(logits, target, **options, form=form).hits == (full.argmax(1) == target).sum()


@pytest.mark.parametrize('form', ['tiled', 'plain'])
@pytest.mark.parametrize('seed', range(24))
def test_loss_gradient_and_hits_are_the_plain_ones(seed, form, monkeypatch):
    monkeypatch.setattr(tiles, '_TILE_VALUES', 3000)
    if seed % 5 == 0:  # Take the steps that a GPU would.
        monkeypatch.setattr(torch.Tensor, 'is_cpu', False)
    assert_stock(*case(seed), form)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which('c++'), reason='torch.compile needs a compiler')
@pytest.mark.parametrize('seed', [1, 2])
def test_the_compiled_form_is_the_plain_one(seed):
    assert_stock(*case(seed), 'compiled')


def test_bytes_huge_logits_ties_half_precision_and_no_valid_pixel():
    logits, target, options = case(0)
    assert_stock(1000 * logits, target.byte(), options, 'tiled')
    assert_stock(0 * logits, target, options, 'tiled')
    with torch.autocast('cpu', torch.bfloat16):
        narrow = upsampled_cross_entropy(logits.bfloat16(), target)
    assert_close(narrow, upsampled_cross_entropy(logits.bfloat16().float(), target))
    nothing = upsampled_cross_entropy(logits, torch.full_like(target, 255))
    assert nothing == 0 and not torch.autograd.grad(nothing, logits)[0].any()
    with pytest.raises(UserError, match='A label is 77'):
        upsampled_cross_entropy(logits, torch.full_like(target, 77))


def test_no_full_size_map_is_held():
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            sizes.append(result.numel() if isinstance(result, torch.Tensor) else 0)
            return result

    logits = torch.randn(1, 19, 32, 64, requires_grad=True)
    with Sizes():
        upsampled_cross_entropy(logits, torch.zeros(1, 256, 512, dtype=torch.long)).backward()
    assert max(sizes) < 19 * 256 * 512 / 10


@pytest.mark.parametrize('size', [(1, 1), (5, 13), (14, 9)])
def test_the_shifted_product_is_the_sum_of_convolutions(size):
    torch.manual_seed(0)
    classifier = DilatedClassifier(64, 3, (1, 5, 12)).double()
    x = torch.randn(2, 64, *size, dtype=torch.float64, requires_grad=True)
    both = classifier(x), sum(conv(x) for conv in classifier)
    assert_close(*both)
    assert_close(
        *(torch.autograd.grad(y.square().sum(), [x, *classifier.parameters()]) for y in both)
    )
