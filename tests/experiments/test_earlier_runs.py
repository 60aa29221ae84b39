"""A sweep never mixes runs of other settings or other data, and redoes what is not whole."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from mad_mm import UserError
from mad_mm.apis import train
from mad_mm.datasets import SegFolderDataset, digests
from mad_mm.experiments import report, sweep
from tests.helpers import discs, dumped, save, snapshot, stock_project


@pytest.fixture(scope='module')
def swept(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp('swept'))
        discs('data/train', 4)
        discs('data/far', 2)
        config = stock_project(1, val_dataloader=None, val_cfg=None, val_evaluator=None)
        config.test_dataloader.dataset.data_prefix = dict(
            img_path='far/images', seg_map_path='far/labels'
        )
        sweep([dumped(config, 'my.py')], 'out', seeds=1)
    return folder


@pytest.fixture
def run(swept):
    shutil.copytree(swept, '.', dirs_exist_ok=True)
    return Path('out/my/data/seed0')


@pytest.mark.parametrize(('part', 'named'), [('train', 'the source'), ('far', 'data')])
def test_relabelled_masks_are_refused(run, part, named):
    save(f'data/{part}/labels/01.png', np.ones((64, 96), np.uint8))
    before = snapshot('out')
    with pytest.raises(UserError, match=f'the content of {named} has changed'):
        sweep(['my.py'], 'out', seeds=2)
    assert snapshot('out') == before

    train('my.py', seed=1, work_dir=run.with_name('seed1'))
    manifest = json.loads(Path('out/sweep.json').read_text())
    manifest['cells'][0]['seeds'] = [0, 1]
    Path('out/sweep.json').write_text(json.dumps(manifest))
    with pytest.raises(UserError, match=f'cannot be pooled.*the content of {named} has changed'):
        report('out')


@pytest.mark.parametrize(
    'removed', [[], ['*.pth', 'last_checkpoint'], ['sweep.json'], ['sweep.json', 'my.py']], ids=str
)
@pytest.mark.parametrize('change', [{'optim_wrapper.optimizer.lr': 1}, {'load_from': 'other.pth'}])
def test_a_changed_setting_is_refused_whatever_was_deleted(run, removed, change):
    for path in [path for name in removed for path in Path('out').rglob(name)]:
        path.unlink()
    with pytest.raises(UserError, match='holds runs of my with other settings'):
        sweep(['my.py'], 'out', seeds=2, cfg_options=change)


def test_a_lost_list_is_made_again_and_cut_short_results_are_run_again(run, capsys):
    whole = (run / 'results.json').read_bytes()
    os.truncate(run / 'results.json', len(whole) // 2)
    os.remove('out/sweep.json')
    sweep(['my.py'], 'out', seeds=1)
    assert '0 are finished' in capsys.readouterr().out
    assert (run / 'results.json').read_bytes() == whole


def test_one_target_is_not_repeated_as_the_mean(run):
    report('out')
    assert '|Method|data|\n' in Path('out/report.md').read_text().replace(' ', '')
    assert 'Mean' not in Path('out/report.csv').read_text()


def test_the_digest_follows_content_and_reads_little_of_a_large_set(monkeypatch):
    def digest(root):
        return digests.content_digest(SegFolderDataset(data_root=root, classes=['a', 'b']))

    discs('here', 2, sizes=[(300, 300)])
    assert digest('here') == digest(shutil.copytree('here', 'there'))
    for limit, kind, seen in ((2**30, 'images', True), (0, 'images', False), (0, 'labels', True)):
        monkeypatch.setattr(digests, '_WHOLE_BYTES', limit)
        path, before = Path('here', kind, '00.png'), digest('here')
        content = bytearray(path.read_bytes())
        content[len(content) // 4] ^= 1
        path.write_bytes(content)
        assert (digest('here') != before) == seen
