"""Point clouds as text, with a line for each point."""

import os
import re

import numpy as np

from mad_mm.errors import UserError
from mad_mm.formats.base import MAX_POINTS, CloudFormat, decoding, too_many_points
from mad_mm.formats.text import read_text

_BYTES_A_POINT = 100
_AXES = ['x', 'y', 'z']


class TextCloud(CloudFormat):
    """Spaces, tabs, commas or semicolons part the columns.

    Lines above the first point are passed over. If one of them names x, y and z, those columns
    are read, and otherwise the first three.
    """

    SUFFIXES = ('.txt', '.xyz')

    def read(self, path: str) -> np.ndarray:
        with decoding(path):
            if os.path.getsize(path) > MAX_POINTS * _BYTES_A_POINT:
                raise too_many_points(path)
        text = read_text(path).replace('"', '').replace('\N{MINUS SIGN}', '-')
        if text.count('\n') > MAX_POINTS:
            raise too_many_points(path)
        lines = [line for line in text.splitlines() if line.strip(' \t,;')]
        start = next((n for n, line in enumerate(lines) if _is_point(line)), len(lines))
        if start == len(lines):
            return np.zeros((0, 3))
        sample = '\n'.join(lines[start : start + 100])
        mark = next((mark for mark in ';\t' if mark in sample), None)
        mark = mark or (None if re.search(r'\d +[-+.\d]', sample) else ',')
        rows = lines[start:] if mark == ',' else [line.replace(',', '.') for line in lines[start:]]
        try:
            columns = _columns(lines[:start], mark)
            return np.loadtxt(rows, delimiter=mark, usecols=columns, comments=['#', '//'], ndmin=2)
        except ValueError as error:
            raise UserError(
                f'{path}: is no table of points ({str(error).partition(";")[0].rstrip(".")}). '
                'Give each point a line that starts with x, y and z.'
            ) from error


def _is_point(line: str) -> bool:
    numbers = re.findall(r'(?<![\w.])[-+]?\.?\d[\d.]*(?:[eE][-+]?\d+)?(?!\w)', line)
    return len(numbers) >= 3 and bool(re.match(r'[\s,;]*[-+.\d]', line))


def _columns(above: list[str], mark: str | None) -> list[int]:
    for line in reversed(above):
        names = [name.strip(' #/').lower() for name in line.lstrip(' #/').split(mark)]
        if set(_AXES) <= set(names):
            return [names.index(axis) for axis in _AXES]
    return [0, 1, 2]
