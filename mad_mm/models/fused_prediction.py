"""Class maps from a stock segmentor, with no full-size logits on the way."""

from typing import Any

from mmengine.structures import PixelData
from mmseg.models.decode_heads.decode_head import BaseDecodeHead
from mmseg.models.segmentors import EncoderDecoder
from mmseg.structures import SegDataSample
from torch import Tensor

from mad_mm.nn.precision import no_autocast, widen
from mad_mm.nn.tiles import resize_matrix, resize_rows, resized_argmax

_MODEL_STEPS: tuple[str, ...] = (
    'predict',
    'inference',
    'whole_inference',
    'encode_decode',
    'postprocess_result',
)
_MODEL_STEPS += ('forward', 'val_step', 'test_step')


def can_fuse_prediction(model: Any) -> bool:
    """Tell whether ``model`` predicts several classes on whole images as stock does, on a CPU."""
    return (
        isinstance(model, EncoderDecoder)
        and _inherits(model, EncoderDecoder, *_MODEL_STEPS)
        and _inherits(model.decode_head, BaseDecodeHead, 'predict', 'predict_by_feat')
        and (model.test_cfg or {}).get('mode') == 'whole'
        and model.decode_head.out_channels > 1
        and next(model.parameters()).device.type == 'cpu'
    )


def _inherits(instance: object, base: type, *methods: str) -> bool:
    return all(getattr(type(instance), name, None) is getattr(base, name) for name in methods)


def fused_predict(model: Any, inputs: Tensor, samples: list[SegDataSample]) -> list[SegDataSample]:
    """Do what ``model.predict`` does, but set ``pred_sem_seg`` alone."""
    logits = widen(model.decode_head.forward(model.extract_feat(inputs)))
    size = samples[0].get('pad_shape') or samples[0].img_shape
    for sample, own in zip(samples, logits, strict=True):
        mask = class_map(own, size, sample.metainfo, model.align_corners)
        sample.pred_sem_seg = PixelData(data=mask[None])
    return samples


def class_map(logits: Tensor, size: Any, meta: dict[str, Any], align_corners: bool) -> Tensor:
    """Resize K×h×w logits to ``size``, unpad, unflip, resize to the original, and choose.

    Each of those steps acts on one axis at a time, so they compose into one matrix an axis.
    """
    left, right, top, bottom = meta.get('img_padding_size', meta.get('padding_size', [0] * 4))
    matrices = []
    for axis, (start, end, flip) in enumerate(
        [(top, bottom, 'vertical'), (left, right, 'horizontal')]
    ):
        first = resize_matrix(logits.shape[1 + axis], size[axis], align_corners)
        first = first[start : size[axis] - end]
        if meta.get('flip') and meta.get('flip_direction') == flip:
            first = first.flip(0)
        matrices.append(resize_rows(first, meta['ori_shape'][axis], align_corners))
    with no_autocast(logits):
        return resized_argmax(logits, *matrices)
