"""``test``: score a checkpoint on every domain."""

from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.runner import Runner

from mad_mm.apis.configs import ConfigLike, blame_config, load_config
from mad_mm.apis.distributed import join_processes, process_count
from mad_mm.apis.loading import FitHook, safe_loading
from mad_mm.apis.quick_check import check_quickly
from mad_mm.apis.quiet import find_hook, quiet_runner, quietly
from mad_mm.apis.summary import say_outcome, say_plan
from mad_mm.apis.work_dir import locked
from mad_mm.engine import ResultsHook
from mad_mm.errors import UserError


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
    if tta:
        _set_tta(config)
    if out:
        metric = config.test_evaluator
        metric = metric[0] if isinstance(metric, list) else metric
        metric.update(output_dir=str(out), keep_results=True)
    if show or show_dir:
        _set_drawing(config, show, show_dir, wait_time)
    join_processes(config)
    datasets = check_quickly(config, ('test_dataloader',))
    # The runner dumps the config under its file's name, where training has left its own.
    stem = Path(config.filename or 'run').stem.removesuffix('_test')
    object.__setattr__(config, '_filename', f'{stem}_test.py')
    with locked(config.work_dir), quiet_runner(config) as runner:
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
    if 'module' in config.model:
        return
    if not (config.get('tta_pipeline') and config.get('tta_model')):
        raise UserError(f'{config.filename}: --tta needs tta_pipeline and tta_model in the config.')
    config.test_dataloader.dataset.pipeline = config.tta_pipeline
    config.model = dict(config.tta_model, module=config.model)


def _set_drawing(config: Config, show: bool, show_dir: str | Path | None, wait: float) -> None:
    hook = config.default_hooks.get('visualization') or dict(type='SegVisualizationHook')
    config.default_hooks.visualization = dict(hook, draw=True, show=show, wait_time=wait)
    config.setdefault('visualizer', dict(type='SegLocalVisualizer', name='visualizer'))
    config.visualizer.setdefault('vis_backends', [dict(type='LocalVisBackend')])
    if show_dir:
        config.visualizer.save_dir = str(show_dir)
