"""One of MMSeg's own datasets, seen as one of ours, so that its files can be checked."""

import functools
from pathlib import Path
from typing import Any

from mmseg.datasets import BaseSegDataset

from mad_mm.datasets.base import DomainDataset
from mad_mm.datasets.folders import SegFolderDataset
from mad_mm.datasets.images import open_picture
from mad_mm.datasets.labels import IGNORE, MAX_CLASSES, LabelMap
from mad_mm.datasets.listing import IMAGE_EXTENSIONS
from mad_mm.datasets.survey import Depth, Finding, Sample
from mad_mm.errors import UserError

_SWITCH = "type='mad_mm.SegFolderDataset'"


def inspectable(dataset: Any) -> DomainDataset | None:
    """Return what can check ``dataset``'s files, or None if it loads them in a way of its own."""
    if isinstance(dataset, DomainDataset):
        return dataset
    if not isinstance(dataset, BaseSegDataset) or dataset.backend_args or len(dataset) == 0:
        return None
    loaders = {type(step).__name__ for step in dataset.pipeline.transforms}
    classes, first = dataset.metainfo.get('classes') or (), dataset.get_data_info(0)
    paths = [first.get(key, '') for key in ('img_path', 'seg_map_path')]
    usual = all(path.lower().endswith(IMAGE_EXTENSIONS) for path in paths)
    named = 2 <= len(set(classes)) == len(classes) <= MAX_CLASSES and all(classes)
    plain = {'LoadImageFromFile', 'LoadAnnotations'} <= loaders
    return _StockView(dataset) if usual and named and plain else None


class _StockView(SegFolderDataset):
    def __init__(self, stock: BaseSegDataset) -> None:
        self.stock, meta = stock, stock.metainfo
        super().__init__(
            data_root=stock.data_root or '.',
            classes=meta['classes'],
            palette=meta.get('palette'),
            reduce_zero_label=stock.reduce_zero_label,
        )

    def folders(self) -> tuple[Path, Path]:
        images, labels = (
            self.stock.data_prefix.get(key, '') for key in ('img_path', 'seg_map_path')
        )
        return Path(images), Path(labels)

    @functools.cached_property
    def label_maps(self) -> dict[str, LabelMap]:
        ids = self.stock.label_map or {index: index for index in range(len(self.classes))}
        table: dict[Any, str | None] = dict.fromkeys([0, IGNORE, self.stock.ignore_index])
        for old, new in ids.items():
            table[old + self.reduce_zero_label] = None if new == IGNORE else self.classes[new]
        hint = f'Correct it or the class list, or read it with {_SWITCH} and a label_map.'
        return {'': LabelMap(table, self.classes, hint=hint)}

    def list_samples(self) -> tuple[list[Sample], list[str]]:
        infos = map(self.stock.get_data_info, range(len(self.stock)))
        paths = ({key: info[key] for key in ('img_path', 'seg_map_path')} for info in infos)
        return [dict(one, name=Path(one['img_path']).stem, suffix='') for one in paths], []

    def inspect(self, sample: Sample, depth: Depth) -> Finding:
        with open_picture(path := sample['seg_map_path'], self.max_megapixels) as mask:
            if len(mask.getbands()) > 1:
                raise UserError(
                    f"{path}: has several channels, which MMSeg's datasets misread. Use {_SWITCH}."
                )
        return super().inspect(sample, depth)

    def whole_faults(self, counts: Any) -> list[str]:
        if self.stock.METAINFO.get('classes'):  # Its class list is the published one.
            return []
        return [f'{fault} (label_map needs {_SWITCH}.)' for fault in super().whole_faults(counts)]

    def refuse(self, faults: list[str], *, skippable: bool = False) -> None:
        super().refuse(faults)  # A stock dataset cannot skip files.
