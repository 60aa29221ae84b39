"""DINOv2, for the segmentation and the classification heads alike. Oquab et al., TMLR 2024."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mad_mm.errors import UserError
from mad_mm.models.foundation.base import FoundationModel
from mad_mm.registry import MODELS


@MODELS.register_module()
class DINOv2(FoundationModel):
    """Gives a map for each chosen layer. An input of any size is resized to whole patches.

    Args:
        out_indices: Layers from 0, or from the end if negative. A number N takes N of them, evenly
            spaced up to the last, whatever the model's depth.
        size: A height and width to resize every input to. Unlike a pipeline's resizing, this is
            skipped when the features are in the cache.
        pooled: Gives one vector in place of the maps: the last chosen layer's class token, and
            the mean of its patches.
        channels: Projects each map to this width with a trained 1×1 convolution, so that one head
            fits every size of model.
        scales: Resizes each map by its factor, for heads that expect a pyramid.
    """

    def __init__(
        self,
        name: str = 'facebook/dinov2-small',
        *,
        out_indices: Sequence[int] | int = 1,
        size: Sequence[int] | None = None,
        pooled: bool = False,
        channels: int | None = None,
        scales: Sequence[float] | None = None,
        **options: Any,
    ) -> None:
        self.out_indices, self.size, self.pooled = out_indices, size, pooled
        super().__init__(name, **options)
        self.scales, width = scales or [1] * len(self.layers), self.base.config.hidden_size
        if len(self.scales) != len(self.layers):
            raise UserError(f'scales needs a factor for each of the {len(self.layers)} layers.')
        self.projections = nn.ModuleList(
            nn.Conv2d(width, channels, 1) if channels and not pooled else nn.Identity()
            for _ in self.layers
        )

    def trim(self) -> None:
        config, chosen = self.base.config, self.out_indices
        if config.model_type != 'dinov2':
            raise UserError(f'{self.name}: is a {config.model_type} model, not DINOv2.')
        depth = config.num_hidden_layers
        if isinstance(chosen, int):
            chosen = [depth * (n + 1) // chosen - 1 for n in range(chosen)]
        if not chosen or not all(-depth <= index < depth for index in chosen):
            raise UserError(
                f'out_indices is {self.out_indices}, but {self.name} has {depth} layers.'
            )
        self.layers = [index % depth for index in chosen]
        del self.base.encoder.layer[max(self.layers) + 1 :]
        self.base.embeddings.mask_token = None

    def recipe(self) -> Any:
        return self.layers, self.size, self.pooled

    def encode(self, inputs: Tensor) -> list[Tensor]:
        patch = self.base.config.patch_size
        grid = [
            torch.sym_max(1, (side + patch // 2) // patch) for side in self.size or inputs.shape[2:]
        ]
        inputs = F.interpolate(inputs, [patch * side for side in grid], mode='bilinear')
        states = self.base(pixel_values=inputs, output_hidden_states=True).hidden_states
        tokens = [self.base.layernorm(states[1 + index]) for index in self.layers]
        if self.pooled:
            return [torch.cat([tokens[-1][:, 0], tokens[-1][:, 1:].mean(1)], 1)]
        return [one[:, 1:].mT.unflatten(2, grid) for one in tokens]

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        features = self.features(inputs)
        if self.pooled:
            return tuple(features)
        maps = (project(one) for project, one in zip(self.projections, features, strict=True))
        return tuple(
            one if scale == 1 else F.interpolate(one, scale_factor=scale, mode='bilinear')
            for one, scale in zip(maps, self.scales, strict=True)
        )
