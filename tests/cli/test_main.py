import os
from pathlib import Path

import pytest
from mmengine import Config

from mad_mm.cli import main
from tests.helpers import REPO, dumped, python, text_project, tiny_config

NO_OPENMMLAB = "import sys; sys.modules.update(dict.fromkeys(['mmengine', 'mmcv', 'mmseg']))\n"


def test_help_and_nn_need_no_openmmlab():
    code = "import mad_mm.nn; from mad_mm.cli import main; main(['--help'])"
    assert 'train' in python('-c', NO_OPENMMLAB + code)
    code = "from mad_mm.cli import main; sys.exit(main(['train', 'mad/dsu_gta2city']))"
    assert 'mad-mm doctor' in python('-c', NO_OPENMMLAB + code, status=2)


def test_the_train_script(streets):
    config = dumped(tiny_config(streets))
    printed = python(REPO / 'tools/train.py', config, '--steps', 2, '--cfg-options', 'work_dir=w')
    assert 'Model' in ''.join(printed.splitlines()[:3]) and 'stage two from step 2' in printed
    assert 'Warning' not in printed and '\r' not in printed
    assert main(['test', config, 'w/iter_2.pth']) == 0


def test_missing_data_says_what_goes_where(capsys):
    assert main(['train', 'mad/dsu_gta2city', '--data-root', 'nowhere']) == 2
    message = capsys.readouterr().err
    assert all(
        part in message for part in ('nowhere/gta5', 'images/00001.png', 'https://', '--data')
    )
    assert not Path('work_dirs').exists()


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        ('train mad/dsu_gtacity', 'mad/dsu_gta2city'),
        ('train broken.py', 'broken.py: SyntaxError'),
        ('train config.py --cfg-options model.decode_head.type=NoHead', 'NoHead is not in'),
        ('train config.py --cfg-options model.backbone.deep=3', "argument 'deep'"),
        ('train config.py --cfg-options optim_wrapper.optimizer.type=Sgd', 'Sgd is not in'),
        ('train config.py --cfg-options model.decode_head.num_classes=3', 'has 19 classes'),
        ('train config.py --data cityscapes=nowhere', 'no folder leftImg8bit/val'),
        ('train config.py --launcher pytorch', 'WORLD_SIZE'),
        ('train config.py --work-dir broken.py', 'cannot be a work folder'),
        ('test config.py absent.pth', 'no such checkpoint'),
    ],
)
def test_a_mistake_gives_status_two_and_a_few_lines(streets, capsys, arguments, message):
    dumped(tiny_config(streets))
    Path('broken.py').write_text('model = dict(')
    assert main(arguments.split()) == 2
    error = capsys.readouterr().err
    assert message in error and len(error.splitlines()) <= 5


def test_a_byte_order_mark_and_braces_in_a_name_survive_training_and_export():
    name = '{{fileDirname}} {{$HOME:x}} {{_base_.a}}'
    base = Path(text_project())
    for path in (base, Path('home.csv'), Path('away.csv')):
        spelled = name.replace('{', r'\x7b') if path == base else name
        path.write_text(path.read_text().replace('negative', spelled), 'utf-8-sig')
    Path('child.py').write_text("_base_ = 'text.py'", 'utf-8-sig')
    assert main(['train', 'child.py', '--work-dir', 'run']) == 0
    assert main(['test', 'run/child.py', 'run/iter_4.pth']) == 0
    assert Config.fromfile('run/child.py').classes[0] == name


def test_a_work_folder_may_be_beyond_the_locale():
    for path in (text_project(), 'home.csv', 'away.csv'):
        Path(path).write_text(Path(path).read_text().replace('negative', '差'), 'utf-8')
    ascii_only = dict(os.environ, LC_ALL='C', PYTHONCOERCECLOCALE='0', PYTHONUTF8='0')
    script = (
        'import sys; from mad_mm.cli import main; '
        "sys.exit(main(sys.argv[1:]) or main([*sys.argv[1:], '--resume']))"
    )
    printed = python('-c', script, 'train', 'text.py', '--work-dir', '实验', env=ascii_only)
    assert 'Resuming after step 4' in printed and 'Traceback' not in printed
    assert Path('实验/last_checkpoint').read_text('utf-8').endswith('实验/iter_4.pth')
