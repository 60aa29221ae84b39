"""``export``: a plain config and checkpoint, with no trace of MAD or the style layers."""

import inspect
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.registry import MODELS

from mad_mm.apis.configs import ConfigLike, VerbatimConfig, blame_config, read_config
from mad_mm.apis.loading import class_meta, inference_pipeline, load_model, uses_our_loaders
from mad_mm.apis.onnx_export import check_onnx_packages, to_onnx
from mad_mm.apis.quiet import quietly
from mad_mm.files import remove_partial_files, write_together
from mad_mm.models.foundation.base import FoundationModel
from mad_mm.models.mad_head import plain_head
from mad_mm.nn import BiasedBranch
from mad_mm.outputs import marked, refuse_foreign
from mad_mm.progress import say
from mad_mm.registry import type_name

_HEADER = '# An exported model. Its weights are in model.pth.\n'
_KEPT = ('default_scope', 'custom_imports', 'visualizer', 'tta_model', 'tta_pipeline')
_TESTING = ('test_dataloader', 'test_cfg', 'test_evaluator')
_LOADER_OPTIONS = ('color_type', 'imdecode_backend')
_TRAINING_ONLY = ('pretrained', 'objective', 'bf16')
MAD_OPTIONS = {'num_biased_heads', 'loss_form', *inspect.signature(BiasedBranch).parameters} - {
    'num_heads'
}


@quietly()
def export(
    config: ConfigLike,
    checkpoint: str | Path,
    out: str | Path,
    *,
    onnx: bool = False,
    size: Sequence[int] | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write ``model.py``, ``model.pth`` and perhaps ``model.onnx``, and return their paths.

    ``size`` is the height and width at which the ONNX model is traced.
    """
    paths = [Path(out, f'model.{suffix}') for suffix in ('py', 'pth', 'onnx')]
    _protect(paths, checkpoint)
    if onnx:
        check_onnx_packages()
    config = read_config(config, cfg_options)
    with blame_config(config.filename):
        plain = plain_config(config)
    model, meta = load_model(plain, checkpoint)
    if isinstance(model.backbone, FoundationModel):
        plain.model.backbone.update(model.backbone.make_whole())
    classes = class_meta(config, meta)
    graph = to_onnx(model, plain, classes['classes'], size) if onnx else None

    state = {'state_dict': model.state_dict(), 'meta': {'dataset_meta': classes}}
    torch.save(state, weights := io.BytesIO())
    contents = (_HEADER + plain.pretty_text).encode(), weights.getvalue(), graph
    write_together(dict(zip(paths, contents, strict=True)))  # An earlier graph would not match.
    remove_partial_files(out)
    paths = paths[: 3 if graph else 2]
    say(f'Wrote {", ".join(map(str, paths))}')
    if 'mad_mm' in plain.pretty_text:
        say('MMSeg lacks some part of this model, so model.py needs mad-mm installed.')
    return paths


def plain_config(config: Config) -> Config:
    """Return what inference needs of ``config``, in stock terms."""
    settings, pipeline = config.to_dict(), inference_pipeline(config, annotations=True)
    if uses_our_loaders(config):  # They ignore the stock loader's choice of depth and bands.
        pipeline[0] = {k: v for k, v in pipeline[0].items() if k not in _LOADER_OPTIONS}
    plain = {key: settings[key] for key in _KEPT if key in settings}
    if 'custom_imports' in plain:
        names = plain['custom_imports']['imports']
        names = [names] if isinstance(names, str) else names
        plain['custom_imports']['imports'] = [name for name in names if 'mad_mm' not in name]
    testing = {key: settings.get(key) for key in _TESTING}
    if 'mad_mm' in repr(testing):  # MMSeg's inferencer looks for the pipeline here.
        testing = {'test_dataloader': {'dataset': {'pipeline': pipeline}}}
    model = settings['model'].get('module', settings['model'])
    return VerbatimConfig(_plain(dict(plain, **testing, model=model, test_pipeline=pipeline)))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_plain, value))
    if not isinstance(value, dict):
        return value
    if type_name(value) == 'Pretrained':
        return None
    value = {key: _plain(item) for key, item in value.items() if key not in _TRAINING_ONLY}
    if isinstance(value.get('init_cfg'), list):
        value['init_cfg'] = list(filter(None, value['init_cfg'])) or None
    kind = value.get('type')
    with MODELS.switch_scope_and_registry(None) as registry:
        kind = registry.get(kind) if isinstance(kind, str) else kind
    if isinstance(kind, type) and (head := plain_head(kind)) is not kind:
        scope = 'mad_mm.' if head.__module__.startswith('mad_mm.') else ''
        value = {key: item for key, item in value.items() if key not in MAD_OPTIONS}
        value['type'] = scope + head.__name__
    return value


def _protect(paths: list[Path], checkpoint: str | Path) -> None:
    """Replace an earlier export, and nothing else."""
    earlier, source = marked(_HEADER.strip())(paths[0]), Path(checkpoint).resolve()
    refuse_foreign(paths, lambda path: earlier and path.resolve() != source)
