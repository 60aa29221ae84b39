"""The check of every domain that precedes a run."""

from typing import Any

import numpy as np
from mmengine import Config
from mmengine.registry import DATASETS

from mad_mm.apis.configs import blame_config
from mad_mm.datasets import DomainDataset
from mad_mm.datasets.domains import parts_of
from mad_mm.datasets.stock import inspectable
from mad_mm.datasets.survey import Depth
from mad_mm.errors import UserError

_MASK_MEGAPIXELS = 300


def check_quickly(config: Config, loaders: tuple[str, ...]) -> dict[str, Any]:
    """Build these loaders' datasets and refuse faulty ones. Returns them, by loader."""
    built = {}
    for loader in filter(config.get, loaders):
        with blame_config(config.filename):
            built[loader] = dataset = DATASETS.build(config[loader].dataset)
        for part in parts_of(dataset):
            if len(part) == 0:
                root = getattr(part, 'data_root', loader)
                raise UserError(f'{root}: no samples were found.\nCheck data_root and data_prefix.')
            if (view := inspectable(part)) is not None:
                _check_domain(view)
        check_class_count(config, getattr(dataset, 'metainfo', {}).get('classes'))
    return built


def _check_domain(dataset: DomainDataset) -> None:
    """Read every file's header and ending, and as many labels as take a few seconds."""
    samples = dataset.samples()
    findings = dataset.survey(samples, Depth.HEADERS)
    faulty = [found for found in findings if found.fault]
    dataset.refuse([found.fault for found in faulty], skippable=any(f.skippable for f in faulty))
    if dataset.TASK != 'segmentation':  # Listing has read the labels.
        return
    stride = 1 + int(sum(found.pixels for found in findings) / (_MASK_MEGAPIXELS * 1e6))
    for some in (samples[::stride], samples):  # Only all of them can convict a whole domain.
        findings = dataset.survey(some, Depth.LABELS)
        dataset.refuse([found.fault for found in findings if found.fault])
        faults = dataset.whole_faults(np.sum([found.counts for found in findings], 0).tolist())
        if not faults:
            return
    dataset.refuse(faults)


def check_class_count(config: Config, classes: list[str] | None) -> None:
    model = config.model.get('module', config.model)
    head = model.get('decode_head', model.get('head'))
    if classes and isinstance(head, dict) and head.get('num_classes', len(classes)) != len(classes):
        raise UserError(
            f'{config.filename}: the head has num_classes={head["num_classes"]}, but the data has '
            f'{len(classes)} classes.\nMake them agree.'
        )
