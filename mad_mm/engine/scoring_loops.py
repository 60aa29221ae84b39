"""Validation and test loops whose scores depend on neither batch size nor process count."""

import functools
import itertools
from typing import Any
from unittest import mock

from mmengine import runner as stock
from mmengine.model import is_model_wrapper
from mmseg.evaluation import IoUMetric

from mad_mm.engine.wrappers import share_buffers
from mad_mm.evaluation import DomainIoU
from mad_mm.models.fused_prediction import can_fuse_prediction, fused_predict
from mad_mm.registry import LOOPS


class _AnySizes:
    def run(self: Any) -> dict[str, float]:
        share_buffers(self.runner.model)
        model, run = self.runner.model, super().run  # type: ignore[misc]
        model = model.module if is_model_wrapper(model) else model
        # A project's own metrics and hooks may want the logits.
        ours = all(type(metric) in (DomainIoU, IoUMetric) for metric in self.evaluator.metrics)
        if not (ours and can_fuse_prediction(model)) or self.runner.cfg.get('custom_hooks'):
            return run()
        with mock.patch.object(model, 'predict', functools.partial(fused_predict, model)):
            return run()

    def run_iter(self, idx: int, data_batch: Any) -> None:
        for part in split_by_size(data_batch):
            super().run_iter(idx, part)  # type: ignore[misc]


@LOOPS.register_module()
class ValLoop(_AnySizes, stock.ValLoop):
    """The stock loop, for batches that may mix sizes."""


@LOOPS.register_module()
class TestLoop(_AnySizes, stock.TestLoop):
    """The stock loop, for batches that may mix sizes."""


def split_by_size(batch: dict[str, Any]) -> list[dict[str, Any]]:
    """Split a batch into runs of one input size. Padding would change the predictions."""
    if not isinstance(batch['inputs'], list):
        return [batch]
    augmented = isinstance(batch['inputs'][0], list | tuple)  # One list for each view.
    views = batch['inputs'] if augmented else [batch['inputs']]
    sizes = [[getattr(view, 'shape', None) for view in one] for one in zip(*views, strict=True)]
    parts, start = [], 0
    for _, run in itertools.groupby(sizes):
        span = slice(start, start := start + len(list(run)))
        parts.append(
            {k: [view[span] for view in v] if augmented else v[span] for k, v in batch.items()}
        )
    return parts
