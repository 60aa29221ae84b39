"""What a file format must say. A subclass of one of these is all that a new format needs."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, TypeVar

import numpy as np

from mad_mm.errors import UserError, abridge

MAX_MEGAPIXELS = 100.0
Kind = TypeVar('Kind', bound='Format')
Row = tuple[int, list[str]]
"""The line on which a table's row starts, and its wanted cells."""


class Format:
    """A way of storing one kind of thing, known by the ``SUFFIXES`` of its files."""

    SUFFIXES: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def suffixes(cls) -> list[str]:
        """Return the suffixes of every format of this kind."""
        return [suffix for known in cls.__subclasses__() for suffix in known.SUFFIXES]

    @classmethod
    def of(cls: type[Kind], path: str | Path) -> Kind:
        """Return the format of a file. One of an unknown suffix is tried as the kind's first."""
        known, name = cls.__subclasses__(), str(path).lower()
        return next((one for one in known[::-1] if name.endswith(one.SUFFIXES)), known[0])()


class ImageFormat(Format):
    """A file that holds one image."""

    def read(self, path: str, max_megapixels: float) -> np.ndarray:
        """Return H×W×3 bytes in BGR order, as MMSeg's pipelines expect."""
        raise NotImplementedError

    def size(self, path: str, max_megapixels: float) -> tuple[int, ...]:
        """Return the height and width. A format whose header has them need not decode the rest."""
        return self.read(path, max_megapixels).shape[:2]


class CloudFormat(Format):
    """A file that holds one point cloud."""

    def read(self, path: str) -> np.ndarray:
        """Return a row for each point, which starts with x, y and z."""
        raise NotImplementedError


class TableFormat(Format):
    """A file of rows with named columns."""

    def read(self, path: Path, columns: Sequence[str]) -> Iterator[Row]:
        """Yield ``columns`` of each row that is not empty."""
        raise NotImplementedError


def column_key(name: str) -> str:
    """Return what two spellings of one column's name have in common."""
    return name.strip().casefold()


def column_places(where: str, header: Sequence[str], columns: Sequence[str]) -> list[int]:
    """Return each wanted column's position in the header, or refuse the table."""
    keys = list(map(column_key, header))
    for column in columns:
        if keys.count(column_key(column)) != 1:
            cause = 'several columns' if column_key(column) in keys else 'no column'
            raise UserError(
                f'{where}: has {cause} named {column!r}, among {abridge(list(header), 8)[:200]}.\n'
                'Name the columns with --text-column and --label-column, or in the config.'
            )
    return [keys.index(column_key(column)) for column in columns]
