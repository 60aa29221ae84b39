"""One classifier for images, text and points, and the parts in which they differ."""

from mad_mm.models.classification.backbones import MLP, PointNet
from mad_mm.models.classification.classifier import Classifier
from mad_mm.models.classification.heads import ClsHead, MADClsHead
from mad_mm.models.classification.objectives import ACVC, ERM, AugMix, Mixup
from mad_mm.models.classification.preprocessors import BagOfWords, ClsPreprocessor

__all__ = [
    'ACVC',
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
]
