"""``demo``: the whole pipeline on drawn data, with no download."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.registry import DATASETS
from PIL import Image

from mad_mm.apis.configs import load_config
from mad_mm.apis.pictures import as_picture, colour_mask, sheet
from mad_mm.apis.quiet import quietly, shown
from mad_mm.apis.starting import init
from mad_mm.apis.training import train
from mad_mm.apis.work_dir import locked
from mad_mm.datasets import drawn_streets
from mad_mm.datasets.classification.drawn import write_domain
from mad_mm.datasets.images import read_image
from mad_mm.errors import UserError
from mad_mm.files import write_text
from mad_mm.outputs import free_name, is_our_picture, save_picture
from mad_mm.progress import say

_STEPS = dict(images=48, text=100, points=100)


@quietly()
def demo(
    work_dir: str | Path = 'work_dirs/demo',
    *,
    task: str = 'segmentation',
    steps: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Draw a source and shifted targets, train with MAD, and score them."""
    if task == 'segmentation':
        results = _streets(Path(work_dir), steps, seed)
    elif task in _STEPS:
        results = _classes(
            Path(work_dir, task), task, _STEPS[task] if steps is None else steps, seed
        )
    else:
        raise UserError(f'The task is segmentation, {", ".join(_STEPS)}, but not {task!r}.')
    say('The data is drawn. This shows the pipeline, and is no evidence for the method.')
    return results


def _data_folder(folder: Path) -> Path:
    """Return a folder for the drawn data that is new, or that an earlier demo has marked."""
    drawn = free_name(folder / 'drawn', lambda path: (path / '.demo').is_file())
    write_text(drawn / '.demo', '')
    return drawn


def _classes(folder: Path, task: str, steps: int, seed: int) -> dict[str, Any]:
    with locked(folder), redirect_stdout(io.StringIO()):
        drawn = _data_folder(folder)
        config = drawn / f'{task}.py'
        source = write_domain(task, drawn / 'clean', 100, shifted=False)
        target = write_domain(task, drawn / 'shifted', 40, shifted=True)
        config.unlink(missing_ok=True)
        init(config, task=task, source=source, targets=[target], pretrained=False)
    return train(config, work_dir=folder, steps=steps, seed=seed)


def _streets(folder: Path, steps: int | None, seed: int) -> dict[str, Any]:
    with locked(folder):
        drawn = _data_folder(folder)
        data = {name: drawn / name for name in ('gta5', *drawn_streets.LOOKS)}
        drawn_streets.write_gta5(data['gta5'], 200)
        for number, look in enumerate(drawn_streets.LOOKS, 1):
            drawn_streets.write_cityscapes(data[look], 24, look, seed=number)
    options = {'test_evaluator.output_dir': str(drawn / 'predictions')}
    config = load_config('demo/streets', work_dir=folder, data=data, cfg_options=options)
    results = train(config, steps=steps, seed=seed)

    rows = []
    for dataset in DATASETS.build(config.test_dataloader.dataset).datasets:
        palette = dataset.metainfo['palette']
        for sample in map(dataset.get_data_info, range(2)):
            path = Path(sample['img_path'])
            predicted = drawn / 'predictions' / dataset.domain / path.parent.name / path.name
            label = sample['labels'].read(sample['seg_map_path'])
            rows.append(
                [
                    (f'{dataset.domain}: image', as_picture(read_image(str(path)))),
                    ('label', colour_mask(label, palette)),
                    ('prediction', colour_mask(np.asarray(Image.open(predicted)), palette)),
                ]
            )
    picture = free_name(folder.absolute() / 'demo.png', is_our_picture)
    save_picture(sheet(rows, (256, 128)), picture)
    say(f'Picture     {shown(picture)}')
    return results
