"""Point clouds: a user's own class folders, and PointDA-10."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mad_mm.datasets.classification.base import ClassDataset, class_folders, first_folder
from mad_mm.datasets.classification.points import read_cloud
from mad_mm.datasets.survey import Depth, Finding, Sample
from mad_mm.errors import UserError
from mad_mm.formats.base import CloudFormat
from mad_mm.formats.hdf5 import open_h5
from mad_mm.registry import DATASETS


@DATASETS.register_module()
class CloudFolderDataset(ClassDataset):
    """``<class>/<cloud>.npy``. ``up`` is the axis that points up in the files, 'z' or 'y'."""

    TASK = 'points'
    LAYOUT = 'a folder of .npy clouds for each class'

    def __init__(self, *, up: str = 'z', **kwargs: Any) -> None:
        if up not in ('z', 'y'):
            raise UserError(f"up must be 'z' or 'y', not {up!r}.")
        self.up = up
        super().__init__(**kwargs)

    def find(self) -> Iterator[Sample]:
        samples = class_folders(self.root, CloudFormat.suffixes(), 'points_path')
        return (dict(sample, up=self.up) for sample in samples)

    def examine(self, sample: Sample, depth: Depth) -> Finding:
        count = len(read_cloud(sample['points_path'], sample.get('row')))
        return Finding(size=f'{count:,} points', pixels=count)

    def conventions(self) -> dict[str, Any]:
        return {**super().conventions(), 'up_axis': self.up}


@DATASETS.register_module()
class PointDADataset(CloudFolderDataset):
    """Ten classes of CAD models and scans. Qin et al., NeurIPS 2019.

    A source trains on its train/ and is validated on its test/. A target is scored on its test/.
    ``align`` turns the y-up clouds to z-up, as DefRec does and PointDAN does not.
    """

    FOLDER = 'pointda'
    DOMAINS = ('modelnet', 'shapenet', 'scannet')
    CLASSES = (
        *('bathtub', 'bed', 'bookshelf', 'cabinet', 'chair'),
        *('lamp', 'monitor', 'plant', 'sofa', 'table'),
    )
    LAYOUT = '{modelnet,shapenet}/<class>/{train,test}/*.npy and scannet/{train,test}_<i>.h5'
    ORIGIN = 'https://github.com/canqin001/PointDAN'

    def __init__(self, *, align: bool = True, **kwargs: Any) -> None:
        self.align = align
        super().__init__(**kwargs)

    def folder(self) -> Path:
        return first_folder([self.root / self.domain, self.root / 'PointDA_data' / self.domain])

    def is_present(self) -> bool:
        return self.folder().is_dir()

    def find(self) -> Iterator[Sample]:
        split = 'train' if self.part == 'train' else 'test'
        for sample in self._scans(split) if self.domain == 'scannet' else self._models(split):
            z_up = self.domain == 'modelnet' or (self.domain, sample['class']) == (
                'shapenet',
                'plant',
            )
            yield dict(sample, part=self.part, up='y' if self.align and not z_up else 'z')

    def _models(self, split: str) -> Iterator[Sample]:
        samples = class_folders(self.folder(), ['.npy'], 'points_path')
        return (one for one in samples if one.get('name', '/').split('/')[1] == split)

    def _scans(self, split: str) -> Iterator[Sample]:
        names = dict(enumerate(self.CLASSES))
        for path in sorted(self.folder().glob(f'{split}_*.h5')):
            with open_h5(str(path)) as file:
                if not {'data', 'label'} <= set(file) or len(file['data']) != file['label'].size:
                    raise UserError(f'{path}: must hold data, and a label for each of its clouds.')
                labels = file['label'][:].ravel().tolist()
            for row, label in enumerate(labels):
                place = dict(name=f'{path.name}/{row}', where=f'{path}, cloud {row}', row=row)
                yield {**place, 'class': names.get(label, str(label)), 'points_path': str(path)}

    def conventions(self) -> dict[str, Any]:
        return {'part': self.part, 'up_axis': 'aligned to z' if self.align else 'as in the files'}
