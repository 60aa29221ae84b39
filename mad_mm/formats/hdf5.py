"""HDF5 files, in which ScanNet keeps many clouds. They need the extra ``[points]``."""

from typing import Any

from mad_mm.errors import BrokenFileError, UserError


def open_h5(path: str) -> Any:
    """Open a file for reading."""
    try:
        import h5py
    except ImportError as error:
        raise UserError(f'{path}: reading it needs h5py.\nRun: pip install h5py') from error
    try:
        return h5py.File(path, 'r')
    except OSError as error:
        raise BrokenFileError(f'{path}: is cut short or damaged. Copy it again.') from error
