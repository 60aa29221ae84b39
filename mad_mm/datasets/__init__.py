"""Readers, label maps, transforms and samplers."""

import mad_mm.registry  # noqa: F401  (MMSeg may not import before the stack is patched.)
from mad_mm.datasets import classification
from mad_mm.datasets.base import DomainDataset
from mad_mm.datasets.domains import Domains
from mad_mm.datasets.samplers import ClassBalancedSampler
from mad_mm.datasets.segmentation.folders import SegFolderDataset
from mad_mm.datasets.segmentation.streets import (
    ACDCDataset,
    BDD100KDataset,
    CamVidDataset,
    CityscapesDataset,
    GTA5Dataset,
    IDDADataset,
    KITTIDataset,
    MapillaryDataset,
    SYNTHIADataset,
)
from mad_mm.datasets.transforms import LoadBands, LoadImage, LoadLabel

__all__ = [
    'ACDCDataset',
    'BDD100KDataset',
    'CamVidDataset',
    'CityscapesDataset',
    'ClassBalancedSampler',
    'DomainDataset',
    'Domains',
    'GTA5Dataset',
    'IDDADataset',
    'KITTIDataset',
    'LoadBands',
    'LoadImage',
    'LoadLabel',
    'MapillaryDataset',
    'SYNTHIADataset',
    'SegFolderDataset',
    'classification',
]
