"""Pictures for people: coloured masks, overlays and sheets."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from mad_mm.datasets.images import viewable

Palette = Sequence[Sequence[int]]


def as_picture(bgr: np.ndarray) -> Image.Image:
    return Image.fromarray(viewable(bgr))


def colour_mask(mask: np.ndarray, palette: Palette) -> Image.Image:
    """Paint each class in its colour, and ignored pixels black."""
    colours = np.zeros((max(256, len(palette)), 3), np.uint8)
    colours[: len(palette)] = palette
    return Image.fromarray(colours[mask])


def overlay(image: Image.Image, mask: np.ndarray, palette: Palette) -> Image.Image:
    return Image.blend(image, colour_mask(mask, palette).resize(image.size, 0), 0.5)


def sheet(rows: Sequence[Sequence[tuple[str, Image.Image]]], cell: tuple[int, int]) -> Image.Image:
    """Lay out rows of captioned pictures, each fitted into ``cell``."""
    width, height = cell[0] + 6, cell[1] + 22
    page = Image.new('RGB', (6 + width * max(map(len, rows)), 4 + height * len(rows)), 'white')
    for y, row in enumerate(rows):
        for x, (caption, picture) in enumerate(row):
            method = Image.Resampling.NEAREST if picture.width < cell[0] else Image.Resampling.BOX
            tile = Image.new('RGB', (cell[0], height - 4), 'white')
            tile.paste(ImageOps.contain(picture, cell, method), (0, 16))
            ImageDraw.Draw(tile).text((0, 2), ascii(caption)[1:-1], fill='black')
            page.paste(tile, (6 + x * width, 4 + y * height))
    return page
