"""The check of every domain that precedes a run."""

from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from mmengine.registry import DATASETS

from mad_mm.apis.configs import blame_config
from mad_mm.datasets import DomainDataset
from mad_mm.datasets.configs import data_places, leaves
from mad_mm.datasets.domains import parts_of
from mad_mm.datasets.stock import inspectable, refuse_if_empty
from mad_mm.datasets.survey import Depth
from mad_mm.errors import UserError
from mad_mm.evaluation.iou import mask_path
from mad_mm.outputs import is_our_picture, refuse_among_inputs, refuse_foreign
from mad_mm.registry import type_name

_MASK_MEGAPIXELS = 300


def check_quickly(config: Config, loaders: tuple[str, ...]) -> dict[str, Any]:
    """Build these loaders' datasets and refuse faulty ones. Returns them, by loader."""
    built = {}
    if 'train_dataloader' in loaders:
        check_lone_channel(config)
    for loader in filter(config.get, loaders):
        built[loader] = dataset = build_dataset(config, config[loader].dataset)
        for part in parts_of(dataset):
            if len(part) == 0:
                root = getattr(part, 'data_root', loader)
                raise UserError(f'{root}: no samples were found.\nCheck data_root and data_prefix.')
            if (view := inspectable(part)) is not None:
                _check_domain(view)
        check_class_count(config, getattr(dataset, 'metainfo', {}).get('classes'))
    return built


def build_dataset(config: Config, options: dict[str, Any]) -> Any:
    """Build a dataset. If one of MMSeg's fails for want of files, its folder is named."""
    with blame_config(config.filename):
        try:
            return DATASETS.build(options)
        except (OSError, ValueError, AssertionError):
            for part in leaves(options):
                refuse_if_empty(part)
            raise


def check_mask_outputs(config: Config, dataset: Any) -> None:
    """Refuse predicted masks that would land among the data, or on a file of the user's."""
    evaluator = config.get('test_evaluator') or []
    for metric in evaluator if isinstance(evaluator, list | tuple) else [evaluator]:
        if not (folder := metric.get('output_dir')):
            continue
        paths = [Path(folder)]
        if type_name(metric) == 'DomainIoU':
            domains = dataset.metainfo.get('domains') or [dataset.metainfo]
            parts = dataset.datasets if 'domains' in dataset.metainfo else [dataset]
            paths = [
                mask_path(folder, {**part.get_data_info(index), 'domain': domain.get('domain', '')})
                for part, domain in zip(parts, domains, strict=True)
                for index in range(len(part))
            ]
        refuse_among_inputs(paths, data_places(config), '--out')
        refuse_foreign(filter(Path.is_file, paths), is_our_picture)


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


def check_lone_channel(config: Config) -> None:
    """Refuse a stock head of one channel under a softmax. Our own heads take a sigmoid there."""
    for key in ('decode_head', 'auxiliary_head'):
        heads = config.model.get(key) or []
        for head in heads if isinstance(heads, list) else [heads]:
            losses = head.get('loss_decode', dict(type='CrossEntropyLoss'))
            softmax = any(
                type_name(loss) == 'CrossEntropyLoss' and not loss.get('use_sigmoid')
                for loss in (losses if isinstance(losses, list | tuple) else [losses])
            )
            ours = type_name(head).startswith(('MAD', 'Fused'))
            if head.get('out_channels') == 1 and softmax and not ours:
                raise UserError(
                    f'{config.filename}: {key} has out_channels=1, and a softmax over one channel '
                    'is constant.\nSet use_sigmoid=True in its loss_decode, or out_channels=2.'
                )
