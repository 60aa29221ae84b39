"""The feature cache and its store, apart from any model."""

import errno
import multiprocessing
import os
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from mad_mm.models.foundation.cache import FeatureCache, digest
from mad_mm.models.foundation.store import Store


def assert_fetches(inputs):
    assert_close(FeatureCache().fetch('key', inputs, lambda x: [2 * x]), [2 * inputs])


def files(folder):
    return [path for path in Path(folder).rglob('*') if path.is_file()]


@pytest.mark.parametrize('start', [0, 20_000])
def test_an_entry_with_zeroed_bytes_is_computed_again_and_mended(start):
    assert_fetches(inputs := torch.ones(1, 10_000))
    [entry] = files('cache')
    with entry.open('rb+') as file:
        file.seek(start)
        file.write(bytes(64))
    assert_fetches(inputs)
    assert_close(FeatureCache().fetch('key', inputs, None), [2 * inputs])


@pytest.mark.parametrize('fault', ['no folder', errno.ENOSPC, errno.EROFS])
def test_a_cache_that_fails_is_left_alone_with_one_warning(fault, monkeypatch, capsys):
    def refuse(*args):
        raise OSError(fault, 'refused')

    if fault == 'no folder':
        Path('cache').touch()
    else:
        monkeypatch.setattr(Path, 'write_bytes', refuse)
    for _ in range(2):
        assert_fetches(torch.randn(3, 4))
    assert capsys.readouterr().out.count('Going on without it') == 1


def test_what_a_dead_process_had_begun_is_computed(monkeypatch):
    monkeypatch.setattr(Store, 'claim', lambda self, name: False)
    assert_fetches(torch.randn(3, 4))
    assert len(files('cache')) == 3


def test_several_writers_never_show_a_reader_a_part_of_an_entry():
    def work(number):
        for _ in range(50):
            store.write(name, bytes([number]) * 200_000)
            content = store.read(name)
            assert (len(content), len(set(content))) == (200_000, 1)

    store, name = Store(Path('store')), digest('one')
    context = multiprocessing.get_context('fork')
    writers = [context.Process(target=work, args=[number]) for number in range(3)]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 3
    assert len(files('store')) == 1


def test_past_its_limit_the_store_drops_the_oldest():
    store, names = Store(Path('store'), limit=3500), [digest(number) for number in range(6)]
    for second, name in enumerate(names):
        store.write(name, bytes(1000))
        os.utime(next(Path('store').rglob(f'{name}*')), (second, second))
    assert [bool(store.read(name)) for name in names] == [False] * 3 + [True] * 3
