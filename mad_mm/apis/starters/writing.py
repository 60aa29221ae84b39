"""What the starters share: spelling users' values as Python, and naming their domains."""

import os
from collections.abc import Sequence
from pathlib import Path
from statistics import median_low
from string import Template
from typing import Any

from mad_mm.datasets.domains import reader_of
from mad_mm.datasets.survey import Depth, Sample
from mad_mm.errors import UserError
from mad_mm.models.pretrained import fetch
from mad_mm.progress import say

_WEIGHTS = 'timm/resnet18.a1_in1k'
Place = str | Path
Options = dict[str, Any]


def fill(template: str, **values: Any) -> str:
    """Return the text of a template in this folder, with these values."""
    path = Path(__file__).with_name(f'{template}.txt')
    return Template(path.read_text(encoding='utf-8')).substitute(values)


def domain_values(
    classes: Sequence[str], train: Options, val: Options, targets: list[Options]
) -> dict[str, str]:
    """Return what every template says of the classes and the domains."""
    return dict(
        classes=literal(list(classes)),
        source=_call(train),
        val=_call(val),
        targets=''.join(f'    {_call(one, "    ")},\n' for one in targets),
    )


def split_source(source: Options, val: Options | None) -> tuple[Options, Options]:
    """Return the source's training and validation parts. Without ``val``, one is held out."""
    if val:
        return source, dict(val, domain=source['domain'])
    return dict(source, part='train'), dict(source, part='val')


def literal(value: Any) -> str:
    """Spell a value as Python. MMEngine would expand a text's ``{{ ... }}``, so that is escaped."""
    return repr(value).replace('{{', '\\x7b\\x7b')


def _call(options: Options, indent: str = '') -> str:
    lines = [f'{key}={literal(value)},' for key, value in options.items()]
    return f'\n{indent}    '.join(['dict(', *lines, 'classes=classes,']) + f'\n{indent})'


def absolute(place: Place) -> Path:
    return Path(os.path.abspath(os.path.expanduser(place)))


def domain_name(root: Path, places: Sequence[Path]) -> str:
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
