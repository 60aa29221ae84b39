"""What tasks share when they look at a user's data for ``init``."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median_low
from typing import Any

from mad_mm.console import say
from mad_mm.datasets.domains import reader_of
from mad_mm.datasets.survey import Depth, Sample
from mad_mm.errors import UserError
from mad_mm.files import absolute
from mad_mm.models.pretrained import fetch
from mad_mm.tasks.base import Options, Place, Request

_WEIGHTS = 'timm/resnet18.a1_in1k'


def split_source(source: Options, val: Options | None) -> tuple[Options, Options]:
    """Return the source's training and validation parts. Without ``val``, one is held out."""
    if val:
        return source, dict(val, domain=source['domain'])
    return dict(source, part='train'), dict(source, part='val')


def domain_options(reader: str, place: Place, request: Request) -> Options:
    """Return the config of the domain at ``place``, under a reader of this type."""
    root = absolute(place)
    return dict(type=reader, data_root=str(root), domain=_name(root, request.places))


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
    reader: Any = reader_of(options)
    arguments = {key: value for key, value in options.items() if key != 'type'}
    return reader(**arguments, classes=classes, lazy_init=True)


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
