"""Writing files so that a crash loses nothing, and the place for caches."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from mad_mm.errors import UserError


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` once it is whole and on disk."""
    path = Path(path)
    scratch = path.with_name(f'.partial-{os.getpid()}-{path.name}')
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open('rb+') as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise UserError(
            f'{path}: cannot be written ({error.strerror or error}). Earlier files are intact.\n'
            'Free some space, or choose a folder that can be written to.'
        ) from error
    finally:
        if scratch.exists():
            scratch.unlink()


def remove_partial_files(folder: str | Path) -> None:
    """Remove what a killed process was writing."""
    for path in Path(folder).glob('.partial-*'):
        path.unlink()


def write_text(path: str | Path, text: str) -> None:
    """Write a UTF-8 file atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding='utf-8')


def write_csv(path: str | Path, rows: Iterable[Iterable[object]]) -> None:
    """Write a table atomically. A text that a spreadsheet would run gets a leading apostrophe."""

    def cell(value: object) -> object:
        runs = isinstance(value, str) and re.match(r'(?![-+][\d.]+\Z)\s*[-+=@]', value)
        return f"'{value}" if runs else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in rows)
    with atomic_path(path) as scratch:
        scratch.write_bytes(text.getvalue().encode(errors='backslashreplace'))


def cache_dir() -> Path:
    """Return ``MAD_MM_CACHE``, or else the user's cache folder."""
    return Path(os.environ.get('MAD_MM_CACHE') or platformdirs.user_cache_dir('mad-mm'))
