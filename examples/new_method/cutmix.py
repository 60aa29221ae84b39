"""A new method: CutMix (Yun et al., ICCV 2019). It composes with MAD as it is."""

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS


@MODELS.register_module()
class CutMix:
    """Pastes a box from another image, and mixes the labels by its area."""

    def prepare(self, images, labels):
        """Return the batch to train on, and a criterion on its logits."""
        height, width = images.shape[2:]
        side = float(torch.rand(())) ** 0.5
        tall, wide = int(side * height), int(side * width)
        top, left = torch.randint(height - tall + 1, ()), torch.randint(width - wide + 1, ())
        box = (..., slice(top, top + tall), slice(left, left + wide))
        other, share = torch.randperm(len(labels)), tall * wide / (height * width)
        mixed = images.clone()
        mixed[box] = images[other][box]

        def criterion(logits):
            own, pasted = F.cross_entropy(logits, labels), F.cross_entropy(logits, labels[other])
            return {'loss_ce': (1 - share) * own + share * pasted}

        return mixed, criterion
