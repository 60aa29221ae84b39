"""The work folder: one run at a time, and no earlier result overwritten."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fasteners import InterProcessLock
from mmengine import Config
from mmengine.dist import is_main_process

from mad_mm.apis.quiet import shown
from mad_mm.errors import UserError
from mad_mm.progress import say

_PRODUCTS = ('iter_*.pth', 'epoch_*.pth', 'best_*.pth', 'last_checkpoint', 'results.json')


@contextmanager
def locked(folder: str | Path) -> Iterator[None]:
    """Hold the folder. The system frees it when the process ends, however that happens."""
    if not is_main_process():
        yield
        return
    lock = InterProcessLock(Path(folder, '.lock'))
    try:
        free = lock.acquire(blocking=False)
    except OSError as error:
        raise UserError(
            f'{folder}: cannot be a work folder ({error.strerror}).\nPass another --work-dir.'
        ) from error
    if not free:
        raise UserError(
            f'{folder}: is in use by another run.\nWait for it, or pass another --work-dir.'
        )
    try:
        yield
    finally:
        lock.release()


def last_checkpoint(folder: str | Path) -> str | None:
    """Return the checkpoint to resume from, also if the folder has been moved or copied."""
    pointer = Path(folder, 'last_checkpoint')
    if not pointer.is_file():
        return None
    path = Path(pointer.read_text(encoding='utf-8').strip())
    return str(Path(folder, path.name) if Path(folder, path.name).is_file() else path)


def set_earlier_run_aside(config: Config) -> None:
    """Move an earlier run's checkpoints and results into a folder of their own."""
    folder = Path(config.work_dir).resolve()
    products = [path for pattern in _PRODUCTS for path in folder.glob(pattern)]
    if not products:
        return
    aside = Path(tempfile.mkdtemp(prefix=time.strftime('earlier_%Y%m%d_%H%M%S_'), dir=folder))
    shutil.copymode(folder, aside)
    for dumped in folder.glob('*.py'):
        shutil.copy(dumped, aside)
    for path in products:
        path.rename(aside / path.name)
        if config.get('load_from') and Path(config.load_from).resolve() == path:
            config.load_from = str(aside / path.name)
    say(f"The earlier run's files are now in {shown(aside)}. (--resume would have continued it.)")
