"""NIfTI volumes, as slices along their third axis. They need the extra ``[volumes]``."""

import functools
import gzip
import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from mad_mm.errors import UserError
from mad_mm.files import atomic_path
from mad_mm.formats.base import Header, ImageFormat, decoding, stamp
from mad_mm.formats.pictures import not_colour
from mad_mm.outputs import SIGNATURE, is_our_picture, refuse_foreign


class Nifti(ImageFormat):
    """A slice's rows follow the second axis. A fourth axis holds bands."""

    SUFFIXES = ('.nii', '.nii.gz')

    def header(self, path: str, max_megapixels: float) -> Header:
        volume = _open(path)
        from nibabel import aff2axcodes

        width, height, pages = (*volume.shape, 1)[:3]
        scaled = (volume.dataobj.slope, volume.dataobj.inter) != (1, 0)
        if (dtype := volume.get_data_dtype()).kind not in 'uif':
            raise UserError(f'{path}: holds colours or complex values. Save them as a fourth axis.')
        # A mask that a script has saved often has the identity, and then says nothing of its axes.
        told = volume.header['sform_code'] or volume.header['qform_code']
        told = told and not np.array_equal(volume.affine, np.eye(4))
        header = Header(
            height,
            width,
            math.prod(volume.shape[3:]),
            pages,
            'float32' if scaled else dtype.name,
            axes=''.join(map(str, aff2axcodes(volume.affine))) if told else '',
        )
        return header.within(path, max_megapixels)

    def size(self, path: str, max_megapixels: float) -> tuple[int, ...]:
        header = self.header(path, max_megapixels)
        return header.height, header.width

    def read(self, path: str, max_megapixels: float) -> np.ndarray:
        raise not_colour(path, 'a volume')

    def values(self, path: str, max_megapixels: float, page: int = 0) -> np.ndarray:
        header = self.header(path, max_megapixels)
        stored, slope, intercept = _voxels(path, stamp(path))
        values = np.atleast_3d(stored)[:, :, page].reshape(header.width, header.height, -1)
        values = values if (slope, intercept) == (1, 0) else values * slope + intercept
        return np.array(values.swapaxes(0, 1), header.dtype, order='C')

    def mask_suffix(self, header: Header) -> str:
        return '.nii.gz'

    def save_masks(self, masks: Iterable[np.ndarray], image: str, path: Path) -> None:
        source, voxels = _open(image), np.stack(list(masks)).T
        volume = type(source)(voxels.reshape(source.shape[:3]), source.affine)
        volume.header.set_xyzt_units(source.header.get_xyzt_units()[0])
        volume.header['descrip'] = SIGNATURE
        refuse_foreign([path], is_our_picture)
        with atomic_path(path) as scratch:
            scratch.write_bytes(gzip.compress(volume.to_bytes(), 1))


def _open(path: str) -> Any:
    try:
        import nibabel
    except ImportError as error:
        raise UserError(f'{path}: reading it needs nibabel.\nRun: pip install nibabel') from error
    with decoding(path):
        return nibabel.load(path)


@functools.lru_cache(maxsize=8)
def _voxels(path: str, _: object) -> tuple[np.ndarray, float, float]:
    """Map a plain file into memory. A compressed one is decoded whole, so a few are kept."""
    stored = _open(path).dataobj
    with decoding(path):
        return stored.get_unscaled(), float(stored.slope), float(stored.inter)
