"""``demo``."""

from pathlib import Path
from typing import Any

from mmengine.registry import DATASETS
from PIL import Image

from mad_mm.apis.training import train
from mad_mm.config.flags import load_config
from mad_mm.config.starter import starter_text
from mad_mm.console import say, shown
from mad_mm.evaluation.table import headline_table
from mad_mm.files import absolute, write_text
from mad_mm.inference.trained import TrainedModel, spread
from mad_mm.outputs import free_name, is_our_picture, save_picture
from mad_mm.runs.folder import locked, scored_checkpoint
from mad_mm.runs.quiet import quietly
from mad_mm.tasks import task_named
from mad_mm.tasks.base import Request
from mad_mm.viz.pictures import Captioned, sheet

_DEFAULT = 'segmentation'


@quietly()
def demo(
    work_dir: str | Path = 'work_dirs/demo',
    *,
    task: str = _DEFAULT,
    steps: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Draw a source and shifted targets, and train each recipe with MAD. It needs no download.

    Args:
        work_dir: The folder for the drawn data, a picture of the predictions, and the run of
            the recipe ``robust``. The plain run is in its subfolder ``plain``. Text has one run.
        task: ``'segmentation'``, ``'images'``, ``'text'`` or ``'points'``.
        steps: The number of optimizer steps. By default it suits the task.
        seed: The seed of the run.

    Returns:
        What the work folder's ``results.json`` holds.

    Example:
        >>> list(demo(task='text', steps=5)['domains'])
        ['clean', 'shifted']
    """
    chosen = task_named(task)
    folder = absolute(work_dir if task == _DEFAULT else Path(work_dir, task))
    with locked(folder):
        drawn = free_name(folder / 'drawn', lambda path: (path / '.demo').is_file())
        write_text(drawn / '.demo', '')
        plan = chosen.draw(drawn)
    models, results = {}, {}
    *_, last = plan.configs
    for recipe, given in plan.configs.items():
        file = drawn / f'{recipe}_{task}.py'
        if isinstance(given, Request):
            write_text(file, starter_text(chosen, given))
        run = folder if recipe == last else folder / recipe
        config = load_config(
            given if isinstance(given, str) else file, work_dir=run, data=plan.data
        )
        say(f'Recipe  {recipe}')
        results[recipe] = train(config, steps=plan.steps if steps is None else steps, seed=seed)
        models[recipe] = TrainedModel(config, scored_checkpoint(run))
        say('')
    picture = free_name(folder / 'demo.png', is_our_picture)
    domains = DATASETS.build(config.test_dataloader.dataset)
    save_picture(_sheet(models, domains, max(1, chosen.SHOWN // len(models))), picture)
    say(headline_table(results))
    say(f'Picture     {shown(picture)}')
    say('The data is drawn. This shows the pipeline, and is no evidence for the method.')
    return results[last]


def _sheet(models: dict[str, TrainedModel], domains: Any, count: int) -> Image.Image:
    """Show ``count`` samples of each domain beside each model's prediction, a domain to a row."""
    rows = []
    for dataset, domain in zip(domains.datasets, domains.domains, strict=True):
        row: list[Captioned] = []
        for index in spread(dataset, count):
            shows = {name: model.show(dataset, index) for name, model in models.items()}
            row += next(iter(shows.values()))[:-1]
            row += [(f'{name}: {show[-1][0]}', show[-1][1]) for name, show in shows.items()]
        (caption, first), *rest = row
        rows.append([(f'{domain["domain"]}, {caption}', first), *rest])
    return sheet(rows, (192, 120))
