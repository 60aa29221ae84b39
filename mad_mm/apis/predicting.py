"""``predict``: a trained model's answers for unlabelled inputs."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.device import get_device

from mad_mm.apis.configs import ConfigLike, blame_config, read_config
from mad_mm.apis.inputs import named_files
from mad_mm.apis.loading import class_meta, inference_pipeline, load_model, uses_our_loaders
from mad_mm.apis.predicted_classes import read_inputs, write_classes
from mad_mm.apis.predicted_masks import write_masks
from mad_mm.apis.quiet import quietly
from mad_mm.datasets.configs import all_datasets, data_places, leaves
from mad_mm.datasets.images import MAX_MEGAPIXELS, upright_size
from mad_mm.datasets.listing import IMAGE_EXTENSIONS
from mad_mm.datasets.stock import load_with
from mad_mm.datasets.survey import Sample
from mad_mm.datasets.transforms import with_our_loaders
from mad_mm.errors import BrokenFileError, UserError
from mad_mm.models.classification import Classifier
from mad_mm.registry import type_name


@quietly()
@torch.no_grad()
def predict(
    config: ConfigLike,
    checkpoint: str | Path,
    inputs: str | Path | Sequence[str | Path] = (),
    out: str | Path | None = None,
    *,
    texts: Sequence[str] = (),
    label_ids: bool = False,
    text_column: str | None = None,
    up: str | None = None,
    max_megapixels: float | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Predict for files and folders and, with a model of raw text, for ``texts``.

    Segmentation writes ``masks/`` and ``overlays/``, and returns each image's mask file. A mask
    holds positions in the class list or, with ``label_ids``, Cityscapes' label ids. A classifier
    writes ``predictions.csv``, and returns each input's class.
    """
    config, limit = read_config(config, cfg_options), max_megapixels or MAX_MEGAPIXELS
    inputs = [inputs] if isinstance(inputs, str | Path) else inputs
    texts = [texts] if isinstance(texts, str) else texts
    if not (inputs or texts):
        raise UserError('There is nothing to predict for.\nGive files, folders or --text.')
    model, meta = load_model(config, checkpoint)
    model, classes = model.to(get_device()), class_meta(config, meta)
    steps = inference_pipeline(config)
    with blame_config(config.filename):
        ours = uses_our_loaders(config)
        pipeline = Compose(with_our_loaders(steps) if ours else steps)
        read = [*data_places(config), *(Path(one).expanduser() for one in inputs)]

    def infer(samples: list[Sample]) -> list[Any]:
        return model.test_step(pseudo_collate([pipeline(dict(sample)) for sample in samples]))

    task = _task(model, steps)
    if texts and task != 'text':
        raise UserError(f'--text needs a model trained on raw text, and this one is for {task}.')
    if task == 'segmentation':
        if not out:
            raise UserError('The masks have nowhere to go.\nPass --out DIR.')
        suffixes = [d['img_suffix'] for d in all_datasets(config) if d.get('img_suffix')]
        own = [os.path.splitext(f'a{suffix}')[1].lower() for suffix in suffixes]
        files = named_files(inputs, list(dict.fromkeys([*IMAGE_EXTENSIONS, *own])))
        for path in files.values():
            with suppress(*([] if ours else [BrokenFileError])):  # Its own loader may read it.
                upright_size(path, limit)

        def load(path: str) -> Any:
            return load_with(pipeline.transforms[0], dict(img_path=path, max_megapixels=limit))[
                'img'
            ]

        options: Any = dict(read=read, label_ids=label_ids, limit=limit)
        return write_masks(infer, load, classes, files, out, **options)
    if label_ids:
        raise UserError('--label-ids is for segmentation.')
    source: Sample = next(iter(leaves(config.get('train_dataloader'))), {})
    reading = dict(up=up or source.get('up', 'z'), max_megapixels=limit)
    column = text_column or source.get('text_column', 'text')
    samples: list[Sample] = [{'name': text, 'text': text} for text in texts]
    samples += [one | reading for one in read_inputs(task, inputs, column)] if inputs else []
    return write_classes(infer, classes['classes'], samples, out, read)


def _task(model: Any, steps: list[dict[str, Any]]) -> str:
    """Tell what a model takes. An exported config has no reader to ask."""
    if not isinstance(model, Classifier):
        return 'segmentation'
    if model.data_preprocessor.TAKES_TEXT:
        return 'text'
    return {'LoadPoints': 'points', 'PackClsInputs': 'counts'}.get(type_name(steps[0]), 'images')
