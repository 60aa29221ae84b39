"""MAD and the style layers in plain PyTorch. Nothing here needs OpenMMLab."""

from mad_mm.nn.branches import BiasedBranch, Criterion, MADLinear
from mad_mm.nn.classifiers import DilatedClassifier
from mad_mm.nn.dice import upsampled_dice
from mad_mm.nn.losses import cooperation_cross_entropy, orthogonality_penalty
from mad_mm.nn.pixel_loss import upsampled_cross_entropy
from mad_mm.nn.style import DSU, MixStyle, PAdaIN, StyleLayer

__all__ = [
    'DSU',
    'BiasedBranch',
    'Criterion',
    'DilatedClassifier',
    'MADLinear',
    'MixStyle',
    'PAdaIN',
    'StyleLayer',
    'cooperation_cross_entropy',
    'orthogonality_penalty',
    'upsampled_cross_entropy',
    'upsampled_dice',
]
