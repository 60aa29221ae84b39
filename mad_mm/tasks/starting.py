"""What tasks share when they look at a user's data for ``init``."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

from mad_mm.console import say
from mad_mm.datasets.classification import own_data
from mad_mm.datasets.configs import reader_of
from mad_mm.datasets.segmentation import known
from mad_mm.datasets.survey import Depth, Sample
from mad_mm.downloads import fetch
from mad_mm.errors import UserError
from mad_mm.files import absolute
from mad_mm.tasks.base import Options, Place, Request

Statistics = tuple[list[float], list[float]]
"""Each band's mean, and each band's deviation."""
_WEIGHTS = 'timm/resnet18.a1_in1k'


def split_source(source: Options, val: Options | None) -> tuple[Options, Options]:
    """Return the source's training and validation parts. Without ``val``, one is held out."""
    if val:
        return source, dict(val, domain=source['domain'])
    return dict(source, part='train'), dict(source, part='val')


def domain_options(reader: str, place: Place, request: Request) -> Options:
    """Return the config of the domain at ``place``, under a reader of this type."""
    root = absolute(place)
    reading = {k: v for k, v in request.options.items() if k in ('skip_faulty', 'max_megapixels')}
    return dict(type=reader, data_root=str(root), domain=_name(root, request.places), **reading)


def _name(root: Path, places: Sequence[Path]) -> str:
    """Name a domain after its file or folder, and as many parents as tell it from the others."""
    bare = {place: place.with_suffix('') if place.is_file() else place for place in places}
    if len(set(bare.values())) == len(places):
        root, places = bare[root], list(bare.values())
    depth = 1
    while sum(other.parts[-depth:] == root.parts[-depth:] for other in places) > 1:
        depth += 1
    return '_'.join(root.parts[-depth:])


def open_domain(options: Options, classes: Sequence[str]) -> Any:
    """Return a domain's reader, which has listed nothing yet."""
    arguments = {key: value for key, value in options.items() if key != 'type'}
    if reader := (own_data.READERS | known.READERS).get(options['type']):
        return reader(**arguments, classes=classes)
    return reader_of(options)(**arguments, classes=classes, lazy_init=True)


def listed(options: Options, classes: Sequence[str]) -> tuple[Any, list[Sample]]:
    """Return a domain's reader and samples. Raises if it has none."""
    dataset = open_domain(options, classes)
    samples, strays = dataset.list_samples()
    if not samples:
        dataset.refuse(strays)
        raise dataset.not_found('too few samples')
    return dataset, samples


def usual_size(dataset: Any, samples: list[Sample]) -> tuple[int, int]:
    """Return the images' median height and width."""
    findings = dataset.survey(samples[:: 1 + len(samples) // 50], Depth.HEADERS)
    sizes = [found.size.split('×') for found in findings if not found.fault]
    if not sizes:
        dataset.refuse([found.fault for found in findings])
    return median_low(int(h) for _, h in sizes), median_low(int(w) for w, _ in sizes)


def has_weights() -> bool:
    """Tell whether the default model's pretrained weights can be had."""
    try:
        return fetch(_WEIGHTS).is_file()
    except UserError:
        say(f'{_WEIGHTS} cannot be downloaded, so the config starts from random weights.')
        return False


def loader_text(bands: int | None) -> str:
    """Return the line that sets ``load``, for images of so many bands or else of 8-bit colour."""
    if bands is None:
        return "load = dict(type='LoadImageFromFile')\n"
    return f"load = dict(type='mad_mm.LoadBands', bands={bands})  # At full depth.\n"


def statistics_text(statistics: Statistics) -> str:
    """Return the lines that set ``mean`` and ``std``."""
    mean, std = statistics
    return (
        f"# Each band is normalised by the source's own statistics.\nmean = {mean}\nstd = {std}\n"
    )


def turn_text(request: Request) -> str:
    """Return the step that flips an image, or turns it any way up."""
    if request.options.get('any_way_up'):
        return "dict(type='mad_mm.RandomTurn')"
    return "dict(type='RandomFlip', prob=0.5)"


def suggest_turns(request: Request) -> None:
    """Name the flag for images that have no up, unless it was given."""
    if not request.options.get('any_way_up'):
        say('If these images have no up, as from a satellite or a microscope, add --any-way-up.')


def warn_of_other_units(root: Path, source: Statistics, target: Statistics) -> None:
    """Warn of a target whose values are on another scale than the source's."""
    (means, deviations), (own_means, own_deviations) = np.array(source), np.array(target)
    spread = np.median(own_deviations / deviations)
    if np.median(abs(own_means - means) / deviations) > 3 or not 1 / 8 < spread < 8:
        say(
            f'Warning: {root} has values of {own_means[0]:.4g} ± {own_deviations[0]:.4g} in its '
            f'first band, and the source {means[0]:.4g} ± {deviations[0]:.4g}. If their units or '
            "depths differ, convert it to the source's."
        )


def refuse_bands_for_frozen(bands: int | None) -> None:
    """Refuse a source whose bands a frozen backbone could only mix."""
    if bands not in (None, 1, 3):
        raise UserError(
            f'A frozen backbone sees three bands, and the source has {bands}.\n'
            'Leave out --model, for one that reads them all.'
        )
