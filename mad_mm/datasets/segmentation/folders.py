"""The reader for a folder of images beside a folder of masks. Every street reader builds on it."""

import colorsys
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image

from mad_mm.datasets.base import DomainDataset, checked_classes
from mad_mm.datasets.listing import held_out, read_lines, walk
from mad_mm.datasets.segmentation import street_classes
from mad_mm.datasets.segmentation.labels import IGNORE, MAX_CLASSES, LabelMap, Table, needs_resizing
from mad_mm.datasets.survey import Depth, Finding, Sample
from mad_mm.datasets.transforms import with_our_loaders
from mad_mm.errors import UserError, abridge
from mad_mm.formats import image_size, read_image
from mad_mm.formats.base import ImageFormat
from mad_mm.formats.pictures import Picture, upright_size
from mad_mm.registry import DATASETS


@DATASETS.register_module()
class SegFolderDataset(DomainDataset):
    """Images and masks, paired by their names below ``image_dir`` and ``label_dir``.

    Args:
        classes: The model's classes, in order.
        label_map: From ids or colours in the masks to class names, or to None for pixels to
            ignore. Without it, a mask holds positions in ``classes``, and 255 is ignored.
        reduce_zero_label: Without a ``label_map``, ignore 0 and start the classes at 1.
        merge: From a class to the coarser one that this domain labels it as. It applies to
            predictions too.
        label_suffix: What a mask's name adds to its image's, such as ``'_mask'``.
        list_file: A text file, relative to ``data_root``, naming the samples to use.
        part: ``'train'`` or ``'val'`` divides the folder, holding out about ``val_share``.
    """

    LAYOUT = 'images/ and labels/, holding files of the same names'
    ABSENT: ClassVar[tuple[str, ...]] = ()
    """Classes that a model trained on this dataset is not scored on."""

    def __init__(
        self,
        *,
        classes: Sequence[str] = street_classes.CLASSES,
        palette: Sequence[Sequence[int]] | None = None,
        label_map: Table | None = None,
        reduce_zero_label: bool = False,
        merge: Mapping[str, str] | None = None,
        image_dir: str = 'images',
        label_dir: str = 'labels',
        image_suffix: str = '',
        label_suffix: str = '',
        list_file: str | None = None,
        part: str | None = None,
        val_share: float = 0.1,
        pipeline: Sequence[Any] = (),
        **kwargs: Any,
    ) -> None:
        self.classes = checked_classes(classes, MAX_CLASSES)
        if reduce_zero_label and label_map:
            raise UserError('Give label_map or reduce_zero_label, not both: the map says it all.')
        if part not in (None, 'train', 'val') or not 0 < val_share < 1:
            raise UserError("part must be 'train' or 'val', and val_share between 0 and 1.")
        self.merge = dict(merge or {})
        if unknown := sorted({*self.merge, *self.merge.values()} - set(self.classes)):
            raise UserError(f'merge names {abridge(unknown)}, which the classes do not include.')
        self.label_map, self.reduce_zero_label = label_map, reduce_zero_label
        self.image_dir, self.label_dir = image_dir, label_dir
        self.image_suffix, self.label_suffix = image_suffix, label_suffix
        self.list_file, self.part, self.val_share = list_file, part, val_share

        lazy = kwargs.pop('lazy_init', False)
        super().__init__(pipeline=with_our_loaders(pipeline), lazy_init=True, **kwargs)
        labelled = {name for m in self.label_maps.values() for name in m.describe().values()}
        self._metainfo.update(
            classes=self.classes,
            palette=[list(colour) for colour in palette or default_palette(self.classes)],
            absent=[c for c in self.classes if c not in labelled or c in self.ABSENT],
            merge=self.merge,
        )
        if not lazy:
            self.full_init()

    def folders(self) -> tuple[Path, Path]:
        """Return the folders of the images and of the masks."""
        return self.root / self.image_dir, self.root / self.label_dir

    def places(self) -> Sequence[Path]:
        return self.folders()

    @functools.cached_property
    def label_maps(self) -> dict[str, LabelMap]:
        """A map for each suffix that a mask's name may have, the preferred one first."""
        if self.label_map:
            return {self.label_suffix: LabelMap(self.label_map, self.classes)}
        first = int(self.reduce_zero_label)
        table: dict[Any, str | None] = {0: None, IGNORE: None}
        table.update(enumerate(self.classes, first))
        hint = (
            f'The {len(self.classes)} classes have ids {first} to {len(self.classes) - 1 + first}, '
            'and 255 is ignored. Add the class, or give label_map from values to class names.'
        )
        return {self.label_suffix: LabelMap(table, self.classes, hint=hint)}

    def list_samples(self) -> tuple[list[Sample], list[str]]:
        for folder in (folders := self.folders()):
            if not folder.is_dir():
                raise self.not_found(f'no folder {os.path.relpath(folder, self.root)}')
        images = _by_name(folders[0], [self.image_suffix], ImageFormat.suffixes())
        labels = _by_name(folders[1], list(self.label_maps), Picture.SUFFIXES)
        samples, strays = [], []
        for name in self.select(sorted(images.keys() | labels.keys())):
            if name in images and name in labels:
                path, suffix = labels[name]
                samples.append(
                    dict(name=name, img_path=images[name][0], seg_map_path=path, suffix=suffix)
                )
            elif name in images:
                strays.append(f'{images[name][0]}: has no mask in {folders[1]}. Add one.')
            elif name in labels:
                strays.append(f'{labels[name][0]}: has no image in {folders[0]}. Add one.')
            else:
                strays.append(f'{self.list_file}: lists {name}, which is not in {folders[0]}.')
        if self.part and samples:
            val = held_out([sample['name'] for sample in samples], self.val_share)
            samples = [s for s in samples if (s['name'] in val) == (self.part == 'val')]
        return samples, strays

    def select(self, names: list[str]) -> list[str]:
        """Return the names to use, out of those on disk."""
        if self.list_file is None:
            return names
        present, chosen = set(names), set()
        for line in read_lines(self.root / self.list_file):
            stem, extension = os.path.splitext(line)
            if line not in present and extension.lower() in ImageFormat.suffixes():
                line = stem
            chosen.add(line.removesuffix(self.image_suffix))
        return sorted(chosen)

    def get_data_info(self, idx: int) -> Sample:
        info = super().get_data_info(idx)
        return {**info, 'labels': self.label_maps[info['suffix']], 'reduce_zero_label': False}

    def image(self, sample: Sample) -> np.ndarray:
        """Return a sample's image, as the pipeline's first step gives it."""
        return read_image(sample['img_path'], self.max_megapixels)

    def image_size(self, sample: Sample, depth: Depth) -> tuple[int, ...]:
        """Return the height and width of a sample's image, from its header if that will do."""
        if depth == Depth.ALL:
            return self.image(sample).shape[:2]
        return image_size(sample['img_path'], self.max_megapixels)

    def inspect(self, sample: Sample, depth: Depth) -> Finding:
        mask, limit = sample['seg_map_path'], self.max_megapixels
        size = self.image_size(sample, depth)
        finding = Finding(size=f'{size[1]}×{size[0]}', pixels=size[0] * size[1])
        if depth == Depth.HEADERS:
            finding.resized = needs_resizing(mask, upright_size(mask, limit), size)
        else:
            label = self.label_maps[sample['suffix']].read(mask, limit)
            finding.resized = needs_resizing(mask, label.shape, size)
            histogram = Image.fromarray(label).histogram()
            finding.counts = [*histogram[: len(self.classes)], histogram[IGNORE]]
        return finding

    def whole_faults(self, counts: Sequence[int]) -> list[str]:
        folder, names = self.folders()[1], self.classes
        *per_class, ignored = counts
        if not any(per_class):
            return [f'{folder}: every pixel is ignored. Check the masks, classes and label_map.']
        if self.label_map or self.FOLDER:
            return []
        if self.reduce_zero_label:
            if not per_class[-1] or names[0].lower() in ('background', 'bg'):
                return [
                    f'{folder}: reduce_zero_label=True ignores 0 and reads 1 as {names[0]!r}, but '
                    f'the class list seems to name 0 already. Set it to False, drop {names[0]!r} '
                    'from the classes, or say what each value means in label_map.'
                ]
        elif len(names) == 2 and ignored and not per_class[1]:
            return [
                f'{folder}: the masks hold only 0 and 255, and 255 is ignored, so {names[1]!r} '
                f'never occurs. Set label_map={{0: {names[0]!r}, 255: {names[1]!r}}}.'
            ]
        return []

    def conventions(self) -> dict[str, Any]:
        maps = {suffix or '*': labels.describe() for suffix, labels in self.label_maps.items()}
        return {'label_maps': maps, 'merge': self.merge}

    def describe(self) -> dict[str, Any]:
        resized = sum(found.resized for found in self.survey(self.samples(), Depth.HEADERS))
        return {**super().describe(), 'resized_labels': resized}


def _by_name(
    folder: Path, suffixes: list[str], extensions: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """Give each name its file and suffix. Of several files for a name, the first suffix wins."""
    found: dict[str, dict[str, str]] = {suffix: {} for suffix in suffixes}
    longest_first = sorted(suffixes, key=len, reverse=True)
    for stem, path in walk(folder, extensions):
        suffix = next((s for s in longest_first if stem.endswith(s)), None)
        if suffix is not None:
            other = found[suffix].setdefault(stem.removesuffix(suffix), path)
            if other != path:
                raise UserError(
                    f'{path}: has the same name as {other}, so pairing is ambiguous.\n'
                    'Remove or rename one of them.'
                )
    return {name: (path, s) for s in reversed(suffixes) for name, path in found[s].items()}


def default_palette(classes: Sequence[str]) -> list[tuple[int, ...]]:
    """Give street classes their usual colours, and the others hues far apart."""
    hues = (colorsys.hsv_to_rgb(0.618 * index % 1, 0.75, 0.95) for index in range(len(classes)))
    return [
        street_classes.COLOUR.get(name) or tuple((255 * np.array(hue)).astype(int).tolist())
        for name, hue in zip(classes, hues, strict=True)
    ]
