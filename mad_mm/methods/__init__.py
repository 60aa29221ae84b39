"""Training methods, one to a file: its transform, its objective and its config edit."""

import mad_mm.registry  # noqa: F401  (MMSeg may not import before the stack is patched.)
from mad_mm.methods import mad, style
from mad_mm.methods.acvc import ACVC, ACVCViews
from mad_mm.methods.augmix import AugMix, AugMixViews
from mad_mm.methods.base import METHODS, Objective, add_step, cross_entropy, method, set_objective
from mad_mm.methods.erm import ERM
from mad_mm.methods.mixup import Mixup

__all__ = [
    'ACVC',
    'ERM',
    'METHODS',
    'ACVCViews',
    'AugMix',
    'AugMixViews',
    'Mixup',
    'Objective',
    'add_step',
    'cross_entropy',
    'mad',
    'method',
    'set_objective',
    'style',
]
