"""Stopping a run that has diverged."""

import math
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

from mad_mm.engine.state import accumulation
from mad_mm.errors import UserError, abridge
from mad_mm.registry import HOOKS


@HOOKS.register_module()
class FiniteLossHook(Hook):
    """Raises on a loss that is NaN or infinite, before any hook can save the weights."""

    priority = 'HIGH'

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not math.isfinite(loss := outputs['loss'].item()):
            samples = data_batch['data_samples']
            files = [str(sample.get('img_path', sample.get('name'))) for sample in samples]
            raise UserError(
                f'The loss is {loss} at step {runner.iter // accumulation(runner) + 1}, on '
                f'{abridge(files, 8)}.\nNothing from this step was saved. Look at those files, or '
                'lower the learning rate.'
            )
