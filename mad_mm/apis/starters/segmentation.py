"""The starter for folders of images and masks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.registry import DATASETS

from mad_mm.apis.starters.writing import (
    Options,
    Place,
    absolute,
    domain_name,
    domain_values,
    fill,
    has_weights,
    listed,
    split_source,
    usual_size,
)
from mad_mm.datasets import street_classes
from mad_mm.datasets.base import default_data_root
from mad_mm.datasets.domains import domain_configs, known_domains
from mad_mm.datasets.streets import StreetDataset
from mad_mm.errors import UserError

_NETWORKS = dict(small='segformer_head_r18', dinov2='dinov2_segmentor')
_SHORT_SIDE, _CROP = 360, 256


def segmentation_config(
    source: Place,
    val: Place | None,
    targets: Sequence[Place],
    classes: Sequence[str] | None,
    *,
    model: str,
    pretrained: bool,
    label_maps: Mapping[Place, Mapping[Any, str | None]],
    data_root: Place | None,
    data: Mapping[str, Place],
) -> str:
    """Return the config's text."""
    if not classes:
        raise UserError('The classes are not named.\nPass --classes a,b,c, in the order of ids.')
    maps = {absolute(place): dict(table) for place, table in label_maps.items()}
    places = [absolute(place) for place in (source, *filter(None, [val]), *targets)]
    if unknown := maps.keys() - places:
        raise UserError(
            f'--label-map names {unknown.pop()}, which is no --source, --val or --target.'
        )

    def folder(place: Place) -> Options:
        root = absolute(place)
        options = dict(type='mad_mm.SegFolderDataset', data_root=str(root))
        return dict(options, domain=domain_name(root, places), label_map=maps.get(root))

    def target(place: Place) -> list[Options]:
        table = maps.get(absolute(place), {})
        key = 'rename' if table.keys() <= set(street_classes.CLASSES) else 'label_map'
        known = _known(place, data_root, data)
        return [{**part, key: table} if table else part for part in known] or [folder(place)]

    train, held = split_source(folder(source), folder(val) if val else None)
    scored = [part for place in targets for part in target(place)]
    height, width = [usual_size(*listed(one, classes)) for one in (train, held, *scored)][0]
    shrink = min(1, _SHORT_SIDE / min(height, width))
    height, width = round(shrink * height), round(shrink * width)
    random = '    backbone=dict(init_cfg=None, frozen_stages=-1),\n'
    particulars = fill(
        f'segmentation_{model}',
        scale=(4 * max(height, width), min(height, width)),
        whole=(width, height),
        crop=(min(height, _CROP), min(width, _CROP)),
        backbone='' if model != 'small' or (pretrained and has_weights()) else random,
    )
    values = domain_values(classes, train, held, scored)
    return fill('segmentation', **values, network=_NETWORKS[model], particulars=particulars)


def _known(place: Place, data_root: Place | None, data: Mapping[str, Place]) -> list[Options]:
    """Return the configs of the known dataset that ``place`` names or holds, if there is one."""
    readers = {n: r for n, r in known_domains().items() if issubclass(r, StreetDataset)}
    root = absolute(place)
    if str(place) in readers and not root.is_dir():
        name = readers[str(place)].FOLDER
        root = absolute(data.get(name) or Path(data_root or default_data_root(), name))
        return [dict(part, data_root=str(root)) for part in domain_configs(str(place), 'test')]
    own = (root / 'images').is_dir() and (root / 'labels').is_dir()
    for name in [root.name] * (root.name in readers) if own else readers:
        parts = [dict(part, data_root=str(root)) for part in domain_configs(name, 'test')]
        built = [DATASETS.build(dict(part, lazy_init=True)) for part in parts]
        if found := [p for p, b in zip(parts, built, strict=True) if b.folders()[1].is_dir()]:
            return found
    return []
