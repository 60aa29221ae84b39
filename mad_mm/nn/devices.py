"""Moving small tensors to a device."""

import torch
from torch import Tensor


def sent(x: Tensor, device: torch.device | str) -> Tensor:
    """Copy to a device, with no wait where that is safe.

    CUDA has read the source by the time that the call returns. Apple's MPS may read it later, when
    its memory holds something else.
    """
    return x.to(device, non_blocking=torch.device(device).type == 'cuda')
