"""Stands in for the project's data: noisy pictures of a disc, with their masks."""

from pathlib import Path

import numpy as np
from PIL import Image

random = np.random.default_rng(0)
rows, columns = np.mgrid[:64, :96]
for split, count in (('train', 24), ('val', 6)):
    for index in range(count):
        y, x, radius = random.integers([16, 16, 12], [48, 80, 24])
        mask = np.hypot(rows - y, columns - x) < radius
        image = np.where(mask[..., None], (200, 90, 40), (60, 110, 90))
        image += random.integers(-30, 30, image.shape)
        for folder, pixels in (('images', image), ('labels', mask)):
            path = Path('data', split, folder, f'{index:03}.png')
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels.astype(np.uint8)).save(path)
