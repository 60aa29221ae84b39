"""TIFF at any depth, with any number of bands and pages, and with its place on a map."""

import dataclasses
import functools
import logging
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image

from mad_mm.errors import UserError
from mad_mm.files import atomic_path
from mad_mm.formats.base import (
    MAX_PAGES,
    Header,
    ImageFormat,
    decoding,
    stamp,
    too_many_pages,
    turned,
)
from mad_mm.formats.pictures import Picture, not_colour, read_picture, warn_of_loss
from mad_mm.outputs import SIGNATURE, is_our_picture, refuse_foreign, save_picture

# GeoTIFF's pixel scale, tie points, transformation and three tables of keys, and GDAL's RPCs.
_PLACE_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_PAINTED = ('PALETTE', 'SEPARATED', 'YCBCR', 'MINISWHITE')
_NO_DATA_TAG = 42113
_MOST_BANDS_IN_A_ROW = 32

logging.getLogger('tifffile').setLevel(logging.CRITICAL)  # It logs the faults that we report.


@dataclasses.dataclass(frozen=True)
class _Layout:
    """Where a file's values lie.

    Args:
        planes: For each of our pages, the file's own pages that hold its bands.
        offset: Where the values start, if all the planes lie one after another, uncompressed.
        sideways: The file's pages are the image's rows, as tifffile saves an H×W×C array.
        painted: Its values are not colours themselves, as under a palette, so Pillow reads it.
    """

    header: Header
    planes: np.ndarray
    offset: int | None
    sideways: bool
    painted: bool
    no_data: float | None


class Tiff(ImageFormat):
    """Bands may be interleaved, in planes, or channels of an ImageJ or OME stack."""

    SUFFIXES = ('.tif', '.tiff')

    def header(self, path: str, max_megapixels: float) -> Header:
        return _layout(path, stamp(path)).header.within(path, max_megapixels)

    def size(self, path: str, max_megapixels: float) -> tuple[int, ...]:
        header = self.header(path, max_megapixels)
        return header.height, header.width

    def read(self, path: str, max_megapixels: float) -> np.ndarray:
        header = self.header(path, max_megapixels)
        if header.bands > 4 or (header.bands > 1 and header.dtype not in ('uint8', 'uint16')):
            raise not_colour(path, f'{header.bands} bands of {header.dtype}')
        if header.bands in (2, 4):
            warn_of_loss(path, f'{header.bands} bands', f'the first {header.bands - 1}')
        if header.pages > 1:
            warn_of_loss(path, 'several pages', 'the first')
        if _layout(path, stamp(path)).planes.shape[1] > 1:
            if not header.is_everyday:
                raise not_colour(path, f'{header.bands} channels of {header.dtype}')
            return np.ascontiguousarray(self.values(path, max_megapixels)[..., ::-1])
        return read_picture(path, max_megapixels)

    def values(self, path: str, max_megapixels: float, page: int = 0) -> np.ndarray:
        header, layout = self.header(path, max_megapixels), _layout(path, stamp(path))
        if layout.painted and header.pages == 1:
            return Picture().values(path, max_megapixels)
        with decoding(path), tifffile.TiffFile(path) as file:
            if layout.sideways:
                return file.asarray()
            planes = [_plane(file, layout, index) for index in layout.planes[page].tolist()]
        values = planes[0] if len(planes) == 1 else np.concatenate(planes, 2)
        return turned(values.astype(header.dtype, copy=False), header.orientation)

    def no_data(self, path: str) -> float | None:
        return _layout(path, stamp(path)).no_data

    def mask_suffix(self, header: Header) -> str:
        return '.tif' if header.placed or header.pages > 1 else '.png'

    def save_masks(self, masks: Iterable[np.ndarray], image: str, path: Path) -> None:
        if path.suffix == '.png':
            [mask] = masks
            return save_picture(Image.fromarray(mask), path)
        with tifffile.TiffFile(image) as file:
            found = filter(None, map(file.pages.first.tags.get, _PLACE_TAGS))
            tags = [(tag.code, tag.dtype, tag.count, tag.value, True) for tag in found]
        options: Any = dict(photometric='minisblack', compression='zlib', metadata=None)
        refuse_foreign([path], is_our_picture)
        with atomic_path(path) as scratch, tifffile.TiffWriter(scratch) as writer:
            for mask in masks:
                writer.write(mask, software=SIGNATURE, extratags=tags, **options)


def _plane(file: tifffile.TiffFile, layout: _Layout, index: int) -> np.ndarray:
    """Return one of the file's own pages as H×W×C."""
    first = file.pages.first
    if layout.offset is None:
        values = file.pages[index].asarray()
    else:  # A large ImageJ stack lists only its first page.
        file.filehandle.seek(layout.offset + index * first.nbytes)
        values = file.filehandle.read_array(file.byteorder + np.dtype(first.dtype).char, first.size)
    separate, _, height, width, together = first.shaped
    values = values.reshape(separate, height, width, together)
    return values[0] if separate == 1 else np.moveaxis(values[..., 0], 0, 2)


@functools.lru_cache(maxsize=4096)
def _layout(path: str, _: object) -> _Layout:
    with decoding(path), tifffile.TiffFile(path) as file:
        if len(file.pages) > MAX_PAGES * _MOST_BANDS_IN_A_ROW:
            raise too_many_pages(path)
        first = file.pages.first
        main = [one for one in file.series if not (one.keyframe.is_reduced or one.keyframe.is_mask)]
        if len({(one.keyframe.shape, one.dtype) for one in main}) > 1 or first.imagedepth > 1:
            raise UserError(f'{path}: holds images of several sizes or kinds. Save each alone.')
        dtype = np.dtype(np.uint8 if first.dtype == bool else first.dtype)
        if dtype.kind not in 'uif':
            raise UserError(f'{path}: holds {dtype} values. Save each part as a band of its own.')
        offset = main[0].dataoffset if len(main) == 1 and first.dtype != bool else None
        planes = np.concatenate([_planes(one, listed=offset is None) for one in main])
        painted = (colours := tifffile.PHOTOMETRIC(first.photometric).name) in _PAINTED
        painted = painted and dtype == np.uint8
        bands = first.samplesperpixel * planes.shape[1]
        bands = 3 if painted and colours != 'MINISWHITE' else bands
        height, width = first.imagelength, first.imagewidth
        orientation = int(first.tags.valueof('Orientation', 1))
        sideways = main[0].axes == 'QYX' and width <= _MOST_BANDS_IN_A_ROW < min(main[0].shape[:2])
        if sideways:
            (height, width, bands), planes = main[0].shape, planes.T
        elif orientation in (5, 6, 7, 8):
            height, width = width, height
        if painted and len(planes) > 1:  # Only a mask is saved so, and its values are the ids.
            bands = first.samplesperpixel
        placed = any(code in first.tags for code in _PLACE_TAGS)
        header = Header(height, width, bands, len(planes), dtype.name, orientation, placed)
        no_data = first.tags.valueof(_NO_DATA_TAG)
        return _Layout(header, planes, offset, sideways, painted, no_data and float(no_data))


def _planes(series: Any, *, listed: bool) -> np.ndarray:
    """Return the numbers of a series' pages, with a row for each slice and a column a channel."""
    count = series.size // series.keyframe.size
    numbers = np.array([page.index for page in series.pages]) if listed else np.arange(count)
    outer = next(n for n in range(series.ndim + 1) if math.prod(series.shape[:n]) == count)
    if 'C' not in series.axes[:outer]:
        return numbers.reshape(count, 1)
    numbers = np.moveaxis(numbers.reshape(series.shape[:outer]), series.axes.index('C'), -1)
    return numbers.reshape(-1, numbers.shape[-1])
