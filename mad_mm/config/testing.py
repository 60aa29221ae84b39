"""Config edits for the flags of ``test``."""

from pathlib import Path

from mmengine import Config

from mad_mm.config.edits import edit
from mad_mm.datasets.configs import inference_pipeline, leaves, uses_our_loaders
from mad_mm.errors import UserError
from mad_mm.registry import type_name


@edit
def with_masks_saved(config: Config, folder: str | Path) -> None:
    """Write each predicted mask below this folder."""
    metric = config.test_evaluator
    metric = metric[0] if isinstance(metric, list) else metric
    metric.update(output_dir=str(folder), keep_results=True)


@edit
def with_tta(config: Config) -> None:
    """Average the predictions over the config's augmented views."""
    if 'module' not in config.model:
        if not (config.get('tta_pipeline') and config.get('tta_model')):
            raise UserError(
                f'{config.filename}: --tta needs tta_pipeline and tta_model in the config.'
            )
        config.test_dataloader.dataset.pipeline = config.tta_pipeline
        for dataset in leaves(config.test_dataloader):
            dataset.pop('own_pipeline', None)
        config.model = dict(config.tta_model, module=config.model)
    if type_name(config.model) == 'SegTTAModel':
        config.model.type = 'mad_mm.SegTTAModel'


@edit
def with_painting(config: Config, show: bool, show_dir: str | Path | None, wait: float) -> None:
    """Paint the predictions, into a window or a folder."""
    hook = config.default_hooks.get('visualization') or dict(type='SegVisualizationHook')
    if type_name(hook) == 'SegVisualizationHook':
        hook = dict(type='mad_mm.PaintingHook', interval=hook.get('interval', 1))
        first = inference_pipeline(config)[0]
        hook['loader'] = None if uses_our_loaders(config) and 'bands' not in first else first
    else:
        hook = dict(hook, draw=True)
    config.default_hooks.visualization = dict(hook, show=show, wait_time=wait)
    config.setdefault('visualizer', dict(type='SegLocalVisualizer', name='visualizer'))
    config.visualizer.setdefault('vis_backends', [dict(type='LocalVisBackend')])
    if show_dir:
        config.visualizer.save_dir = str(show_dir)
