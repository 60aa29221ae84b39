"""Records a release for `test_promises.py`: its public surface, and files that users stored.

    PYTHONPATH=CHECKOUT_OF_THE_RELEASE python tests/released/record.py /project format1

The first argument is a new folder to work in, and the stored files hold its path.
"""

import hashlib
import importlib
import inspect
import json
import os
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
from mmengine import Config
from mmengine.registry import Registry
from PIL import Image

import mad_mm
from mad_mm import apis, experiments, registry
from mad_mm.cli.parser import build_parser
from mad_mm.engine import FiniteLossHook

HERE = Path(__file__).absolute().parent
PACKAGES = ('', '.apis', '.cli', '.datasets', '.datasets.classification', '.engine', '.evaluation')
PACKAGES += ('.experiments', '.models', '.models.classification', '.models.foundation', '.nn')
TINY = {
    'segmentation': """
model['backbone'].update(stem_channels=2, base_channels=2)
head.update(in_channels=[2, 4, 8, 16], channels=8)
train_cfg = dict(max_iters=60, val_interval=29)
default_hooks['checkpoint'].update(interval=58, max_keep_ckpts=1)
""",
    'text': """
model['data_preprocessor']['size'] = 16
model['backbone'] = dict(in_channels=16, channels=[8])
head['in_channels'] = 8
train_cfg = dict(max_iters=30, val_interval=30)
""",
}


def arguments(thing):
    """Each argument's name, whether it can be given by position, and its default."""
    if not callable(thing) or not getattr(thing, '__module__', '').startswith('mad_mm'):
        return []
    try:
        found = inspect.signature(thing).parameters.values()
    except ValueError:
        return []
    return [
        [p.name, p.kind != p.KEYWORD_ONLY, None if p.default is p.empty else repr(p.default)]
        for p in found
        if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
    ]


def registered():
    found = {name: one for name, one in vars(registry).items() if isinstance(one, Registry)}
    for one in found.values():
        one.import_from_location()
    return {name: sorted(one.module_dict) for name, one in found.items()}


def flags():
    commands = build_parser()._subparsers._group_actions[0].choices
    return {
        name: sorted(flag for action in parser._actions for flag in action.option_strings)
        for name, parser in commands.items()
    }


def meaning(name):
    content = Config.fromfile(mad_mm.config_path(name)).to_dict()
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def surface():
    modules = [importlib.import_module(f'mad_mm{package}') for package in PACKAGES]
    root = Path(mad_mm.config_path('demo/streets')).parents[1]
    names = sorted(path.relative_to(root).as_posix()[:-3] for path in root.rglob('*.py'))
    return dict(
        names={m.__name__: {n: arguments(getattr(m, n)) for n in m.__all__} for m in modules},
        registered=registered(),
        flags=flags(),
        configs={name: meaning(name) for name in names},
    )


def draw():
    random = np.random.default_rng(0)
    for domain, light in (('day', 200), ('night', 120)):
        rows = ['text,label']
        for number in range(10):
            mask = np.hypot(*(np.indices((32, 32)) - random.integers(8, 24, (2, 1, 1)))) < 9
            for part, pixels in (('images', light * mask + 20), ('labels', mask)):
                Path(domain, part).mkdir(parents=True, exist_ok=True)
                Image.fromarray(pixels.astype(np.uint8)).save(f'{domain}/{part}/{number}.png')
            kind = ('odd', 'even')[number % 2]
            for task in ('images', 'points'):
                Path(f'{domain}_{task}', kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(mask).save(f'{domain}_images/{kind}/{number}.png')
            np.save(f'{domain}_points/{kind}/{number}.npy', random.integers(9, size=(8, 3)))
            rows += [f'{word} {domain} {number},{word}' for word in ('good', 'bad')]
        Path(f'{domain}_text.csv').write_text('\n'.join(rows))


def stored():
    draw()
    ends = dict(segmentation='', images='_images', points='_points', text='_text.csv')
    for task, end in ends.items():
        places = dict(source=f'day{end}', targets=[f'night{end}'])
        classes = None if end else ['ground', 'disc']
        path = apis.init(f'{task}.py', task=task, classes=classes, pretrained=False, **places)
        path.write_text(path.read_text() + TINY.get(task, ''))
    apis.train('segmentation.py', work_dir='finished', seed=0)
    apis.export('segmentation.py', next(Path('finished').glob('best*')), 'export')
    apis.predict('export/model.py', 'export/model.pth', 'night/images', 'predicted')
    experiments.sweep(['text.py'], 'sweep', seeds=2)
    experiments.report('sweep')

    def crash(self, runner, *args, **kwargs):
        if runner.iter == 58:
            raise InterruptedError

    FiniteLossHook.after_train_iter = crash
    with suppress(InterruptedError):
        apis.train('segmentation.py', work_dir='stopped', seed=0)


if __name__ == '__main__':
    folder, name = sys.argv[1:]
    os.makedirs(folder)
    os.chdir(folder)
    lines = (f'{json.dumps(key)}: {json.dumps(value)}' for key, value in surface().items())
    (HERE / f'{name}.json').write_text('{\n' + ',\n'.join(lines) + '\n}\n')
    stored()
    with zipfile.ZipFile(HERE / f'{name}.zip', 'w', zipfile.ZIP_DEFLATED) as archive:
        for path in sorted(filter(Path.is_file, Path().rglob('*'))):
            if path.suffix not in ('.log', '.txt') and 'jobs' not in path.parts:  # Machines' logs.
                archive.write(path)
