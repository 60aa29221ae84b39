"""Pipeline steps that stack augmented views behind the clean image, for a consistency loss."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from mad_mm.datasets.classification.corruptions import CORRUPTIONS, corrupt, imagenet_c
from mad_mm.registry import TRANSFORMS


@TRANSFORMS.register_module()
class AugMixViews:
    """The image and two AugMix views of it. Hendrycks et al., ICLR 2020."""

    OPERATIONS = (
        *('autocontrast', 'equalize', 'posterize', 'solarize', 'rotate'),
        *('shear_x', 'shear_y', 'translate_x', 'translate_y'),
    )

    def __init__(self, severity: int = 3, chains: int = 3) -> None:
        self.severity, self.chains = severity, chains

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        clean = results['img']
        return {**results, 'img': np.stack([clean, self._mix(clean), self._mix(clean)])}

    def _mix(self, clean: np.ndarray) -> np.ndarray:
        mixed = np.zeros(clean.shape)
        for weight in np.random.dirichlet([1] * self.chains):
            picture = Image.fromarray(clean)
            for name in np.random.choice(self.OPERATIONS, np.random.randint(1, 4)):
                picture = _operate(picture, name, np.random.uniform(0.1, self.severity) / 10)
            mixed += weight * np.asarray(picture)
        share = np.random.beta(1, 1)
        return ((1 - share) * clean + share * mixed).round().astype(np.uint8)


def _operate(picture: Image.Image, name: str, level: float) -> Image.Image:
    """Apply one operation, at ``level`` of its greatest strength."""
    sign, (width, height) = np.random.choice([-1, 1]), picture.size
    if name in ('autocontrast', 'equalize'):
        return getattr(ImageOps, name)(picture)
    if name == 'posterize':
        return ImageOps.posterize(picture, 4 - int(4 * level))
    if name == 'solarize':
        return ImageOps.solarize(picture, 256 - int(256 * level))
    if name == 'rotate':
        return picture.rotate(sign * int(30 * level), Image.Resampling.BILINEAR)
    matrix = {
        'shear_x': (1, sign * 0.3 * level, 0, 0, 1, 0),
        'shear_y': (1, 0, 0, sign * 0.3 * level, 1, 0),
        'translate_x': (1, 0, sign * int(width / 3 * level), 0, 1, 0),
        'translate_y': (1, 0, 0, 0, 1, sign * int(height / 3 * level)),
    }[name]
    return picture.transform(
        picture.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR
    )


@TRANSFORMS.register_module()
class ACVCViews:
    """The image and one corrupted view of it. Cugu et al., CVPR Workshops 2022."""

    def __init__(self) -> None:
        imagenet_c()

    def __call__(self, results: dict[str, Any]) -> dict[str, Any]:
        name, severity = str(np.random.choice(CORRUPTIONS)), np.random.randint(1, 6)
        view = corrupt(results['img'][..., ::-1], name, severity)[..., ::-1]
        return {**results, 'img': np.stack([results['img'], view])}
