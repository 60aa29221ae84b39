"""``train``: check the data, train, and score every domain."""

import secrets
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import barrier, broadcast_object_list, is_main_process
from mmengine.hooks import CheckpointHook
from mmengine.registry import OPTIMIZERS

from mad_mm.apis.configs import ConfigLike, blame_config, load_config
from mad_mm.apis.distributed import join_processes, process_count
from mad_mm.apis.loading import FitHook, safe_loading
from mad_mm.apis.quick_check import check_quickly
from mad_mm.apis.quiet import find_hook, quiet_runner, quietly
from mad_mm.apis.summary import say_outcome, say_plan
from mad_mm.apis.testing import score
from mad_mm.apis.work_dir import last_checkpoint, locked, set_earlier_run_aside
from mad_mm.checkpoints import read_checkpoint
from mad_mm.errors import UserError
from mad_mm.progress import say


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
    with locked(config.work_dir):
        _choose_start(config)
        with quiet_runner(config) as runner:
            if config.get('load_from'):
                runner.register_hook(FitHook(config.load_from, warm_start=not config.resume))
            with blame_config(config.filename):
                _check_optimizer(config)
                _ = runner.train_loop, runner.val_loop
                runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
            say_plan(runner, datasets)
            runner.train()

            saver = find_hook(runner, CheckpointHook)
            chosen = getattr(saver, 'best_ckpt_path', None) or getattr(saver, 'last_ckpt', None)
            results = {}
            if 'test_dataloader' in datasets:
                if chosen:
                    runner.load_checkpoint(chosen)
                results = score(runner)
            say_outcome(runner, results, chosen)
    return results


def _check_optimizer(config: Config) -> None:
    """MMEngine's own message for an unknown optimizer does not name it."""
    name = (config.optim_wrapper.get('optimizer') or {}).get('type')
    if isinstance(name, str) and OPTIMIZERS.get(name) is None:
        raise ValueError(f'{name} is not in the optimizer registry.')


def _choose_start(config: Config) -> None:
    """Settle the checkpoint to start from and the seed, the same for every process."""
    barrier()
    start = [None, None, None]
    if is_main_process():
        start = _start_of(config)
    broadcast_object_list(start)
    config.load_from, config.resume, seed = start
    config.randomness = {**config.get('randomness', {}), 'seed': seed}


def _start_of(config: Config) -> list[Any]:
    seed = config.get('randomness', {}).get('seed')
    last = last_checkpoint(config.work_dir) if config.resume else None
    given = config.get('load_from') or ''
    if last is None and config.resume and Path(given).is_file():
        # As in MMSeg, this names the checkpoint to resume. A warm start has no optimizer state.
        last = given if 'optimizer' in read_checkpoint(given) else None
    if last is None:
        if config.resume:
            say(f'{config.work_dir} has no checkpoint yet, so the run starts from the beginning.')
        set_earlier_run_aside(config)
        return [config.get('load_from'), False, secrets.randbelow(2**31) if seed is None else seed]

    content = read_checkpoint(last)
    if 'optimizer' not in content:
        raise UserError(f'{last}: holds no optimizer state, so it cannot be resumed.')
    saved = content['meta'].get('seed', seed)
    if seed not in (None, saved):
        raise UserError(
            f'{last}: cannot resume, because the seed was {saved}, and is now {seed}.\n'
            'Leave the seed out, or start afresh without --resume.'
        )
    return [last, True, saved]
