"""Training methods, one to a file: its transform, its objective and its config edit."""

import mad_mm.registry  # noqa: F401  (MMSeg may not import before the stack is patched.)
from mad_mm.methods import averaging, gentle, mad, style
from mad_mm.methods.acvc import ACVC, ACVCViews
from mad_mm.methods.augmix import AugMix, AugMixViews
from mad_mm.methods.base import METHODS, Objective, add_step, cross_entropy, method, set_objective
from mad_mm.methods.batch_appearance import BatchAppearanceHook
from mad_mm.methods.class_weights import ClassWeightHook
from mad_mm.methods.dice import ClassDiceLoss
from mad_mm.methods.drop_words import DropWords
from mad_mm.methods.erm import ERM
from mad_mm.methods.ibn import IBNResNet
from mad_mm.methods.mixup import Mixup
from mad_mm.methods.pasta import PASTA
from mad_mm.methods.photometric import PhotometricJitter
from mad_mm.methods.randconv import ProgressiveRandConv, RandConv
from mad_mm.methods.rare_classes import RareClassCrop, RareClassSampler
from mad_mm.methods.recurring import RecurringAugment
from mad_mm.methods.robust import RobustAppearance
from mad_mm.methods.scaled_crop import RandomScaleCrop
from mad_mm.methods.scan_like import ScanLikePoints
from mad_mm.methods.shade import SHADE, SHADEViews
from mad_mm.methods.turns import RandomTurn

__all__ = [
    'ACVC',
    'ACVCViews',
    'AugMix',
    'AugMixViews',
    'BatchAppearanceHook',
    'ClassDiceLoss',
    'ClassWeightHook',
    'DropWords',
    'ERM',
    'IBNResNet',
    'METHODS',
    'Mixup',
    'Objective',
    'PASTA',
    'PhotometricJitter',
    'ProgressiveRandConv',
    'RandConv',
    'RandomScaleCrop',
    'RandomTurn',
    'RareClassCrop',
    'RareClassSampler',
    'RecurringAugment',
    'RobustAppearance',
    'SHADE',
    'SHADEViews',
    'ScanLikePoints',
    'add_step',
    'averaging',
    'cross_entropy',
    'gentle',
    'mad',
    'method',
    'set_objective',
    'style',
]
