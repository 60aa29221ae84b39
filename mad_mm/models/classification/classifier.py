"""The one model for every modality."""

from typing import Any

import torch
from mmengine.model import BaseModel
from mmengine.registry import MODELS as ANY_MODEL
from mmengine.structures import BaseDataElement
from torch import Tensor

from mad_mm.nn.devices import sent
from mad_mm.registry import MODELS


@MODELS.register_module()
class Classifier(BaseModel):
    """A backbone, averaged over any positions, under a linear head.

    Args:
        head: Its ``in_channels`` may be left out where the backbone has a ``width``.
        neck: Works on the backbone's B×D×N features.
        objective: The training method's, from ``mad_mm.methods``. By default it is ``ERM``.
    """

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        head: dict[str, Any],
        neck: dict[str, Any] | None = None,
        objective: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(data_preprocessor or dict(type='mad_mm.ClsPreprocessor'))
        self.backbone = ANY_MODEL.build(backbone)
        self.neck = ANY_MODEL.build(neck) if neck else None
        if head.get('in_channels') is None and hasattr(self.backbone, 'width'):
            head = dict(head, in_channels=self.backbone.width)
        self.head = ANY_MODEL.build(head)
        self.objective = ANY_MODEL.build(objective or dict(type='mad_mm.ERM'))

    def extract(self, inputs: Any) -> Tensor:
        """Return B×D×N features, at N positions."""
        features = self.backbone(inputs)
        features = features[-1] if isinstance(features, tuple | list) else features
        features = features[..., None].flatten(2)
        return features if self.neck is None else self.neck(features)

    def forward(
        self, inputs: Any, data_samples: list[BaseDataElement] | None = None, mode: str = 'tensor'
    ) -> Any:
        if mode == 'loss':
            return self.loss(inputs, data_samples or [])
        logits = self.head(self.extract(inputs).mean(2))
        if mode == 'tensor':
            return logits
        scores = logits.float().softmax(1).cpu()
        samples = data_samples or [BaseDataElement() for _ in scores]
        for sample, score, label in zip(samples, scores, scores.argmax(1).tolist(), strict=True):
            sample.pred_score, sample.pred_label = score, label
        return samples

    def loss(self, inputs: Any, samples: list[BaseDataElement]) -> dict[str, Tensor]:
        labels = torch.tensor([sample.gt_label for sample in samples])
        labels = sent(labels, self.head.fc.weight.device)
        inputs, criterion = self.objective.prepare(inputs, labels)
        features = self.extract(inputs)
        losses = self.head.loss(features.mean(2), criterion)
        if hasattr(self.objective, 'attention_loss'):
            maps = self.head(features.mT).mT
            attention = self.objective.attention_loss(maps, labels)
            losses['loss_attention'] = self.head.general_share() * attention
        return losses
