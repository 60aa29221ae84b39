"""What `make gpu-check` runs. `MAD_MM_GPU_CHECK=cpu` tries the tests themselves on a CPU."""

import os

import numpy as np
import pytest
import torch

from mad_mm import Predictor
from mad_mm.apis import adapt, test, train
from mad_mm.nn.dice import upsampled_dice
from tests.helpers import pixels, tiny_config
from tests.nn.test_pixel_loss import assert_stock, case

DEVICE = os.environ.get('MAD_MM_GPU_CHECK')
pytestmark = pytest.mark.skipif(not DEVICE, reason='run by `make gpu-check`')


@pytest.mark.parametrize('form', ['tiled', 'plain', 'compiled'])
def test_each_form_of_the_loss_is_stocks(form):
    logits, target, options = case(2)
    options['class_weight'] = options['class_weight'].to(DEVICE)
    assert_stock(logits.to(DEVICE), target.to(DEVICE), options, form)


def test_dice_is_the_cpus():
    logits, target, _ = case(0)
    losses = (
        upsampled_dice(logits.to(DEVICE), target.to(DEVICE)).cpu(),
        upsampled_dice(logits, target, form='plain'),
    )
    torch.testing.assert_close(*((loss, torch.autograd.grad(loss, logits)) for loss in losses))


@pytest.mark.parametrize('flag', ['amp', 'fast'])
def test_the_recipe_trains_and_scores(streets, flag):
    results = train(tiny_config(streets, steps=30), methods=['robust'], **{flag: True})
    assert results['domains']['cityscapes']['mIoU'] > 3
    assert DEVICE == 'cpu' or results['device'] == torch.cuda.get_device_name()


def test_the_focal_loss_trains(streets):
    assert train(
        tiny_config(
            streets, **{'model.decode_head.loss_decode': dict(_delete_=True, type='FocalLoss')}
        )
    )


def test_scoring_and_tiles_are_stocks(discs_run):
    stock = {'test_cfg.type': 'mmengine.runner.TestLoop'}
    ours, theirs = (test(discs_run / 'run', work_dir='w', cfg_options=one) for one in ({}, stock))
    assert ours['domains']['away']['mIoU'] == pytest.approx(
        theirs['domains']['away']['mIoU'], abs=0.05
    )
    image, label = (
        np.tile(pixels(discs_run / f'away/{part}/00.png').T, (5, 5)).T
        for part in ('images', 'labels')
    )
    assert np.mean(Predictor(discs_run / 'run', scale=1)(image).labels == label) > 0.9


def test_adapting(discs_run):
    results = adapt(discs_run / 'run', unlabelled=discs_run / 'away', work_dir='out', steps=12)
    assert results['domains']['away']['mIoU'] > 80
