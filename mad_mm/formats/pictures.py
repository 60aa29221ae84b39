"""PNG, JPEG and the other everyday pictures, each turned upright by its EXIF tag."""

import io
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from mad_mm.errors import BrokenFileError, UserError
from mad_mm.formats.base import MAX_MEGAPIXELS, ImageFormat

_ENDINGS = {'PNG': b'IEND\xaeB`\x82', 'JPEG': b'\xff\xd9'}
_PILLOW_LIMIT = threading.Lock()


class Picture(ImageFormat):
    """What Pillow reads. Masks come in these formats too."""

    SUFFIXES = ('.png', '.jpg', '.jpeg', '.bmp', '.tif', '.tiff', '.webp', '.ppm', '.pgm')

    def read(self, path: str, max_megapixels: float) -> np.ndarray:
        return read_picture(path, max_megapixels)

    def size(self, path: str, max_megapixels: float) -> tuple[int, ...]:
        return upright_size(path, max_megapixels)


@contextmanager
def open_picture(
    path: str, max_megapixels: float, *, cut_short: bool = False
) -> Iterator[ImageFile.ImageFile]:
    """Open a picture's header. A failure to decode it, here or in the block, names the file.

    With ``cut_short``, a JPEG that lacks its end is given one, and decodes as far as it goes.
    """
    try:
        source = io.BytesIO(Path(path).read_bytes() + _ENDINGS['JPEG']) if cut_short else path
        with _PILLOW_LIMIT:  # Ours replaces Pillow's limit, which is global.
            limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
            try:
                picture = Image.open(source)
            finally:
                Image.MAX_IMAGE_PIXELS = limit
        with picture:
            if picture.width * picture.height > max_megapixels * 1e6:
                raise UserError(
                    f'{path}: {picture.width}×{picture.height} is past the limit of '
                    f'{max_megapixels:g} megapixels. Shrink it, or pass --max-megapixels.'
                )
            yield picture
    except UserError:
        raise
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            cause = f'cannot be read ({error.strerror})'
        elif os.path.getsize(path) == 0:
            cause = 'is empty'
        else:
            cause = 'is cut short or damaged'
        raise BrokenFileError(f'{path}: {cause}. Copy it again.') from error


def upright_size(path: str, max_megapixels: float) -> tuple[int, int]:
    """Return the height and width. The picture is decoded only if it looks cut short."""
    with open_picture(path, max_megapixels) as picture:
        # The base method, because the PNG one decodes the picture to look for a late tag.
        orientation = Image.Image.getexif(picture).get(ExifTags.Base.Orientation)
        with open(path, 'rb') as file:
            file.seek(max(0, os.path.getsize(path) - 8))
            ending = _ENDINGS.get(picture.format or '')
            whole = ending is not None and file.read().endswith(ending)
        if not whole:
            return upright(picture).size[::-1]
        return picture.size if orientation in (5, 6, 7, 8) else picture.size[::-1]


def upright(picture: Image.Image) -> Image.Image:
    """Decode ``picture`` and apply its EXIF orientation."""
    picture.load()
    ImageOps.exif_transpose(picture, in_place=True)
    return picture


def read_picture(
    path: str, max_megapixels: float = MAX_MEGAPIXELS, *, cut_short: bool = False
) -> np.ndarray:
    """Return H×W×3 bytes in BGR order, as MMSeg's pipelines expect. Alpha is dropped."""
    with open_picture(path, max_megapixels, cut_short=cut_short) as file:
        if (plain := _plain_png(path, file)) is not None:
            return plain
        picture = upright(file)
        if picture.mode.startswith(('I', 'F')):
            values = np.asarray(picture)
            if picture.mode == 'F' or values.min() < 0 or values.max() > 0xFFFF:
                raise UserError(
                    f'{path}: holds 32-bit values of unknown range. Save it with 8 or 16 bits.'
                )
            return cv2.cvtColor((values >> 8).astype(np.uint8), cv2.COLOR_GRAY2BGR)
        rgb = picture if picture.mode == 'RGB' else picture.convert('RGB')
        return cv2.cvtColor(np.asarray(rgb), cv2.COLOR_RGB2BGR)


def _plain_png(path: str, picture: ImageFile.ImageFile) -> np.ndarray | None:
    """Decode a whole RGB PNG that has no EXIF tags. OpenCV does that a quarter faster."""
    if (picture.format, picture.mode) != ('PNG', 'RGB') or Image.Image.getexif(picture):
        return None
    content = Path(path).read_bytes()
    if b'eXIf' in content or not content.endswith(_ENDINGS['PNG']):
        return None
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR)
