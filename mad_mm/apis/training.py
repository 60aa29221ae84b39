"""``train``: check the data, train, and score every domain."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mmengine import Config
from mmengine.hooks import CheckpointHook, EMAHook
from mmengine.registry import OPTIMIZERS
from mmengine.runner import Runner

from mad_mm.apis.configs import ConfigLike, blame_config, load_config
from mad_mm.apis.distributed import join_processes, process_count
from mad_mm.apis.loading import FitHook, safe_loading
from mad_mm.apis.quick_check import check_mask_outputs, check_quickly
from mad_mm.apis.quiet import quietly
from mad_mm.apis.resuming import choose_start
from mad_mm.apis.summary import say_outcome, say_plan
from mad_mm.apis.testing import score
from mad_mm.apis.work_dir import locked, runner_in_folder
from mad_mm.engine.state import bare_model, find_hook
from mad_mm.errors import UserError


@quietly()
@safe_loading()
def train(config: ConfigLike, *, resume: bool = False, **flags: Any) -> dict[str, Any]:
    """Train, test, and return what ``results.json`` holds. ``flags`` go to ``load_config``."""
    config = load_config(config, processes=process_count(flags.get('launcher', 'none')), **flags)
    config.resume = resume or (flags.get('cfg_options') or {}).get('resume', False)
    join_processes(config)
    datasets = check_quickly(config, ('train_dataloader', 'val_dataloader', 'test_dataloader'))
    if 'train_dataloader' not in datasets:
        raise UserError(f'{config.filename}: has no train_dataloader, so it cannot be trained.')
    check_mask_outputs(config, datasets.get('test_dataloader'))
    with locked(config.work_dir):
        choose_start(config)
        with runner_in_folder(config) as runner:
            if config.get('load_from'):
                runner.register_hook(FitHook(config.load_from, warm_start=not config.resume))
            with blame_config(config.filename):
                _check_optimizer(config)
                _ = runner.train_loop, runner.val_loop
                runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
            say_plan(runner, datasets)
            with _explaining_a_lone_sample():
                runner.train()

            saver = find_hook(runner, CheckpointHook)
            chosen = getattr(saver, 'best_ckpt_path', None) or getattr(saver, 'last_ckpt', None)
            results = {}
            if 'test_dataloader' in datasets:
                _put_in_place(runner, chosen)
                results = score(runner)
            say_outcome(runner, results, chosen)
    return results


def _put_in_place(runner: Runner, checkpoint: str | None) -> None:
    """Give the model the weights to score, which under ``EMAHook`` are the averaged ones."""
    if checkpoint:
        runner._resume = False  # Or EMAHook would swap the raw weights back in, to train on.
        runner.load_checkpoint(checkpoint)
    elif averaging := find_hook(runner, EMAHook):
        bare_model(runner).load_state_dict(averaging.ema_model.module.state_dict())


@contextmanager
def _explaining_a_lone_sample() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if 'Expected more than 1 value per channel' not in str(error):
            raise
        raise UserError(
            "A batch norm in this model gets one value a channel, as after PSPNet's pooling, so it "
            'cannot train on a batch of one sample.\nSet train_dataloader.batch_size to 2 or more, '
            'with drop_last=True, or use a group norm.'
        ) from error


def _check_optimizer(config: Config) -> None:
    """MMEngine's own message for an unknown optimizer does not name it."""
    name = (config.optim_wrapper.get('optimizer') or {}).get('type')
    if isinstance(name, str) and OPTIMIZERS.get(name) is None:
        raise ValueError(f'{name} is not in the optimizer registry.')
