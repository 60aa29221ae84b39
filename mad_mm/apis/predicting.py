"""``predict``: masks and overlays for unlabelled images."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import Compose, pseudo_collate
from mmengine.device import get_device
from PIL import Image, PngImagePlugin

from mad_mm.apis.configs import ConfigLike, blame_config, read_config
from mad_mm.apis.inputs import named_files
from mad_mm.apis.loading import class_meta, inference_pipeline, load_model
from mad_mm.apis.pictures import as_picture, overlay
from mad_mm.apis.quiet import quietly, shown
from mad_mm.datasets.images import MAX_MEGAPIXELS, read_image, upright_size
from mad_mm.datasets.listing import IMAGE_EXTENSIONS
from mad_mm.datasets.street_classes import LABEL_ID
from mad_mm.datasets.transforms import with_our_loaders
from mad_mm.errors import UserError, abridge
from mad_mm.files import atomic_path
from mad_mm.progress import say, track

_SIGNATURE = 'Software', 'mad-mm predict'


@quietly()
@torch.no_grad()
def predict(
    config: ConfigLike,
    checkpoint: str | Path,
    inputs: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    label_ids: bool = False,
    max_megapixels: float | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> dict[str, Path]:
    """Write ``masks/`` and ``overlays/`` for files and folders. Returns each image's mask file.

    A mask holds positions in the class list or, with ``label_ids``, Cityscapes' label ids.
    """
    config, limit = read_config(config, cfg_options), max_megapixels or MAX_MEGAPIXELS
    inputs = [inputs] if isinstance(inputs, str | Path) else inputs
    masks, overlays = (Path(os.path.abspath(out), name) for name in ('masks', 'overlays'))
    files = named_files(inputs, IMAGE_EXTENSIONS, outputs=[masks, overlays])
    for name, path in files.items():
        upright_size(path, limit)
        _protect(masks / f'{name}.png')
        _protect(overlays / f'{name}.png')
    model, meta = load_model(config, checkpoint)
    model, classes = model.to(get_device()), class_meta(config, meta)
    values = _values(classes['classes'], label_ids)
    with blame_config(config.filename):
        pipeline = Compose(with_our_loaders(inference_pipeline(config)))

    for name, path in track(files.items(), 'Predicting', len(files), always=True):
        batch = pseudo_collate([pipeline(dict(img_path=path, max_megapixels=limit))])
        mask = model.test_step(batch)[0].pred_sem_seg.data[0].long().cpu().numpy()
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
