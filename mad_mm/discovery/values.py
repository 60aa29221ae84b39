"""What a domain's masks hold, and the label map that follows from it where only one can."""

import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mad_mm.console import say, shown
from mad_mm.datasets.segmentation.labels import IGNORE, UNDRAWN, is_drawing, label_key, spell
from mad_mm.datasets.survey import Sample, read_each
from mad_mm.errors import BrokenFileError, UserError, abridge
from mad_mm.formats.masks import pack, read_mask
from mad_mm.formats.polygons import drawings

Table = dict[Any, str | None]
_MOST_VALUES = 300
_LEAST_WHITE = 16  # A smaller value is more likely the id of a class that was not named.
_GROUND_NAMES = (UNDRAWN, 'bg')
_OUTSIDE_NAMES = ('ignore',)


class _Values(NamedTuple):
    """One mask's pixels by value. Past a few hundred, only the commonest values are kept."""

    counts: dict[float, int]
    colour: bool = False
    lossy: bool = False


def label_map_for(
    root: Path, samples: Sequence[Sample], classes: Sequence[str], max_megapixels: float
) -> Table | None:
    """Read every mask, and say what its values are taken to mean. None stands for the usual ids."""
    if is_drawing(samples[0]['seg_map_path']):
        return _of_shapes(root, shape_labels(samples), classes)
    masks = read_each(
        samples,
        lambda sample: _values(sample, len(classes), max_megapixels),
        label=f'Reading the masks of {root.name}',
        cache_key=None,
    )
    if any(mask.colour for mask in masks):
        return _of_colours(root, masks, classes)
    counts: Counter[float] = Counter()
    for mask in masks:
        counts.update(mask.counts)
    negative = sorted(value for value in counts if value < 0)
    known = {value: count for value, count in counts.items() if value >= 0}
    table = _of_two(root, masks, known, classes) if len(classes) == 2 else None
    if table is None and not known.keys() <= {*range(len(classes)), IGNORE}:
        raise _unexplained(root, [spell(value, colour=False) for value in sorted(counts)], classes)
    if negative:
        ignored = [int(value) if value % 1 == 0 else value for value in negative]
        say(f'  {abridge(list(map(str, ignored)))} is taken for no data, and ignored.')
        return {**(table or {**dict(enumerate(classes)), IGNORE: None}), **dict.fromkeys(ignored)}
    return table


def _values(sample: Sample, classes: int, max_megapixels: float) -> _Values:
    try:
        mask = read_mask(sample['seg_map_path'], max_megapixels, page=sample.get('page', 0))
    except BrokenFileError:  # It is reported with the other faults.
        return _Values({})
    values = mask.values
    if mask.palette is not None and (mask.palette == mask.palette[:, :1]).all():
        greys = mask.colours()[..., 0]
        two_tones = (
            classes == 2 and greys.max() == IGNORE and mask.palette[:, 0].tolist()[:2] != [0, 1]
        )
        values = greys if two_tones or greys.max() < classes or values.max() >= classes else values
    if colour := values.ndim == 3 and bool((values != values[..., :1]).any()):
        values = pack(mask.colours())
    elif values.ndim == 3:
        values = values[..., 0]
    if values.dtype == np.uint8:
        counts = np.bincount(values.ravel())
        codes, counts = np.flatnonzero(counts), counts[counts > 0]
    else:
        codes, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    kept = np.argsort(-counts)[:_MOST_VALUES]
    found = dict(zip(codes[kept].tolist(), counts[kept].tolist(), strict=True))
    return _Values(found, colour, bool(mask.lossy))


def _of_two(
    root: Path, masks: list[_Values], counts: dict[float, int], classes: Sequence[str]
) -> Table | None:
    """Return the map for masks in black and white, whose edges may be blurred."""
    top, (dark, light) = max(counts, default=0), classes
    tops = {max(mask.counts, default=0) for mask in masks}
    lossy = any(mask.lossy for mask in masks)
    if 1 in tops and top > 1 and not lossy:
        if any(1 in mask.counts and max(mask.counts) > 1 for mask in masks) and len(counts) <= 3:
            return None
        raise UserError(
            f'{root}: some masks reach 1 and others {top:g}, which may be {light!r} too, or mean '
            f'ignored.\nSay which, as in {_flag(root, f"0={dark},1={light},{top:g}={light}")}.'
        )
    if len(counts) == 2 and 0 in counts and top >= _LEAST_WHITE and not lossy:
        say(f'  The masks hold 0 and {top:g}, which are read as {dark!r} and {light!r}.')
        return {0: dark, int(top): light}
    white = 1 if top <= 1 else IGNORE if top <= IGNORE else 0xFFFF
    grey = sum(count for value, count in counts.items() if 0.25 < value / white < 0.75)
    pale = sum(count for value, count in counts.items() if value / white >= 0.75)
    soft = lossy or len(counts) > 4 or (white == 1 and len(counts) > 2)
    if not (soft and pale and grey < 3 * pale and 4 * grey < sum(counts.values())):
        return None
    low, high = (0.5, 0.5) if white == 1 else (white // 2, white // 2 + 1)
    say(f"  The masks' edges are blurred, so the threshold is {high}: from there up is {light!r}.")
    return {f'0..{low}': dark, f'{high}..{white}': light}


def _of_colours(root: Path, masks: list[_Values], classes: Sequence[str]) -> Table:
    codes = {int(v) * (1 if mask.colour else 0x010101) for mask in masks for v in mask.counts}
    colours = [spell(code, colour=True) for code in sorted(codes)]
    if len(classes) != 2 or len(codes) != 2 or 0 not in codes:
        raise _unexplained(root, colours, classes)
    say(f'  The masks hold black and {colours[1]}, read as {classes[0]!r} and {classes[1]!r}.')
    return dict(zip(colours, classes, strict=True))


def shape_labels(samples: Sequence[Sample]) -> list[str]:
    """Return the labels that these samples' shapes have, each as it is first spelled."""
    labels: dict[str, str] = {}
    for sample in samples:
        try:
            drawing = drawings(sample['seg_map_path']).get(sample.get('item', ''))
        except BrokenFileError:
            continue
        for label, _ in drawing.shapes if drawing else ():
            labels.setdefault(label_key(label), label)
    return [labels[key] for key in sorted(labels) if key not in _OUTSIDE_NAMES and key != UNDRAWN]


def _of_shapes(root: Path, labels: list[str], classes: Sequence[str]) -> Table:
    names = {label_key(name): name for name in classes}
    drawn = {label: names.get(label_key(label)) for label in labels}
    ground = next((names[key] for key in _GROUND_NAMES if key in names), None)
    ground = ground or (classes[0] if classes[0] not in drawn.values() else None)
    if None in drawn.values() or ground is None:
        pairs = ','.join(f'{label}={name or "CLASS"}' for label, name in drawn.items())
        raise UserError(
            f'{root}: its shapes are labelled {abridge(labels, 12)}, and the classes are '
            f'{abridge(list(classes), 12)}.\nName the background and each label as a class, '
            f'or pass {_flag(root, f"{UNDRAWN}={ground or str()},{pairs}")}. A label with no class '
            'is ignored.'
        )
    say(f'  Pixels that no shape covers are read as {ground!r}.')
    return {UNDRAWN: ground, **drawn, '__ignore__': None}


def _unexplained(root: Path, values: list[str], classes: Sequence[str]) -> UserError:
    example = ','.join(f'{value}=CLASS' for value in values[:8]) + ',...' * (len(values) > 8)
    return UserError(
        f'{root}: its masks hold {abridge(values, 20)}, and the {len(classes)} classes have the '
        f'ids 0 to {len(classes) - 1}.\nSay what each undeclared value means, with '
        f'{_flag(root, example)}. A value with no class is ignored, and 1..9 is a range.'
    )


def _flag(root: Path, text: str) -> str:
    return shlex.join(['--label-map', shown(root), text])
