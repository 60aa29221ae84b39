"""Putting a checkpoint into a model, safely and only where it fits."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

from mmengine import Config
from mmengine.hooks import Hook
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DATASETS, MODELS
from mmengine.runner import CheckpointLoader, Runner
from torch import nn

import mad_mm.models  # noqa: F401  (Mends the stock losses, also for a model without MAD.)
from mad_mm.apis.configs import blame_config
from mad_mm.checkpoints import misfits, read_checkpoint, refuse_misfits, to_plain
from mad_mm.datasets.configs import leaves
from mad_mm.datasets.domains import reader_of
from mad_mm.datasets.folders import default_palette
from mad_mm.engine.state import bare_model
from mad_mm.errors import UserError, abridge
from mad_mm.progress import say
from mad_mm.registry import type_name

_REMEDY = 'Use the config that it was trained with: its work folder has a copy.'


@contextmanager
def safe_loading() -> Iterator[None]:
    """Make every checkpoint that MMEngine reads in this block load with ``weights_only=True``."""
    stock = CheckpointLoader.load_checkpoint

    def load(filename: str, map_location: Any = None, logger: Any = None) -> dict[str, Any]:
        if '://' in filename:
            return stock(filename, map_location, 'current')
        return read_checkpoint(filename)

    with mock.patch.object(CheckpointLoader, 'load_checkpoint', load), mock.patch.dict(os.environ):
        os.environ.pop('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', None)
        os.environ['TORCH_FORCE_WEIGHTS_ONLY_LOAD'] = '1'  # For the loaders of URLs.
        yield


class FitHook(Hook):
    """Refuses a checkpoint of another model. A warm start needs only the backbone to fit."""

    priority = 'LOWEST'

    def __init__(self, path: str | Path, *, warm_start: bool = False) -> None:
        self.path, self.warm_start = path, warm_start

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint.get('meta', {}).pop('config', None)  # `Runner.resume` would execute this text.
        model, weights = bare_model(runner), checkpoint.get('state_dict', checkpoint)
        found = misfits(model, weights)
        if self.warm_start:
            self.warm_start = False
            if fresh := [key for key in found if not key.startswith('backbone.')]:
                runner.logger.warning(f'{self.path}: does not fit {abridge(fresh)}: not loaded.')
            found = {key: reason for key, reason in found.items() if key not in fresh}
        refuse_misfits(self.path, found, _REMEDY)
        checkpoint['state_dict'] = _completed(model, weights)


def load_model(config: Config, checkpoint: str | Path) -> tuple[Any, dict[str, Any]]:
    """Return the config's model in eval mode on the CPU, and the checkpoint's ``meta``."""
    content = read_checkpoint(checkpoint)
    with blame_config(config.filename):
        model = revert_sync_batchnorm(MODELS.build(config.model.get('module', config.model)))
    refuse_misfits(checkpoint, misfits(model, content['state_dict']), _REMEDY)
    model.load_state_dict(_completed(model, content['state_dict']))
    if content['meta'].get('mad_stage') == 1:
        say(f'Warning: {checkpoint} is from stage one, so its classifier is untrained.')
    return model.eval(), content['meta']


def class_meta(config: Config, meta: dict[str, Any]) -> dict[str, Any]:
    """Return the ``classes`` and ``palette`` that the checkpoint names, or else the config."""
    stated = meta.get('dataset_meta') or {}
    if not stated.get('classes'):
        loader = config.get('train_dataloader') or config.get('test_dataloader')
        with blame_config(config.filename):
            stated = DATASETS.build(dict(leaves(loader)[0], lazy_init=True, pipeline=[])).metainfo
    classes = list(stated['classes'])
    return to_plain(
        {'classes': classes, 'palette': stated.get('palette') or default_palette(classes)}
    )


def inference_pipeline(config: Config, *, annotations: bool = False) -> list[dict[str, Any]]:
    """Return the steps that the test set goes through."""
    settings = config.to_dict()
    dataset = (settings.get('test_dataloader') or {}).get('dataset') or {}
    found = [part.get('pipeline') for part in (dataset, *leaves(dataset))]
    steps = next(filter(None, [*found, settings.get('test_pipeline')]), None)
    if any(type_name(step) == 'TestTimeAug' for step in steps or ()):
        steps = settings.get('test_pipeline')
    if not steps:
        raise UserError(f'{config.filename}: has no test pipeline.\nGive it test_pipeline.')
    return [step for step in steps if annotations or type_name(step) != 'LoadAnnotations']


def uses_our_loaders(config: Config) -> bool:
    """Tell whether the test set is read by one of our readers, and not by the config's loader."""
    if scored := [one for one in leaves(config.get('test_dataloader')) if 'type' in one]:
        return reader_of(scored[0]) is not None
    # An export names no dataset. Ours stand in for the stock loader at its defaults.
    first = inference_pipeline(config)[0]
    return first.get('color_type', 'color') == 'color' and 'imdecode_backend' not in first


def _completed(model: nn.Module, weights: dict[str, Any]) -> dict[str, Any]:
    """Return the model's state, with every one of ``weights`` that fits in place of its own."""
    return {
        key: weights[key] if key in weights and weights[key].shape == own.shape else own
        for key, own in model.state_dict().items()
    }
