"""What ``predict`` writes for a segmentation model: masks and overlays."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, PngImagePlugin

from mad_mm.apis.inputs import named_files
from mad_mm.apis.pictures import as_picture, overlay
from mad_mm.apis.quiet import shown
from mad_mm.datasets.images import read_image, upright_size
from mad_mm.datasets.listing import IMAGE_EXTENSIONS
from mad_mm.datasets.street_classes import LABEL_ID
from mad_mm.errors import UserError, abridge
from mad_mm.files import atomic_path
from mad_mm.progress import say, track

_SIGNATURE = 'Software', 'mad-mm predict'


def write_masks(
    infer: Callable[[list[dict[str, Any]]], list[Any]],
    classes: dict[str, Any],
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    label_ids: bool,
    limit: float,
) -> dict[str, Path]:
    """Write ``masks/`` and ``overlays/``, and return each image's mask file."""
    masks, overlays = (Path(os.path.abspath(out), name) for name in ('masks', 'overlays'))
    files = named_files(inputs, IMAGE_EXTENSIONS, outputs=[masks, overlays])
    for name, path in files.items():
        upright_size(path, limit)
        _protect(masks / f'{name}.png')
        _protect(overlays / f'{name}.png')
    values = _values(classes['classes'], label_ids)
    for name, path in track(files.items(), 'Predicting', len(files), always=True):
        [predicted] = infer([dict(img_path=path, max_megapixels=limit)])
        mask = predicted.pred_sem_seg.data[0].long().cpu().numpy()
        image = as_picture(read_image(path, limit))
        _save(Image.fromarray(values[mask]), masks / f'{name}.png')
        _save(overlay(image, mask, classes['palette']), overlays / f'{name}.png')
    say(f'Wrote {len(files):,} mask(s) to {shown(masks)}, and overlays to {shown(overlays)}.')
    return {path: masks / f'{name}.png' for name, path in files.items()}


def _values(classes: list[str], label_ids: bool) -> np.ndarray:
    """Return the value that stands for each class in a mask."""
    if not label_ids:
        return np.arange(len(classes), dtype=np.min_scalar_type(len(classes) - 1))
    if foreign := [name for name in classes if name not in LABEL_ID]:
        raise UserError(f'--label-ids is for the classes of Cityscapes, not {abridge(foreign)}.')
    return np.array([LABEL_ID[name] for name in classes], np.uint8)


def _save(picture: Image.Image, path: Path) -> None:
    info = PngImagePlugin.PngInfo()
    info.add_text(*_SIGNATURE)
    with atomic_path(path) as scratch:
        picture.save(scratch, pnginfo=info, compress_level=1)


def _protect(path: Path) -> None:
    """Replace an earlier prediction, but never a user's own ``masks/``."""
    if path.is_file():
        with path.open('rb') as file:
            if '\0'.join(_SIGNATURE).encode() not in file.read(256):
                raise UserError(f'{path}: exists, and is no prediction.\nPass another --out.')
