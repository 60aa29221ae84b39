"""From a label file, however it was saved, to class ids. What is not declared is refused."""

import re
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from PIL import ImageFile

from mad_mm.errors import BrokenFileError, UserError, abridge
from mad_mm.formats.base import MAX_MEGAPIXELS
from mad_mm.formats.pictures import open_picture, upright

IGNORE = 255
MAX_CLASSES = _UNDECLARED = 254

Value = int | str | tuple[int, int, int]
"""An id, or a colour as '#rrggbb' or (r, g, b)."""
Table = Mapping[Value, str | None]
"""From a value in the files to a class name, or to None for pixels to ignore."""


class LabelMap:
    """Reads masks whose values ``table`` declares.

    ``red`` takes the ids from the first of three channels. ``hint`` is the remedy that an
    undeclared value is reported with.
    """

    def __init__(
        self, table: Table, classes: Sequence[str], *, red: bool = False, hint: str = ''
    ) -> None:
        self.classes, self.red = list(classes), red
        self.hint = hint or 'Correct the file, or declare the value in label_map.'
        unknown = sorted({str(name) for name in table.values() if name not in (None, *classes)})
        if unknown:
            raise UserError(
                f'label_map names {abridge(unknown)}, but the classes are {abridge(self.classes)}.'
                '\nMap each value to one of the classes, or to None to ignore it.'
            )
        parsed = {value: _parse(value) for value in table}
        kinds = {is_colour for is_colour, _ in parsed.values()}
        if len(kinds) != 1 or len(set(parsed.values())) < len(table):
            raise UserError('label_map must hold either ids or colours, and each of them once.')
        self.by_colour = kinds.pop()
        ids = {
            parsed[value][1]: IGNORE if name is None else self.classes.index(name)
            for value, name in table.items()
        }
        self._codes = np.array(sorted(ids))
        self._ids = np.array([ids[code] for code in sorted(ids)], np.uint8)
        self._byte_table = self._search(np.arange(256))

    def describe(self) -> dict[str, str | None]:
        """Return the table in a form fit for JSON."""
        return {
            self._spell(code): None if index == IGNORE else self.classes[index]
            for code, index in zip(self._codes.tolist(), self._ids.tolist(), strict=True)
        }

    def read(self, path: str, max_megapixels: float = MAX_MEGAPIXELS) -> np.ndarray:
        """Return H×W bytes: class ids, and 255 where pixels are ignored."""
        with open_picture(path, max_megapixels) as picture:
            codes = self._decode(path, picture)
        ids = self._look_up(codes)
        if (undeclared := ids == _UNDECLARED).any():
            values = [self._spell(code) for code in np.unique(codes[undeclared]).tolist()]
            kind = 'colour' if self.by_colour else 'value'
            raise UserError(f'{path}: holds the undeclared {kind} {abridge(values)}. {self.hint}')
        return ids

    def _look_up(self, codes: np.ndarray) -> np.ndarray:
        return cv2.LUT(codes, self._byte_table) if codes.dtype == np.uint8 else self._search(codes)

    def _search(self, codes: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self._codes, codes).clip(max=len(self._codes) - 1)
        return np.where(self._codes[places] == codes, self._ids[places], np.uint8(_UNDECLARED))

    def _spell(self, code: int) -> str:
        return f'#{code:06x}' if self.by_colour else str(code)

    def _decode(self, path: str, picture: ImageFile.ImageFile) -> np.ndarray:
        """Return each pixel's id, or its colour as one number."""
        if _is_lossy(path, picture):
            raise UserError(
                f'{path}: is a lossy {picture.format} file, and compression changes label values. '
                'Export the masks again as PNG, from the original labels.'
            )
        if picture.mode in ('RGB', 'RGBA') and ';16' in str(picture.tile):
            picture.load()  # Pillow finds damage, but keeps only the high byte of each value.
            flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
            values = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags))[..., ::-1]
            return _pack(values >> 8) if self.by_colour else self._one_channel(path, values)
        mask = upright(picture)
        if self.by_colour:
            if mask.mode.startswith(('I', 'F')):
                raise UserError(f'{path}: holds ids, but label_map holds colours. Declare ids.')
            return _pack(np.asarray(mask.convert('RGB')))
        if mask.mode == 'P':
            palette = np.array(mask.getpalette(), np.uint8).reshape(-1, 3)
            return self._from_palette(path, np.asarray(mask), palette)
        if mask.mode == '1':
            return (np.asarray(mask) != 0).astype(np.uint8)
        if len(mask.getbands()) == 1:
            return np.asarray(mask)
        return self._one_channel(path, np.asarray(mask.convert('RGB')))

    def _one_channel(self, path: str, values: np.ndarray) -> np.ndarray:
        if not self.red and (coloured := (values != values[..., :1]).any(2)).any():
            colour = tuple(values[coloured][0].tolist())
            raise UserError(
                f'{path}: holds the undeclared colour {colour}, where ids were expected. '
                'Give label_map from colours to class names.'
            )
        return np.ascontiguousarray(values[..., 0])

    def _from_palette(self, path: str, indices: np.ndarray, palette: np.ndarray) -> np.ndarray:
        """Return the indices, unless a PNG optimiser has moved the ids into a palette of greys."""
        greys = np.pad(palette[:, 0], (0, 256 - len(palette)))
        if (palette != palette[:, :1]).any() or (self._byte_table[greys] == _UNDECLARED).any():
            return indices
        shown = cv2.LUT(indices, greys)
        by_index, by_grey = self._look_up(indices), self._look_up(shown)
        black_and_white = len(self.classes) == 2 and set(greys.tolist()) == {0, 255}
        if (by_index == _UNDECLARED).any():
            return shown
        if not black_and_white and (by_index != by_grey).any():
            raise UserError(
                f'{path}: has a palette of greys, and its indices and its greys are both valid '
                'ids, but differ. Save it as a greyscale PNG of the ids.'
            )
        return indices


def needs_resizing(path: str, label: tuple[int, ...], image: tuple[int, ...]) -> bool:
    """Compare a label's height and width with its image's, and refuse what resizing would bend."""
    if label == image:
        return False
    down, across = label[0] / image[0], label[1] / image[1]
    sizes = f'{path}: is {label[1]}×{label[0]}, and its image is {image[1]}×{image[0]}'
    if label == image[::-1]:
        raise BrokenFileError(
            f'{sizes}: transposed. Rotate the mask to match the image as viewers show it, '
            'which is after any EXIF rotation.'
        )
    if abs(down / across - 1) > 0.05 or not 0.5 <= down <= 2:
        raise BrokenFileError(f'{sizes}: too unlike to resize. Check that they belong together.')
    return True


def _is_lossy(path: str, picture: ImageFile.ImageFile) -> bool:
    if picture.format == 'WEBP':
        with open(path, 'rb') as file:
            return b'VP8L' not in file.read(4096)
    return picture.format in ('JPEG', 'MPO') or 'jpeg' in str(picture.info.get('compression'))


def _pack(rgb: np.ndarray) -> np.ndarray:
    red, green, blue = (rgb[..., channel].astype(np.int32) for channel in range(3))
    return red << 16 | green << 8 | blue


def _parse(value: Value) -> tuple[bool, int]:
    """Return whether ``value`` is a colour, and its number."""
    if re.fullmatch(r'[0-9]+', str(value)):
        return False, int(str(value))
    if re.fullmatch(r'#[0-9a-fA-F]{6}', str(value)):
        return True, int(str(value)[1:], 16)
    if isinstance(value, tuple) and len(value) == 3 and all(c in range(256) for c in value):
        return True, int(_pack(np.array(value)))
    raise UserError(f"label_map has the key {value!r}. Use an id, '#rrggbb' or (r, g, b).")
