"""Finding files by name, past the litter that operating systems leave."""

import os
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from mad_mm.errors import UserError
from mad_mm.formats.text import read_text


def is_litter(name: str) -> bool:
    """Tell whether a file or folder is hidden, or an archiver's leftover."""
    return name.startswith('.') or name in ('__MACOSX', '@eaDir')


def normal(name: str) -> str:
    """Spell accents one way. macOS writes them as separate characters."""
    return unicodedata.normalize('NFC', name)


def split_extension(name: str) -> tuple[str, str]:
    """Part a file's name from its extension, which for a compressed file has two dots."""
    stem, extension = os.path.splitext(name)
    inner = os.path.splitext(stem) if extension.lower() == '.gz' else (stem, '')
    return inner[0], inner[1] + extension


def walk(folder: str | Path, extensions: Collection[str]) -> Iterator[tuple[str, str]]:
    """Yield each file's name, relative to ``folder`` and without extension, and its path."""

    def visit(path: str, prefix: str, parents: tuple[str, ...]) -> Iterator[tuple[str, str]]:
        if (real := os.path.realpath(path)) in parents:  # A link back up the tree.
            return
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError as error:
            raise UserError(f'{path}: cannot be listed ({error.strerror}).') from error
        for entry in entries:
            if is_litter(entry.name):
                continue
            stem, extension = split_extension(entry.name)
            if entry.is_dir():
                yield from visit(entry.path, f'{prefix}{entry.name}/', (*parents, real))
            elif extension.lower() in extensions:
                yield normal(prefix + stem), entry.path

    return visit(str(folder), '', ())


def read_lines(path: str | Path) -> list[str]:
    """Read a list of file names: its lines that are not blank, with forward slashes."""
    lines = (line.strip() for line in read_text(path).splitlines())
    return [normal(line).replace('\\', '/').removeprefix('./') for line in lines if line]


def held_out(names: Sequence[str], share: float) -> set[str]:
    """Choose about ``share`` of the names for validation, the same ones on every call.

    Neighbouring frames are near-copies. So whole subfolders are taken where there are several,
    and otherwise the last names in order.
    """
    wanted = max(1, round(share * len(names)))
    sizes = Counter(os.path.dirname(name) for name in names)
    if len(sizes) < 2:
        return set(sorted(names)[-wanted:])
    folders: set[str] = set()
    taken = 0
    for folder in sorted(sizes, key=lambda name: zlib.crc32(os.fsencode(name))):
        if taken < wanted and taken + sizes[folder] <= min(2 * wanted, len(names) // 2):
            folders.add(folder)
            taken += sizes[folder]
    folders = folders or {min(sorted(sizes), key=sizes.__getitem__)}
    return {name for name in names if os.path.dirname(name) in folders}
