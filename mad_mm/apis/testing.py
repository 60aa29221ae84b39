"""``test``: score a checkpoint on every domain."""

from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.runner import Runner

from mad_mm.apis.configs import ConfigLike, blame_config, load_config
from mad_mm.apis.distributed import join_processes, process_count
from mad_mm.apis.loading import FitHook, inference_pipeline, safe_loading, uses_our_loaders
from mad_mm.apis.quick_check import check_mask_outputs, check_quickly
from mad_mm.apis.quiet import quietly
from mad_mm.apis.summary import say_outcome, say_plan
from mad_mm.apis.work_dir import locked, runner_in_folder
from mad_mm.datasets.configs import data_places
from mad_mm.engine import ResultsHook
from mad_mm.engine.state import find_hook
from mad_mm.errors import UserError
from mad_mm.outputs import refuse_among_inputs
from mad_mm.registry import type_name


@quietly()
@safe_loading()
def test(
    config: ConfigLike,
    checkpoint: str | Path,
    *,
    tta: bool = False,
    out: str | Path | None = None,
    show: bool = False,
    show_dir: str | Path | None = None,
    wait_time: float = 2,
    **flags: Any,
) -> dict[str, Any]:
    """Score, and return what ``results.json`` holds. ``flags`` go to ``load_config``."""
    process_count(flags.get('launcher', 'none'))
    config = load_config(config, **flags)
    if not config.get('test_dataloader'):
        raise UserError(f'{config.filename}: has no test_dataloader.\nAdd one to score on.')
    config.update(load_from=str(checkpoint), resume=False)
    if 'head' in config.model and (tta or out or show or show_dir):
        raise UserError('--tta, --out and --show are for segmentation.\nUse `mad-mm predict`.')
    if out:
        metric = config.test_evaluator
        metric = metric[0] if isinstance(metric, list) else metric
        metric.update(output_dir=str(out), keep_results=True)
    if show or show_dir:
        _set_drawing(config, show, show_dir, wait_time)
    if tta or 'module' in config.model:
        _set_tta(config)
    with blame_config(config.filename):
        data = list(data_places(config))
    refuse_among_inputs([Path(config.work_dir)], data, '--work-dir')
    refuse_among_inputs([Path(show_dir, 'vis_data')] if show_dir else [], data, '--show-dir')
    join_processes(config)
    datasets = check_quickly(config, ('test_dataloader',))
    check_mask_outputs(config, datasets['test_dataloader'])
    with locked(config.work_dir), runner_in_folder(config, testing=True) as runner:
        runner.register_hook(FitHook(checkpoint))
        say_plan(runner, datasets)
        results = score(runner)
        say_outcome(runner, results, str(checkpoint))
    return results


test.__test__ = False  # type: ignore[attr-defined]  # Or pytest collects it where it is imported.


def score(runner: Runner) -> dict[str, Any]:
    """Run the test loop. Returns ``results.json``'s content, or a project's own metrics."""
    with blame_config(runner.cfg.filename):
        _ = runner.test_loop
    metrics = runner.test()
    return hook.results if (hook := find_hook(runner, ResultsHook)) else metrics


def _set_tta(config: Config) -> None:
    if 'module' not in config.model:
        if not (config.get('tta_pipeline') and config.get('tta_model')):
            raise UserError(
                f'{config.filename}: --tta needs tta_pipeline and tta_model in the config.'
            )
        config.test_dataloader.dataset.pipeline = config.tta_pipeline
        config.model = dict(config.tta_model, module=config.model)
    if type_name(config.model) == 'SegTTAModel':
        config.model.type = 'mad_mm.SegTTAModel'


def _set_drawing(config: Config, show: bool, show_dir: str | Path | None, wait: float) -> None:
    hook = config.default_hooks.get('visualization') or dict(type='SegVisualizationHook')
    if type_name(hook) == 'SegVisualizationHook':
        hook = dict(type='mad_mm.PaintingHook', interval=hook.get('interval', 1))
        hook['loader'] = None if uses_our_loaders(config) else inference_pipeline(config)[0]
    else:
        hook = dict(hook, draw=True)
    config.default_hooks.visualization = dict(hook, show=show, wait_time=wait)
    config.setdefault('visualizer', dict(type='SegLocalVisualizer', name='visualizer'))
    config.visualizer.setdefault('vis_backends', [dict(type='LocalVisBackend')])
    if show_dir:
        config.visualizer.save_dir = str(show_dir)
