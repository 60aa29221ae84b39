"""``init``: a short, commented config for a user's own folders."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median_low
from string import Template
from typing import Any

from mmengine.registry import DATASETS

from mad_mm.apis.quiet import quietly
from mad_mm.datasets import street_classes
from mad_mm.datasets.base import default_data_root
from mad_mm.datasets.domains import domain_configs, known_domains, reader_of
from mad_mm.datasets.streets import StreetDataset
from mad_mm.datasets.survey import Depth
from mad_mm.errors import UserError
from mad_mm.files import write_text
from mad_mm.models.pretrained import fetch
from mad_mm.progress import say

_WEIGHTS = 'timm/resnet18.a1_in1k'
_SHORT_SIDE, _CROP = 360, 256
Place = str | Path


@quietly()
def init(
    config: Place,
    *,
    source: Place,
    targets: Sequence[Place],
    classes: Sequence[str] | None = None,
    val: Place | None = None,
    label_maps: Mapping[Place, Mapping[Any, str | None]] | None = None,
    data_root: Place | None = None,
    data: Mapping[str, Place] | None = None,
) -> Path:
    """Write the config, and return its path. ``label_maps`` is keyed by the places as given."""
    path = Path(config)
    if path.exists() or path.suffix != '.py':
        raise UserError(f'{path}: exists, or does not end in .py.\nChoose another name.')
    if not classes:
        raise UserError('The classes are not named.\nPass --classes a,b,c, in the order of ids.')
    maps = {_absolute(place): dict(table) for place, table in (label_maps or {}).items()}
    places = [_absolute(place) for place in (source, *filter(None, [val]), *targets)]
    if len(set(map(Path.resolve, places))) < len(places):
        raise UserError('The source, its validation and each target must be different folders.')
    if unknown := maps.keys() - places:
        raise UserError(
            f'--label-map names {unknown.pop()}, which is no --source, --val or --target.'
        )

    def folder(place: Place) -> dict[str, Any]:
        root = _absolute(place)
        options = dict(type='mad_mm.SegFolderDataset', data_root=str(root))
        return dict(options, domain=_name(root, places), label_map=maps.get(root))

    def target(place: Place) -> list[dict[str, Any]]:
        table = maps.get(_absolute(place), {})
        key = 'rename' if table.keys() <= set(street_classes.CLASSES) else 'label_map'
        known = _known(place, data_root, data or {})
        return [{**part, key: table} if table else part for part in known] or [folder(place)]

    train = folder(source)
    held = dict(folder(val), domain=train['domain']) if val else dict(train, part='val')
    train |= {} if val else {'part': 'train'}
    scored = [part for place in targets for part in target(place)]
    height, width = [_usual_size(one, classes) for one in (train, held, *scored)][0]
    shrink = min(1, _SHORT_SIDE / min(height, width))
    height, width = round(shrink * height), round(shrink * width)
    template = Path(__file__).with_name('starters') / 'segmentation.txt'
    text = Template(template.read_text(encoding='utf-8')).substitute(
        classes=literal(list(classes)),
        source=_call(train),
        val=_call(held),
        targets=''.join(f'    {_call(one, "    ")},\n' for one in scored),
        scale=(4 * max(height, width), min(height, width)),
        crop=(min(height, _CROP), min(width, _CROP)),
        backbone='' if _has_weights() else '    backbone=dict(init_cfg=None, frozen_stages=-1),\n',
    )
    write_text(path, text)
    say(f'Wrote {path}. Next:\n  mad-mm check {path}\n  mad-mm train {path}')
    return path


def parse_label_map(text: str) -> dict[int | str, str | None]:
    """Read ``0=ground,255=disc,128=``. A value with no class is ignored."""
    pairs = [[side.strip() for side in item.split('=', 1)] for item in text.split(',')]
    if any(len(pair) < 2 for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise UserError(f'--label-map {text!r} must be VALUE=CLASS,..., with each value once.')
    return {int(value) if value.isdecimal() else value: name or None for value, name in pairs}


def literal(value: Any) -> str:
    """Spell a value as Python. MMEngine would expand a text's ``{{ ... }}``, so that is escaped."""
    return repr(value).replace('{{', '\\x7b\\x7b')


def _call(options: dict[str, Any], indent: str = '') -> str:
    lines = [f'{key}={literal(value)},' for key, value in options.items()]
    return f'\n{indent}    '.join(['dict(', *lines, 'classes=classes,']) + f'\n{indent})'


def _absolute(place: Place) -> Path:
    return Path(os.path.abspath(os.path.expanduser(place)))


def _name(root: Path, places: list[Path]) -> str:
    """Name a domain after its folder, and as many parents as tell it from the others."""
    depth = 1
    while sum(other.parts[-depth:] == root.parts[-depth:] for other in places) > 1:
        depth += 1
    return '_'.join(root.parts[-depth:])


def _known(
    place: Place, data_root: Place | None, data: Mapping[str, Place]
) -> list[dict[str, Any]]:
    """Return the configs of the known dataset that ``place`` names or holds, if there is one."""
    readers = {n: r for n, r in known_domains().items() if issubclass(r, StreetDataset)}
    root = _absolute(place)
    if str(place) in readers and not root.is_dir():
        name = readers[str(place)].FOLDER
        root = _absolute(data.get(name) or Path(data_root or default_data_root(), name))
        return [dict(part, data_root=str(root)) for part in domain_configs(str(place), 'test')]
    own = (root / 'images').is_dir() and (root / 'labels').is_dir()
    for name in [root.name] * (root.name in readers) if own else readers:
        parts = [dict(part, data_root=str(root)) for part in domain_configs(name, 'test')]
        built = [DATASETS.build(dict(part, lazy_init=True)) for part in parts]
        if found := [p for p, b in zip(parts, built, strict=True) if b.folders()[1].is_dir()]:
            return found
    return []


def _usual_size(options: dict[str, Any], classes: Sequence[str]) -> tuple[int, int]:
    """Return a domain's median height and width. Raises if it has no samples."""
    reader: Any = reader_of(options)
    arguments = {key: value for key, value in options.items() if key != 'type'}
    dataset = reader(**arguments, classes=classes, lazy_init=True)
    samples, strays = dataset.list_samples()
    if not samples:
        dataset.refuse(strays)
        raise dataset.not_found('too few samples')
    findings = dataset.survey(samples[:: 1 + len(samples) // 50], Depth.HEADERS)
    sizes = [found.size.split('×') for found in findings if not found.fault]
    if not sizes:
        dataset.refuse([found.fault for found in findings])
    return median_low(int(h) for _, h in sizes), median_low(int(w) for w, _ in sizes)


def _has_weights() -> bool:
    try:
        return fetch(_WEIGHTS).is_file()
    except UserError:
        say(f'{_WEIGHTS} cannot be downloaded, so the config starts from random weights.')
        return False
