"""What makes a run one experiment, so that resuming can refuse another."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from mmengine import Config
from mmengine.runner import Runner

from mad_mm.checkpoints import to_plain
from mad_mm.datasets import DomainDataset
from mad_mm.datasets.digests import content_digest

DIGEST = '.digest'
"""Ends the name of a dataset's content digest. Runs of the first release have none."""
_SECTIONS = (
    'model',
    'train_dataloader',
    'train_cfg',
    'optim_wrapper',
    'param_scheduler',
    'auto_scale_lr',
    'default_hooks',
    'custom_hooks',
    'val_dataloader',
)
# These say where files are, how fast they are loaded, and what is logged or saved.
_HARMLESS = (
    '*._scope_',
    '*.data_root',
    '*.max_megapixels',
    '*.skip_faulty',
    '*.init_cfg.checkpoint*',
    '*_dataloader.*_workers',
    '*_dataloader.pin_memory',
    '*_dataloader.prefetch_factor',
    'val_dataloader.batch_size',
    'model.test_cfg.*',
    'default_hooks.checkpoint.interval',
    'default_hooks.checkpoint.max_keep_ckpts',
    'default_hooks.logger.*',
    'default_hooks.visualization.*',
)


def describe_experiment(runner: Runner) -> dict[str, str]:
    """Return every setting that shapes the weights or their choice, under its dotted name."""
    settings, dataset = settings_of(runner.cfg), runner.train_dataloader.dataset
    files = f'{len(dataset)} samples'
    if isinstance(dataset, DomainDataset):
        files += f' with listing {dataset.listing()}'
    facts = {'the training set': files, 'the process count': str(runner.world_size)}
    facts[f'the training set{DIGEST}'] = content_digest(dataset)
    if runner.val_loop is not None:
        facts[f'the validation set{DIGEST}'] = content_digest(runner.val_dataloader.dataset)
    return {**settings, **facts}


def settings_of(config: Config, *more_sections: str) -> dict[str, str]:
    """Return the part of that description that a config alone gives."""
    plain = to_plain(config.to_dict())
    return {
        name: repr(value)
        for section in (*_SECTIONS, *more_sections)
        for name, value in flatten(section, plain.get(section))
        if not any(fnmatchcase(name, pattern) for pattern in _HARMLESS)
    }


def scoring_settings(config: Config) -> dict[str, str]:
    """Return the settings that a resumed run may change, though its scores depend on them."""
    plain = to_plain(config.to_dict())
    return {
        name: repr(value)
        for section in ('model', 'load_from', 'val_evaluator', 'test_evaluator')
        for name, value in flatten(section, plain.get(section))
        if section != 'model' or '.init_cfg.checkpoint' in name or 'test_cfg.' in name
        if not name.endswith(('._scope_', '.output_dir'))
    }


def differences(before: dict[str, str], now: dict[str, str]) -> list[str]:
    """Name each setting that differs. A digest counts only where both sides have one."""
    changes = []
    for name in {**before, **now}:
        old, new = before.get(name), now.get(name)
        if old != new and not name.endswith(DIGEST):
            changes.append(f'{name} was {old or "unset"}, and is now {new or "unset"}')
        elif old != new and old and new:
            changes.append(f'the content of {name.removesuffix(DIGEST)} has changed')
    return changes


def flatten(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield each value inside nested dicts and lists, under its dotted name."""
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flatten(f'{name}.{key}', item)
    elif value is not None:
        yield name, value
