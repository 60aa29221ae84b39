"""What ``predict`` writes for a segmentation model: masks and overlays."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mad_mm.apis.pictures import as_picture, overlay
from mad_mm.apis.quiet import shown
from mad_mm.datasets.street_classes import LABEL_ID
from mad_mm.errors import UserError, abridge
from mad_mm.outputs import is_our_picture, refuse_among_inputs, refuse_foreign, save_picture
from mad_mm.progress import say, track


def write_masks(
    infer: Callable[[list[dict[str, Any]]], list[Any]],
    load: Callable[[str], np.ndarray],
    classes: dict[str, Any],
    files: dict[str, str],
    out: str | Path,
    *,
    read: Sequence[Path],
    label_ids: bool,
    limit: float,
) -> dict[str, Path]:
    """Write ``masks/`` and ``overlays/``, and return each image's mask file."""
    masks, overlays = (Path(os.path.abspath(out), name) for name in ('masks', 'overlays'))
    paths = [folder / f'{name}.png' for name in files for folder in (masks, overlays)]
    refuse_among_inputs(paths, read, '--out')
    refuse_foreign(paths, is_our_picture)
    values = _values(classes['classes'], label_ids)
    for name, path in track(files.items(), 'Predicting', len(files), always=True):
        image = as_picture(load(path))
        [predicted] = infer([dict(img_path=path, max_megapixels=limit)])
        mask = predicted.pred_sem_seg.data[0].long().cpu().numpy()
        save_picture(Image.fromarray(values[mask]), masks / f'{name}.png')
        save_picture(overlay(image, mask, classes['palette']), overlays / f'{name}.png')
    say(f'Wrote {len(files):,} mask(s) to {shown(masks)}, and overlays to {shown(overlays)}.')
    return {path: masks / f'{name}.png' for name, path in files.items()}


def _values(classes: list[str], label_ids: bool) -> np.ndarray:
    """Return the value that stands for each class in a mask."""
    if not label_ids:
        return np.arange(len(classes), dtype=np.min_scalar_type(len(classes) - 1))
    if foreign := [name for name in classes if name not in LABEL_ID]:
        raise UserError(f'--label-ids is for the classes of Cityscapes, not {abridge(foreign)}.')
    return np.array([LABEL_ID[name] for name in classes], np.uint8)
