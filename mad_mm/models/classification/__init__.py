"""One classifier for images, text and points, and the parts in which they differ."""

from mad_mm.lazy import on_first_use
from mad_mm.models.classification.backbones import MLP, PointNet
from mad_mm.models.classification.classifier import Classifier
from mad_mm.models.classification.dgcnn import DGCNN
from mad_mm.models.classification.heads import ClsHead, MADClsHead, UnitLength
from mad_mm.models.classification.preprocessors import BagOfWords, ClsPreprocessor

__getattr__ = on_first_use(__name__, {'mad_mm.methods': 'ACVC AugMix ERM Mixup'})

__all__ = [
    'ACVC',
    'DGCNN',
    'ERM',
    'MLP',
    'AugMix',
    'BagOfWords',
    'Classifier',
    'ClsHead',
    'ClsPreprocessor',
    'MADClsHead',
    'Mixup',
    'PointNet',
    'UnitLength',
]
