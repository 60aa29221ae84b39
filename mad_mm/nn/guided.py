"""The guided filter, which moves a map's edges onto an image's. He et al., ECCV 2010."""

import functools

import torch.nn.functional as F
from torch import Tensor


def guided_filter(maps: Tensor, guide: Tensor, *, radius: int, eps: float) -> Tensor:
    """Fit each map, in each window, as a linear function of the guide, and average the fits.

    Args:
        maps: B×C×H×W values.
        guide: A B×1×H×W image.
        radius: How far a window reaches from its centre.
        eps: Where the guide's variance is below this, the maps are only smoothed.
    """
    mean = functools.partial(box_mean, radius=radius)
    guides, means = mean(guide), mean(maps)
    slopes = (mean(guide * maps) - guides * means) / (mean(guide * guide) - guides**2 + eps)
    return mean(slopes) * guide + mean(means - slopes * guides)


def box_mean(maps: Tensor, radius: int) -> Tensor:
    """Return the mean of each square window of B×C×H×W maps, as far as it lies inside them."""
    for reach in ((radius, 0), (0, radius)):
        window = [2 * one + 1 for one in reach]
        maps = F.avg_pool2d(maps, window, 1, reach, count_include_pad=False)
    return maps
