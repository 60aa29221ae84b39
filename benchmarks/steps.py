"""One training step of ours, and of stock MMSeg's ERM on the same network."""

from types import SimpleNamespace
from typing import Any

import torch
from mmengine import Config
from mmengine.hub import get_config
from mmengine.model import revert_sync_batchnorm
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS
from mmengine.structures import PixelData
from mmseg.structures import SegDataSample

from benchmarks.measuring import Work
from benchmarks.pixel_loss import DEVICE
from mad_mm.apis import load_config
from mad_mm.engine import ChannelsLastHook
from mad_mm.models import DeepLabV2Head
from mad_mm.models.shortcuts import fold_norms
from mad_mm.registry import MODELS as OURS


@OURS.register_module()
class StockDeepLabV2Head(DeepLabV2Head):
    """The head as one would write it for MMSeg: four convolutions, and the stock loss."""

    def cls_seg(self, features: torch.Tensor) -> Any:
        return sum(conv(features) for conv in self.conv_seg)


def headline(*, ours: bool, **flags: bool) -> Config:
    options = {'model.backbone.init_cfg': None, 'model.backbone.zero_init_residual': False}
    if not ours:
        options['model.decode_head.type'] = 'mad_mm.StockDeepLabV2Head'
    return load_config('mad/erm_gta2city', cfg_options=options, **flags)


def segformer(*, ours: bool) -> Config:
    config = get_config('mmseg::segformer/segformer_mit-b0_8xb1-160k_cityscapes-1024x1024.py')
    config.model.backbone.init_cfg, config.model.data_preprocessor.size = None, (512, 512)
    if ours:
        config.model.decode_head.type = 'mad_mm.MADSegformerHead'
    return config


def step(config: Config, size: tuple[int, int], *, ours: bool) -> Work:
    """Return a function that takes one optimizer step on two images, in stage two."""
    model = revert_sync_batchnorm(MODELS.build(config.model)).to(DEVICE).train()
    model.decode_head.stage = 2
    config.optim_wrapper.optimizer.lr = 1e-9  # Random weights would otherwise diverge.
    wrapper = build_optim_wrapper(model, config.optim_wrapper)
    if ours:
        fold_norms(model)
    if 'layout' in config.default_hooks:
        ChannelsLastHook().before_train(SimpleNamespace(model=model))
    images = [torch.randint(256, (3, *size), dtype=torch.uint8) for _ in range(2)]
    label = torch.randint(19, (1, *size))

    def work() -> None:
        samples = [SegDataSample(gt_sem_seg=PixelData(data=label)) for _ in images]
        model.train_step(dict(inputs=images, data_samples=samples), wrapper)

    return work
