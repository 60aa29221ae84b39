"""Images that have one class each."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config
from PIL import Image
from torch import nn

from mad_mm.datasets.configs import inference_pipeline, uses_our_loaders
from mad_mm.datasets.survey import Sample
from mad_mm.errors import BrokenFileError
from mad_mm.formats import read_image
from mad_mm.formats.base import ImageFormat
from mad_mm.models.configs import bare
from mad_mm.registry import type_name
from mad_mm.tasks.base import Demo, OnnxInput, Options, Request
from mad_mm.tasks.classification import PROBE_TRAINING, Classification
from mad_mm.tasks.starting import has_weights, usual_size
from mad_mm.viz.pictures import as_picture, thumbnail

_SIDE = 224
_NARROW = {
    'model.backbone': dict(
        stem_channels=16,
        base_channels=16,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(1,),
    ),
    'model.head.in_channels': 32,
    'optim_wrapper.optimizer.lr': 2e-3,
}
_PLAIN = """\
load, flip = dict(type='LoadImageFromFile'), dict(type='RandomFlip', prob=0.5)
resize = dict(type='Resize', scale=({side}, {side}), backend='pillow')
crop = dict(type='RandomCrop', crop_size=({side}, {side}))
translate = [dict(resize, scale=({larger}, {larger})), crop]
train_pipeline = [load, dict(type='RandomChoice', transforms=[[resize], translate]), flip, pack]
test_pipeline = [load, resize, pack]
"""
_ROBUST = """\
# The recipe `robust`. Training often replaces colour and texture, so that the model learns shape.
# If colour tells your classes apart, as in stains or ripe fruit, use preset='scenes' or no restyle.
load, flip = dict(type='LoadImageFromFile'), dict(type='RandomFlip', prob=0.5)
resize = dict(type='Resize', scale=({side}, {side}), backend='pillow')
crop = dict(type='mad_mm.RandomScaleCrop', crop_size={side}, scales=(1, 1.4))
restyle = dict(type='mad_mm.RobustAppearance', preset='objects')
train_pipeline = [load, resize, crop, flip, restyle, pack]
# Training's crops enlarge what they show, so a larger size can suit scoring.
test_pipeline = [load, dict(resize, scale=({scored}, {scored})), pack]
"""
_SMALL = """\
model = dict(backbone=dict({backbone}), head=head)
optim_wrapper = dict(
    optimizer=dict(lr=3e-4), paramwise_cfg=dict(custom_keys=dict(head=dict(lr_mult=10)))
)
"""
_DINOV2 = """\
# With no augmentation, each image's frozen features are computed once.
resize = dict(type='Resize', scale=({side}, {side}), backend='pillow')
train_pipeline = test_pipeline = [dict(type='LoadImageFromFile'), resize, pack]
head['in_channels'] = None  # It follows the backbone.
model = dict(backbone=dict(name={name!r}, tuning='frozen'), head=head)
"""


class Images(Classification):
    NAME = 'images'
    READER, PATH_KEY = 'mad_mm.ImageFolderDataset', 'img_path'
    MODELS = dict(small='resnet18_classifier', dinov2='dinov2_classifier')
    FOUNDATION, PROBE = ('dinov2', 'mad_mm.DINOv2'), 'dinov2_probe'
    FLAGS = ('frequencies',)

    def recognises(self, config: Config) -> bool:
        return 'head' in bare(config) and 'Image' in type_name(inference_pipeline(config)[0])

    def suffixes(self) -> Sequence[str]:
        return ImageFormat.suffixes()

    def recipe(self, request: Request, dataset: Any, samples: list[Sample]) -> str:
        if request.model == 'dinov2':
            side, size = (168, 'base') if request.robust else (224, 'small')
            text = _DINOV2.format(side=side, name=request.backbone or f'facebook/dinov2-{size}')
            return text + PROBE_TRAINING.format(lr=0.02, decay=0.01) * request.robust
        side = min(_SIDE, max(32, *usual_size(dataset, samples)))
        pipelines, kept = _PLAIN, 'frozen_stages=1'
        if request.robust:
            pipelines, kept = _ROBUST, 'frozen_stages=1, norm_eval=True'
        pretrained, larger = request.pretrained and has_weights(), side * 9 // 8
        # Weights that only ever saw a last map of one or two positions fail on a larger one.
        scored = larger if pretrained and side >= 96 else side
        return (pipelines + _SMALL).format(
            side=side,
            larger=larger,
            scored=scored,
            backbone=kept if pretrained else 'init_cfg=None',
        )

    def draw(self, folder: Path) -> Demo:
        return dataclasses.replace(self.drawn(folder, steps=200), options=_NARROW)

    def picture(self, dataset: Any, sample: Sample) -> Image.Image:
        if 'img' in sample:
            return as_picture(sample['img'])
        try:
            return thumbnail(read_image(sample['img_path'], dataset.max_megapixels))
        except BrokenFileError:  # It has been checked, so its reader excuses it.
            return thumbnail(read_image(sample['img_path'], dataset.max_megapixels, cut_short=True))

    def read(self, name: str, path: str, options: Options) -> Iterator[Sample]:
        yield dict(name=name, img_path=path, max_megapixels=options['max_megapixels'])

    def onnx_input(self, model: Any, config: Config, size: Sequence[int] | None) -> OnnxInput:
        return image_input(model, config, size, swapped=True)


def image_input(
    model: Any, config: Config, size: Sequence[int] | None, *, swapped: bool = False
) -> OnnxInput:
    """Describe a batch of normalised images. ``swapped`` ones are always turned to RGB."""
    options, loader = config.model.get('data_preprocessor') or {}, config.test_pipeline[0]
    first = next((m for m in model.backbone.modules() if isinstance(m, nn.Conv2d)), None)
    bands = first.in_channels if first else 3
    window = (config.model.get('test_cfg') or {}).get('crop_size')
    scales = [step['scale'][::-1] for step in config.test_pipeline if step.get('scale')]
    size = size or window or next(iter(scales), None) or options.get('size') or (512, 512)

    swapped = bool(swapped or options.get('bgr_to_rgb') or options.get('rgb_to_bgr'))
    usual = bands == 3 and type_name(loader) == 'LoadImageFromFile' and uses_our_loaders(config)
    pixels = 'pixels from 0 to 255' if usual else 'values as the loader gives them'
    about = {
        'mean': options.get('mean') or [0] * bands,
        'std': options.get('std') or [1] * bands,
        'channel_order': "the loader's" if bands != 3 else 'RGB' if swapped else 'BGR',
        'input': f'N×{bands}×H×W float32: ({pixels} - mean) / std',
        **({} if usual else {'loader': dict(loader)}),
    }
    return OnnxInput((2, bands, *size), ['batch', '', 'height', 'width'], about)
