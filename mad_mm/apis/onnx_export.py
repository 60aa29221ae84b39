"""An ONNX model, written only after onnxruntime has given PyTorch's logits with it."""

import importlib.util
import io
import json
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from typing import Any

import torch
from mmengine import Config
from torch import Tensor, nn

from mad_mm.apis.loading import uses_our_loaders
from mad_mm.errors import UserError
from mad_mm.models.classification import MLP, BagOfWords, Classifier, PointNet
from mad_mm.models.classification.preprocessors import TOKEN
from mad_mm.models.foundation import TextEncoder
from mad_mm.progress import say
from mad_mm.registry import type_name

_PACKAGES = ('onnx', 'onnxruntime', 'onnxscript')
_TOLERANCE = 1e-3  # As a share of the largest logit.


def check_onnx_packages() -> None:
    if torch.__version__ < '2.6':
        raise UserError(f'--onnx needs torch 2.6 or later, and this is {torch.__version__}.')
    if not all(map(importlib.util.find_spec, _PACKAGES)):
        raise UserError(f'--onnx needs more packages.\nRun: pip install {" ".join(_PACKAGES)}')


class _Logits(nn.Module):
    """From preprocessed inputs to logits, which for segmentation have the inputs' size."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, inputs: Tensor) -> Tensor:
        if isinstance(self.model, Classifier):
            return self.model(inputs)
        meta = dict(img_shape=inputs.shape[2:], ori_shape=inputs.shape[2:])
        return self.model.encode_decode(inputs, [meta])


def to_onnx(
    model: nn.Module, config: Config, classes: list[str], size: Sequence[int] | None
) -> bytes:
    """Return the model's bytes, with as many of its input's axes dynamic as the network allows."""
    if size and min(size) < 1:
        raise UserError(f'--size must be a positive height and width, not {size}.')
    network, (shape, axes, meta) = _Logits(model).eval(), _describe_input(model, config, size)
    for dynamic in ([axis for axis, name in enumerate(axes) if name], [0], []):
        try:
            graph, error = _convert(network, shape, {axis: axes[axis] for axis in dynamic})
        except Exception as failure:  # The exporter's and the runtime's errors share no base.
            cause = str(failure).strip().splitlines()[0]
        else:
            break
    else:
        raise UserError(f'This model cannot be exported to ONNX: {cause}\nExport without --onnx.')
    for key, value in dict(meta, classes=classes).items():
        graph.metadata_props.add(
            key=key, value=value if isinstance(value, str) else json.dumps(value)
        )
    sizes = [axes[axis] if axis in dynamic else str(n) for axis, n in enumerate(shape)]
    sizes[0] = sizes[0] if dynamic else '1'
    say(f'The ONNX input is {" × ".join(sizes)}. onnxruntime matches PyTorch to {error:.0e}.')
    return graph.SerializeToString()


def _convert(
    network: nn.Module, shape: tuple[int, ...], dynamic: dict[int, str]
) -> tuple[Any, float]:
    import onnxruntime

    generator = torch.Generator().manual_seed(0)
    shape = shape if dynamic else (1, *shape[1:])
    with _silenced():
        program: Any = torch.onnx.export(
            network,
            (torch.rand(shape, generator=generator),),
            input_names=['inputs'],
            output_names=['logits'],
            dynamic_shapes=[dict.fromkeys(dynamic, torch.export.Dim.AUTO)],
            dynamo=True,
            verbose=False,
        )
    graph = program.model_proto
    for node in graph.graph.node:  # These name the classes and files that the node came from.
        del node.metadata_props[:]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(
        graph.SerializeToString(), options, providers=['CPUExecutionProvider']
    )
    # The exporter may fix a size without saying so. Only running another one shows that.
    other = [
        (n + 32 * axis if axis else 1) if axis in dynamic else n for axis, n in enumerate(shape)
    ]
    worst = 0.0
    for inputs in (torch.rand(one, generator=generator) for one in (shape, other)):
        with torch.no_grad():
            expected = network(inputs)
        actual = torch.from_numpy(session.run(None, {'inputs': inputs.numpy()})[0])
        scale = float(expected.abs().max())
        torch.testing.assert_close(actual, expected, rtol=0, atol=_TOLERANCE * scale)
        worst = max(worst, float((actual - expected).abs().max()))
    return graph, worst


@contextmanager
def _silenced() -> Iterator[None]:
    logging.disable()
    try:
        with redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _describe_input(
    model: Any, config: Config, size: Sequence[int] | None
) -> tuple[tuple[int, ...], list[str], dict[str, Any]]:
    """Return an input's shape, the names of the axes that may vary, and how it is made."""
    if isinstance(model.backbone, TextEncoder):
        raise UserError('A text encoder takes raw text, which ONNX cannot.\nExport without --onnx.')
    if isinstance(model.backbone, PointNet):
        return (2, 64, 3), ['batch', 'points', ''], {'input': 'z up, centred, in the unit sphere'}
    if isinstance(model.backbone, MLP):
        meta: dict[str, Any] = {'input': 'counts of lower-case words and word pairs'}
        if isinstance(words := model.data_preprocessor, BagOfWords):
            meta.update(vocabulary=words.vocabulary(), token=TOKEN)
        return (2, model.get_submodule('backbone.layer1.0').in_features), ['batch', ''], meta
    first = next((m for m in model.backbone.modules() if isinstance(m, nn.Conv2d)), None)
    shape = 2, first.in_channels if first else 3, *(size or _usual_size(config))
    return shape, ['batch', '', 'height', 'width'], _normalisation(config, shape[1])


def _usual_size(config: Config) -> Sequence[int]:
    window = (config.model.get('test_cfg') or {}).get('crop_size')
    scales = [step['scale'][::-1] for step in config.test_pipeline if step.get('scale')]
    return window or next(iter(scales), None) or _preprocessor(config).get('size') or (512, 512)


def _preprocessor(config: Config) -> dict[str, Any]:
    return config.model.get('data_preprocessor') or {}


def _normalisation(config: Config, bands: int) -> dict[str, Any]:
    """The input is (pixels - mean) / std, with the pixels as the config's loader gives them."""
    options, loader = _preprocessor(config), config.test_pipeline[0]
    swapped = options.get('bgr_to_rgb') or options.get('rgb_to_bgr') or 'head' in config.model
    usual = bands == 3 and type_name(loader) == 'LoadImageFromFile' and uses_our_loaders(config)
    pixels = 'pixels from 0 to 255' if usual else 'values as the loader gives them'
    return {
        'mean': options.get('mean') or [0] * bands,
        'std': options.get('std') or [1] * bands,
        'channel_order': "the loader's" if bands != 3 else 'RGB' if swapped else 'BGR',
        'input': f'N×{bands}×H×W float32: ({pixels} - mean) / std',
        **({} if usual else {'loader': dict(loader)}),
    }
