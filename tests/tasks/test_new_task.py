"""The example that adds a task from outside the package, under every command."""

import json
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from mad_mm.cli import main
from tests.helpers import REPO, forked


def commands():
    shutil.copy(REPO / 'examples/new_task/signals.py', '.')
    drawing = dict(__name__='__main__')
    forked(exec, Path('signals.py').read_text(), drawing)
    for line in (
        'init my.py --task signals --source data/lab --target data/field',
        'check my.py --work-dir checked',
        'train my.py --steps 40 --seed 0 --work-dir run',
        'predict my.py run/iter_40.pth data/field/fast --out predicted',
        'compare my.py --seeds 2 --steps 4 --out compared',
    ):
        assert main(line.split()) == 0, line
    np.save('data/lab/slow/00.npy', np.zeros((2, 2)))
    assert main(['check', 'my.py']) == 2


def test_every_command_works_on_it():
    printed = forked(commands)  # The example registers its names for good.
    assert json.loads(Path('run/results.json').read_text())['domains']['field']['accuracy'] == 100
    rows = Path('predicted/predictions.csv').read_text().splitlines()[1:]
    assert [row.split(',')[1] for row in rows] == ['fast'] * 30
    assert Image.open(next(Path('checked').glob('*.png'))).width > 200
    assert len(json.loads(Path('compared/summary.json').read_text())['records']) == 4
    assert 'slow/00.npy: must hold one row' in printed
