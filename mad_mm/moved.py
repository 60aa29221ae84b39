"""Where the names of earlier releases have gone. Their old imports keep working."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each module that is gone, and the modules that now hold its names.
MOVED = {
    'apis.adoption': 'config.adoption datasets.configs',
    'apis.configs': 'config errors',
    'apis.distributed': 'runs.distributed',
    'apis.inputs': 'datasets.unlabelled',
    'apis.loading': 'inference.trained checkpoints datasets.configs engine.hooks.fit',
    'apis.onnx_export': 'inference.onnx',
    'apis.pictures': 'viz.pictures',
    'apis.quick_check': 'config.validation',
    'apis.quiet': 'runs.quiet console engine.state',
    'apis.speed': 'config.speed',
    'apis.summary': 'runs.summary',
    'apis.work_dir': 'inference.finding runs.folder',
    'datasets.classification.corruptions': 'methods.acvc',
    'datasets.classification.tables': 'formats',
    'datasets.classification.views': 'methods',
    'datasets.drawn_streets': 'datasets.segmentation.drawn_streets',
    'datasets.folders': 'datasets.segmentation.folders',
    'datasets.images': 'formats formats.pictures',
    'datasets.labels': 'datasets.segmentation.labels',
    'datasets.stock': 'datasets.segmentation.stock',
    'datasets.street_classes': 'datasets.segmentation.street_classes',
    'datasets.streets': 'datasets.segmentation.streets',
    'engine.checkpoint_hook': 'engine.hooks.checkpoint',
    'engine.finite_hook': 'engine.hooks.finite',
    'engine.progress_hook': 'engine.hooks.progress',
    'engine.results_hook': 'engine.hooks.results',
    'engine.scoring_loops': 'engine.loops.scoring',
    'engine.speed_hooks': 'engine.hooks.speed',
    'engine.stage_hook': 'engine.hooks.stage',
    'engine.style_hook': 'engine.hooks.style',
    'engine.train_loops': 'engine.loops.training',
    'engine.vocabulary_hook': 'engine.hooks.vocabulary',
    'experiments.methods': 'experiments.entries',
    'models.classification.objectives': 'methods',
    'progress': 'console',
}


class _OldModules:
    """Makes each module of ``MOVED`` when it is imported, out of its successors' names."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        gone = name.startswith('mad_mm.') and name.removeprefix('mad_mm.') in MOVED
        return ModuleSpec(name, self) if gone else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for home in MOVED[module.__name__.removeprefix('mad_mm.')].split():
            successor = importlib.import_module(f'mad_mm.{home}')
            names = [*vars(successor), *getattr(successor, '__all__', ())]
            vars(module).update({k: getattr(successor, k) for k in names if not k.startswith('__')})


sys.meta_path.append(_OldModules())
