"""Putting a checkpoint into a model, safely and only where it fits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.dataset import Compose, pseudo_collate
from mmengine.device import get_device
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import DATASETS, MODELS
from PIL import Image

import mad_mm.models  # noqa: F401  (Mends the stock losses, also for a model without MAD.)
from mad_mm.checkpoints import (
    USE_ITS_CONFIG,
    completed,
    misfits,
    read_checkpoint,
    refuse_misfits,
    to_plain,
)
from mad_mm.console import say
from mad_mm.datasets.configs import inference_pipeline, leaves, uses_our_loaders
from mad_mm.datasets.segmentation.folders import default_palette
from mad_mm.datasets.segmentation.stock import load_with
from mad_mm.datasets.survey import Sample
from mad_mm.datasets.transforms import with_our_loaders
from mad_mm.errors import blame_config
from mad_mm.models.configs import bare
from mad_mm.tasks import task_of
from mad_mm.viz.pictures import Captioned, sheet


class TrainedModel:
    """A checkpoint in its model, on the best device, behind the config's test pipeline."""

    def __init__(self, config: Config, checkpoint: str | Path) -> None:
        network, meta = load_model(config, checkpoint)
        self.config, self.network, self.task = config, network.to(get_device()), task_of(config)
        self.classes, self.palette = class_meta(config, meta).values()
        steps = inference_pipeline(config)
        with blame_config(config.filename):
            self.pipeline = Compose(with_our_loaders(steps) if uses_our_loaders(config) else steps)

    def __call__(self, samples: Sequence[Sample]) -> list[Any]:
        """Return a data sample, with its prediction, for each of these."""
        return self.run([self.pipeline(dict(sample)) for sample in samples])

    def load(self, sample: Sample) -> Sample:
        """Run the pipeline's first step alone."""
        return load_with(self.pipeline.transforms[0], sample)

    @torch.no_grad()
    def run(self, packed: Sequence[Any]) -> list[Any]:
        """Predict for samples that have been through a pipeline."""
        return self.network.test_step(pseudo_collate(packed))

    def show(self, dataset: Any, index: int) -> list[Captioned]:
        """Return pictures of one sample. The last shows the prediction."""
        [predicted] = self.run([dataset[index]])
        return self.task.show(dataset, index, predicted, self)


def sample_sheet(models: Mapping[str, TrainedModel], domains: Any) -> Image.Image:
    """Show a few samples of each scored domain beside their predictions, a domain to a row.

    Args:
        models: The models by name. Where there are several, the captions tell them apart.
    """
    first, *others = models.values()
    rows = []
    for dataset, domain in zip(domains.datasets, domains.domains, strict=True):
        row: list[Captioned] = []
        for index in spread(dataset, max(1, first.task.SHOWN // len(models))):
            shows = {name: model.show(dataset, index) for name, model in models.items()}
            pictures = next(iter(shows.values()))[:-1]
            for name, (*_, (caption, picture)) in shows.items():
                pictures.append((f'{caption} ({name})' if others else caption, picture))
            (caption, picture), *rest = pictures
            row += [(f'{domain["domain"]}: {caption}', picture), *rest]
        rows.append(row)
    return sheet(rows, (192, 120))


def spread(dataset: Any, count: int) -> list[int]:
    """Return up to ``count`` indices, evenly spaced."""
    return sorted(set(np.linspace(0, len(dataset) - 1, count).astype(int).tolist()))


def load_model(config: Config, checkpoint: str | Path) -> tuple[Any, dict[str, Any]]:
    """Return the config's model in eval mode on the CPU, and the checkpoint's ``meta``."""
    content = read_checkpoint(checkpoint)
    with blame_config(config.filename):
        model = revert_sync_batchnorm(MODELS.build(bare(config)))
    refuse_misfits(checkpoint, misfits(model, content['state_dict']), USE_ITS_CONFIG)
    model.load_state_dict(completed(model, content['state_dict']))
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
