"""Class maps from a stock segmentor, whole or in windows, with no full-size logits on the way."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from mmengine.structures import PixelData
from mmseg.models import SegDataPreProcessor
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.models.segmentors import EncoderDecoder
from mmseg.structures import SegDataSample
from torch import Tensor

from mad_mm.models.shortcuts import head_forward
from mad_mm.nn.windows import Axis, class_maps

_MODEL_STEPS: tuple[str, ...] = ('predict', 'inference', 'whole_inference', 'slide_inference')
_MODEL_STEPS += ('encode_decode', 'postprocess_result', 'forward', 'val_step', 'test_step')


def can_fuse_prediction(model: Any) -> bool:
    """Tell whether ``model`` predicts several classes as stock does."""
    return (
        isinstance(model, EncoderDecoder)
        and _inherits(model, EncoderDecoder, *_MODEL_STEPS)
        and _inherits(model.decode_head, BaseDecodeHead, 'predict', 'predict_by_feat')
        and (model.test_cfg or {}).get('mode') in ('whole', 'slide')
        and model.decode_head.out_channels > 1
    )


def _inherits(instance: object, base: type, *methods: str) -> bool:
    return all(getattr(type(instance), name, None) is getattr(base, name) for name in methods)


def fused_step(model: Any, batch: dict[str, Any], *, confidence: bool = False) -> list[Any]:
    """Do what ``model.test_step`` does, but set ``pred_sem_seg`` alone, and perhaps ``confidence``.

    A scene stays as it was loaded, and only its windows are normalised.
    """
    prepare = model.data_preprocessor
    by_pixel = type(prepare) is SegDataPreProcessor and not prepare.test_cfg
    if model.test_cfg['mode'] == 'whole' or not by_pixel:
        data = prepare(batch, False)
        return fused_predict(model, data['inputs'], data['data_samples'], confidence=confidence)

    def normalised(windows: list[Tensor]) -> Tensor:
        return prepare(dict(inputs=windows), False)['inputs']

    for image, sample in zip(batch['inputs'], batch['data_samples'], strict=True):
        network = functools.partial(_of_windows, model, normalised, image)
        _fill(sample, network, image.shape[1:], model, confidence)
    return batch['data_samples']


def fused_predict(
    model: Any, inputs: Tensor, samples: list[SegDataSample], *, confidence: bool = False
) -> list[SegDataSample]:
    """Do the same as ``model.predict``, for preprocessed inputs."""
    if model.test_cfg['mode'] == 'slide':
        networks = [functools.partial(_of_windows, model, torch.stack, one) for one in inputs]
        size = inputs.shape[2:]
    else:
        networks = [functools.partial(_known, one) for one in _logits(model, inputs)]
        size = samples[0].get('pad_shape') or samples[0].img_shape
    for sample, network in zip(samples, networks, strict=True):
        _fill(sample, network, size, model, confidence)
    return samples


def class_map(logits: Tensor, size: Any, meta: dict[str, Any], align_corners: bool) -> Tensor:
    """Resize K×h×w logits to ``size``, unpad, unflip, resize to the original, and choose."""
    return class_maps(functools.partial(_known, logits), *_axes(size, meta, {}, align_corners))[0]


def _logits(model: Any, inputs: Tensor) -> Tensor:
    return head_forward(model.decode_head, model.extract_feat(inputs))


def _known(logits: Tensor, spans: Sequence[Any]) -> Tensor:
    return logits[None]


def _of_windows(model: Any, stack: Callable, image: Tensor, spans: Sequence[Any]) -> Tensor:
    return _logits(model, stack([image[:, down, across] for down, across in spans]))


def _fill(sample: Any, network: Callable, size: Any, model: Any, confidence: bool) -> None:
    windows = model.test_cfg if model.test_cfg['mode'] == 'slide' else {}
    axes = _axes(size, sample.metainfo, windows, model.align_corners)
    labels, chances = class_maps(network, *axes, confidence=confidence)
    sample.pred_sem_seg = PixelData(data=labels[None])
    if chances is not None:
        sample.confidence = chances


def _axes(size: Any, meta: dict[str, Any], windows: Any, align_corners: bool) -> list[Axis]:
    left, right, top, bottom = meta.get('img_padding_size', meta.get('padding_size', [0] * 4))
    return [
        Axis(
            size[n],
            meta['ori_shape'][n],
            window=windows.get('crop_size', size)[n],
            stride=windows.get('stride', size)[n],
            blend=windows.get('blend', False),
            padding=padding,
            flipped=bool(meta.get('flip')) and meta.get('flip_direction') == direction,
            align_corners=align_corners,
        )
        for n, padding, direction in [
            (0, (top, bottom), 'vertical'),
            (1, (left, right), 'horizontal'),
        ]
    ]
