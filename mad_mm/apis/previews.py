"""Pictures of a few of a reader's samples, as the reader sees them."""

import math
import textwrap
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw

from mad_mm.apis.pictures import as_picture, overlay
from mad_mm.datasets.classification.points import read_cloud
from mad_mm.datasets.images import read_image
from mad_mm.datasets.survey import Sample


def preview(dataset: Any, samples: Sequence[Sample]) -> list[tuple[str, Image.Image]]:
    """Return up to six captioned pictures."""
    if dataset.TASK != 'segmentation':
        chosen = samples[:: math.ceil(len(samples) / 6)]
        return [(dataset.classes[one['label']], picture_of(dataset, one)) for one in chosen]
    pictures = []
    for sample in samples[:: math.ceil(len(samples) / 3)]:
        image, labels = picture_of(dataset, sample), dataset.label_maps[sample['suffix']]
        mask = labels.read(sample['seg_map_path'], dataset.max_megapixels)
        painted = overlay(image, mask, dataset.metainfo['palette'])
        pictures += [(sample['name'], image), ('label', painted)]
    return pictures


def picture_of(dataset: Any, sample: Sample) -> Image.Image:
    """Show a sample's input."""
    if 'img' in sample:
        return as_picture(sample['img'])
    if 'img_path' in sample:  # It has been checked, so only an excused file can be cut short.
        if dataset.TASK == 'segmentation':
            picture = as_picture(dataset.image(sample))
        else:
            picture = as_picture(
                read_image(sample['img_path'], dataset.max_megapixels, cut_short=True)
            )
        picture.thumbnail((480, 480))
        return picture
    picture = Image.new('RGB', (240, 150), 'whitesmoke')
    if 'points_path' in sample:  # Seen from the front and from the side, with z up.
        cloud = read_cloud(sample['points_path'], sample.get('row'), sample['up'])[:4000]
        spots = [(60 + 120 * a + 58 * p[a], 75 - 58 * p[2]) for p in cloud.tolist() for a in (0, 1)]
        ImageDraw.Draw(picture).point(spots, fill='navy')
    else:
        text = ascii(' '.join((sample.get('text') or sample['name']).split())[:400])[1:-1]
        ImageDraw.Draw(picture).text((4, 4), textwrap.fill(text, 44), fill='black')
    return picture
