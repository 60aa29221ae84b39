import importlib

import pytest

from mad_mm.moved import MOVED


@pytest.mark.parametrize('old', MOVED)
def test_a_moved_module_still_gives_its_successors_names(old):
    before = vars(importlib.import_module(f'mad_mm.{old}'))
    after = vars(importlib.import_module(f'mad_mm.{MOVED[old].split()[-1]}'))
    assert all(before[name] is after[name] for name in after if not name.startswith('__'))
