"""ACVC's 22 corruptions. Each draws from NumPy's global generator, so a seed repeats it."""

from collections.abc import Callable

import numpy as np

from mad_mm.errors import UserError

IMAGENET_C = (
    *('fog', 'snow', 'frost', 'spatter'),
    *('zoom_blur', 'defocus_blur', 'glass_blur', 'gaussian_blur', 'motion_blur'),
    *('speckle_noise', 'shot_noise', 'impulse_noise', 'gaussian_noise'),
    *('jpeg_compression', 'pixelate', 'elastic_transform', 'brightness', 'saturate', 'contrast'),
)


def radii(height: int, width: int) -> np.ndarray:
    """Return each frequency's distance from the centre, in the order that the FFT gives."""
    return np.hypot(np.fft.fftfreq(height, 1 / height)[:, None], np.fft.fftfreq(width, 1 / width))


def _inverse(spectrum: np.ndarray) -> np.ndarray:
    return np.fft.ifft2(spectrum, axes=(0, 1)).real


def _high_pass(spectrum: np.ndarray, severity: int) -> np.ndarray:
    kept = radii(*spectrum.shape[:2]) >= 0.01 * severity * len(spectrum)
    return np.abs(_inverse(spectrum * kept[..., None])).clip(0, 1)


def _constant_amplitude(spectrum: np.ndarray, severity: int) -> np.ndarray:
    return _inverse((1 - 0.05 * severity) * np.exp(1j * np.angle(spectrum)))


def _phase_scaling(spectrum: np.ndarray, severity: int) -> np.ndarray:
    return _inverse(np.abs(spectrum) * np.exp(1j * np.angle(spectrum) * (1 - 0.1 * severity)))


_FOURIER = {f.__name__[1:]: f for f in (_high_pass, _constant_amplitude, _phase_scaling)}
CORRUPTIONS = (*IMAGENET_C, *_FOURIER)


def corrupt(rgb: np.ndarray, name: str, severity: int) -> np.ndarray:
    """Corrupt H×W×3 bytes, at a severity from 1 to 5."""
    if name in _FOURIER:
        values = 255 * _FOURIER[name](np.fft.fft2(rgb / 255, axes=(0, 1)), severity)
        # Values wrap, as in the original. Clipping would turn constant amplitude black.
        return values.astype(np.int64).astype(np.uint8)
    # These two have generators of their own.
    own = {'seed': np.random.randint(2**31)} if name in ('impulse_noise', 'glass_blur') else {}
    return imagenet_c()(rgb, severity, name, **own)


def imagenet_c() -> Callable[..., np.ndarray]:
    try:
        import imagecorruptions
    except ImportError as error:
        raise UserError(
            'ACVC needs the extra [acvc].\nRun: pip install imagecorruptions-imaug'
        ) from error
    return imagecorruptions.corrupt
