"""Validation and test loops whose scores depend on neither batch size nor process count."""

import itertools
from typing import Any

from mmengine import runner as stock

from mad_mm.engine.wrappers import share_buffers
from mad_mm.registry import LOOPS


class _AnySizes:
    def run(self: Any) -> dict[str, float]:
        share_buffers(self.runner.model)
        return super().run()  # type: ignore[misc]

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
