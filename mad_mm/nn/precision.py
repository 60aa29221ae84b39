"""Keeping losses and statistics out of half precision."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor


def widen(x: Tensor) -> Tensor:
    """Return ``x`` in float32, or as it is if it is wider."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def no_autocast(x: Tensor) -> AbstractContextManager[object]:
    """Return a context that turns autocast off on the device of ``x``."""
    return in_bfloat16(x.device, enabled=False)


def in_bfloat16(device: torch.device, *, enabled: bool) -> AbstractContextManager[object]:
    """Return a context that turns autocast on or off. We never use it on Apple's MPS."""
    if device.type in ('meta', 'mps'):
        return nullcontext()
    return torch.autocast(device.type, torch.bfloat16 if enabled else None, enabled=enabled)
