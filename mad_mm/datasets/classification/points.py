"""Loading and augmenting point clouds. After loading, z is up and a cloud fills the unit sphere."""

from typing import Any

import numpy as np

from mad_mm.errors import BrokenFileError, UserError
from mad_mm.formats.base import CloudFormat
from mad_mm.formats.hdf5 import open_h5
from mad_mm.registry import TRANSFORMS


def read_cloud(path: str, row: int | None = None, up: str = 'z') -> np.ndarray:
    """Return N×3 points from a cloud's file, or from a ``row`` of an HDF5 file."""
    where = path if row is None else f'{path}, cloud {row}'
    if row is not None:
        with open_h5(path) as file:
            points = file['data'][row]
    else:
        points = CloudFormat.of(path).read(path)
    if points.size == 0:
        raise BrokenFileError(f'{where}: has no points. Remove it.')
    if points.ndim != 2 or not 3 <= points.shape[1] <= 12 or points.dtype.kind not in 'fiu':
        raise UserError(
            f'{where}: holds {points.dtype} of shape {points.shape}. '
            'Save it as numbers, with a row for each point that starts with x, y and z.'
        )
    points = points[:, :3].astype(np.float64)
    if not np.isfinite(points).all():
        raise BrokenFileError(f'{where}: has NaN or infinite points. Remove them.')
    if up == 'y':
        points = points[:, [0, 2, 1]] * (1, -1, 1)
    points -= points.mean(0)
    return (points / (np.linalg.norm(points, axis=1).max() or 1)).astype(np.float32)


@TRANSFORMS.register_module()
class LoadPoints:
    """Reads a cloud, and turns it so that z is up. Points that the dataset made are left alone."""

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        if 'points' in results:
            return results
        points = read_cloud(results['points_path'], results.get('row'), results.get('up', 'z'))
        return {**results, 'points': points}


@TRANSFORMS.register_module()
class SamplePoints:
    """Keeps ``count`` points, repeating some if need be. Unless ``random``, always the same."""

    def __init__(self, count: int = 1024, *, random: bool = False) -> None:
        self.count, self.random = count, random

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        shuffle = np.random.permutation if self.random else np.random.default_rng(0).permutation
        chosen = np.resize(shuffle(len(results['points'])), self.count)
        return {**results, 'points': results['points'][chosen]}


@TRANSFORMS.register_module()
class JitterPoints:
    """Turns a cloud about its up axis by any angle, and adds noise of deviation ``std``."""

    def __init__(self, std: float = 0.01, *, rotate: bool = True) -> None:
        self.std, self.rotate = std, rotate

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        angle = np.random.uniform(0, 2 * np.pi) * self.rotate
        cos, sin = np.cos(angle), np.sin(angle)
        points = results['points'] @ np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        points += np.random.normal(0, self.std, points.shape)
        return {**results, 'points': points.astype(np.float32)}
