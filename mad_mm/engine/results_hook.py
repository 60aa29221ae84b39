"""Writing ``results.json``."""

import importlib
import json
import platform
from pathlib import Path
from typing import Any

import torch
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mad_mm.checkpoints import to_plain
from mad_mm.datasets import DomainDataset
from mad_mm.engine.state import accumulation, total_steps
from mad_mm.errors import UserError, abridge
from mad_mm.evaluation import DomainMetric
from mad_mm.evaluation.scores import target_mean
from mad_mm.files import write_text
from mad_mm.registry import HOOKS

FORMAT = 1
_PACKAGES = ('mad_mm', 'torch', 'numpy', 'PIL', 'mmengine', 'mmcv', 'mmseg')


@HOOKS.register_module()
class ResultsHook(Hook):
    """After a test, writes the scores and what makes them comparable.

    What it says of training comes from the checkpoint, not from the config at hand. The file goes
    into the work folder, and a copy beside the run's log, which no later run replaces.
    """

    def __init__(self) -> None:
        self.results: dict[str, Any] = {}
        self._meta: dict[str, Any] = {}

    def before_train(self, runner: Runner) -> None:
        dataset = runner.train_dataloader.dataset
        source = {'samples': len(dataset)}
        if isinstance(dataset, DomainDataset):
            source = {'name': dataset.domain, **dataset.describe()}  # type: ignore[dict-item]
        training = {
            'source': source,
            'steps': total_steps(runner),
            'accumulation': accumulation(runner),
            'processes': runner.world_size,
            'optim_wrapper': type(runner.optim_wrapper).__name__,
            'fast': runner.cfg.get('fast'),
        }
        self._meta = dict(
            seed=runner.seed,
            selection='last',
            training=training,
            dataset_meta=getattr(dataset, 'metainfo', {}),
        )

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta']['training'] = self._meta.get('training')

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self._meta = checkpoint.get('meta', {})

    def before_test(self, runner: Runner) -> None:
        source = self._meta.get('dataset_meta') or {}
        classes = list(runner.test_dataloader.dataset.metainfo['classes'])
        if 'domain' in source and list(source['classes']) != classes:
            raise UserError(
                f'The checkpoint was trained on the classes {abridge(list(source["classes"]))}, '
                f'but the config scores {abridge(classes)}.\nUse the config from its work folder.'
            )
        self._metric(runner).source = source

    def after_test_epoch(self, runner: Runner, metrics: dict[str, Any] | None = None) -> None:
        dataset, config = runner.test_dataloader.dataset, runner.cfg
        report = self._metric(runner).report
        for part in getattr(dataset, 'datasets', ()):
            if isinstance(part, DomainDataset):
                report[part.domain] |= {**part.describe(), **report[part.domain]}
        missing = getattr(dataset, 'missing', [])
        model = config.model.get('module', config.model)
        self.results = {
            'format': FORMAT,
            'seed': self._meta.get('seed'),
            'selection': self._meta.get('selection', 'given'),
            'domains': report,
            'missing': missing,
            'target_mean': None if missing else target_mean(report),
            'classes': list(dataset.metainfo['classes']),
            'checkpoint': {key: self._meta.get(key) for key in ('iter', 'epoch', 'mad_stage')},
            'training': self._meta.get('training'),
            'settings': self._meta.get('experiment'),
            'mad': self._meta.get('mad'),
            'testing': {
                'pipeline': config.test_dataloader.dataset.get('pipeline'),
                'test_cfg': model.get('test_cfg'),
                'tta': 'module' in config.model,
            },
            'versions': {
                name: str(importlib.import_module(name).__version__) for name in _PACKAGES
            },
            'device': torch.cuda.get_device_name()
            if torch.cuda.is_available()
            else platform.machine(),
        }
        text = json.dumps(to_plain(self.results), indent=1, allow_nan=False)
        self.results = json.loads(text)
        if is_main_process():
            for folder in (runner.log_dir, runner.work_dir):
                write_text(Path(folder, 'results.json'), text + '\n')

    def _metric(self, runner: Runner) -> DomainMetric:
        for metric in runner.test_evaluator.metrics:
            if isinstance(metric, DomainMetric):
                return metric
        raise UserError("ResultsHook needs test_evaluator = dict(type='mad_mm.DomainIoU').")
