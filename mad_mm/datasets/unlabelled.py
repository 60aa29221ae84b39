"""The files that ``predict`` is given, each under a name of its own."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from mad_mm.datasets.listing import normal, walk
from mad_mm.errors import UserError
from mad_mm.files import absolute


def named_files(inputs: Sequence[str | Path], extensions: Collection[str]) -> dict[str, str]:
    """Return paths by name. Folders are searched.

    A name is the path below the given folder, without its extension. Files that would share one
    keep their extensions, or else take their paths below their common folder.
    """
    names: dict[str, str] = {}
    for given in map(absolute, inputs):
        if not given.exists():
            raise UserError(f'{given}: no such file or folder.')
        found = walk(given, extensions) if given.is_dir() else [(normal(given.stem), str(given))]
        files = {p: name for name, p in found}
        if not files:
            raise UserError(f'{given}: holds no file that ends in {", ".join(extensions)}.')
        names.update(files)

    common = os.path.commonpath([os.path.dirname(path) for path in names])
    for path in _clashing(names):
        names[path] += Path(path).suffix
    for path in _clashing(names):
        names[path] = os.path.relpath(path, common)
    if clashing := _clashing(names):
        raise UserError(f'{clashing[0]} and {clashing[1]} would share a name.\nRename one of them.')
    return {name: path for path, name in names.items()}


def _clashing(names: dict[str, str]) -> list[str]:
    counts = Counter(name.casefold() for name in names.values())
    return [path for path, name in names.items() if counts[name.casefold()] > 1]
