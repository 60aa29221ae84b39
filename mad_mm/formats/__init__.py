"""From bytes to arrays and rows, with one file for each format."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from mad_mm.errors import UserError
from mad_mm.formats import csv_tables, json_lines, npy, pictures
from mad_mm.formats.base import MAX_MEGAPIXELS, CloudFormat, ImageFormat, Row, TableFormat

__all__ = [
    'MAX_MEGAPIXELS',
    'CloudFormat',
    'ImageFormat',
    'TableFormat',
    'csv_tables',
    'image_size',
    'json_lines',
    'npy',
    'pictures',
    'read_image',
    'read_table',
]


def read_image(
    path: str, max_megapixels: float = MAX_MEGAPIXELS, *, cut_short: bool = False
) -> np.ndarray:
    """Return H×W×3 bytes in BGR order. With ``cut_short``, a JPEG may lack its end."""
    if cut_short:
        return pictures.read_picture(path, max_megapixels, cut_short=True)
    return ImageFormat.of(path).read(path, max_megapixels)


def image_size(path: str, max_megapixels: float = MAX_MEGAPIXELS) -> tuple[int, ...]:
    """Return an image's height and width, from its header where that is enough."""
    return ImageFormat.of(path).size(path, max_megapixels)


def read_table(path: Path, columns: Sequence[str]) -> Iterator[Row]:
    """Yield ``columns`` of each row that is not empty. Their names match whatever their case."""
    if path.suffix.lower() not in (known := TableFormat.suffixes()):
        raise UserError(f'{path}: is not one of {", ".join(known)}.\nSave it as CSV.')
    return TableFormat.of(path).read(path, columns)
