import os
from pathlib import Path

import pytest
from mmengine.registry import init_default_scope

import mad_mm.models  # noqa: F401
from mad_mm.datasets import drawn_streets


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv('MAD_MM_CACHE', str(tmp_path / 'cache'))
    monkeypatch.chdir(tmp_path)
    init_default_scope('mmseg')


@pytest.fixture(scope='session')
def streets(tmp_path_factory):
    """A data root with drawn scenes as gta5/ and cityscapes/."""
    root = tmp_path_factory.mktemp('streets')
    drawn_streets.write_gta5(root / 'gta5', 12)
    drawn_streets.write_cityscapes(root / 'cityscapes', 5, 'fog')
    return root


@pytest.fixture(scope='session')
def real_data():
    if not os.environ.get('MAD_MM_DATA'):
        pytest.skip('MAD_MM_DATA is not set')
    return Path(REAL_DATA)


REAL_DATA = os.path.abspath(os.environ.get('MAD_MM_DATA', ''))
