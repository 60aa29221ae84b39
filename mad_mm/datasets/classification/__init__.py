"""Readers and transforms for images, text and point clouds that have one class each."""

from mad_mm.datasets.classification.amazon import AmazonDataset, AmazonTextDataset
from mad_mm.datasets.classification.base import ClassDataset, PackClsInputs
from mad_mm.datasets.classification.clouds import CloudFolderDataset, PointDADataset
from mad_mm.datasets.classification.photos import ImageFolderDataset, PACSDataset, VLCSDataset
from mad_mm.datasets.classification.points import JitterPoints, LoadPoints, SamplePoints
from mad_mm.datasets.classification.texts import TextDataset
from mad_mm.moved import forwarding

__getattr__ = forwarding(__name__, 'mad_mm.methods', 'ACVCViews', 'AugMixViews')

__all__ = [
    'ACVCViews',
    'AmazonDataset',
    'AmazonTextDataset',
    'AugMixViews',
    'ClassDataset',
    'CloudFolderDataset',
    'ImageFolderDataset',
    'JitterPoints',
    'LoadPoints',
    'PACSDataset',
    'PackClsInputs',
    'PointDADataset',
    'SamplePoints',
    'TextDataset',
    'VLCSDataset',
]
