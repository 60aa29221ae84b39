"""Point clouds as NumPy arrays."""

import numpy as np

from mad_mm.errors import BrokenFileError
from mad_mm.formats.base import MAX_POINTS, CloudFormat, too_many_points


class NpyCloud(CloudFormat):
    SUFFIXES = ('.npy',)

    def read(self, path: str) -> np.ndarray:
        try:
            points = np.load(path, mmap_mode='r', allow_pickle=False)
        except (OSError, ValueError, EOFError) as error:
            pickled = 'pickle' in str(error) or 'Python objects' in str(error)
            cause = 'is pickled, which could run code' if pickled else 'is empty or damaged'
            raise BrokenFileError(f'{path}: {cause}. Save it as a plain N×3 array.') from error
        if np.ndim(points) and len(points) > MAX_POINTS:
            raise too_many_points(path)
        return np.array(points)
