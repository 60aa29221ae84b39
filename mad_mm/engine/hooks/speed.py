"""Hooks that make a training step cheaper, and change its result by rounding alone."""

import torch
from mmengine.hooks import Hook
from mmengine.runner import Runner
from torch.nn.parallel import DistributedDataParallel

from mad_mm.models.shortcuts import FoldedNorm, fold_norms
from mad_mm.registry import HOOKS


@HOOKS.register_module()
class FoldNormHook(Hook):
    """Folds a ResNet's frozen batch norms into its convolutions while it trains."""

    def __init__(self) -> None:
        self._folded: list[FoldedNorm] = []

    def before_train(self, runner: Runner) -> None:
        self._folded = fold_norms(runner.model)

    def after_train(self, runner: Runner) -> None:
        while self._folded:
            self._folded.pop().remove()


@HOOKS.register_module()
class ChannelsLastHook(Hook):
    """Stores convolutions' kernels, and so their maps, with the channels innermost."""

    def before_train(self, runner: Runner) -> None:
        self.before_test(runner)
        if isinstance(wrapper := runner.model, DistributedDataParallel):
            # It has laid its buckets out like the old kernels, so each gradient would be reordered.
            wrapper._remove_autograd_hooks()
            runner.model = runner.wrap_model(runner.cfg.get('model_wrapper_cfg'), wrapper.module)

    def before_test(self, runner: Runner) -> None:
        for conv in runner.model.modules():
            if isinstance(conv, torch.nn.Conv2d):
                conv.weight.data = conv.weight.data.to(memory_format=torch.channels_last)
