"""What a sweep's job does: take one unfinished run after another, in one process."""

import dataclasses
import gc
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import torch
from fasteners import InterProcessLock
from mmengine import Config
from mmengine.utils import import_modules_from_strings
from submitit.core.utils import UncompletedJobError

from mad_mm.apis import train
from mad_mm.errors import UserError
from mad_mm.experiments.inspection import inspect_run
from mad_mm.experiments.manifest import ERROR_FILE
from mad_mm.files import write_text


@dataclasses.dataclass
class Run:
    """A config's content and file name, the flags of ``train``, and what to write besides."""

    folder: Path
    config: dict[str, Any]
    filename: str
    flags: dict[str, Any]
    extras: list[str]

    def is_finished(self) -> bool:
        return all((self.folder / name).exists() for name in ('results.json', *self.extras))

    def is_pending(self) -> bool:
        return not (self.is_finished() or (self.folder / ERROR_FILE).exists())


def work(runs: Sequence[Run], paths: Sequence[str], threads: int = 0) -> None:
    """Do each run that no other job has taken. ``paths`` are where custom modules are found."""
    sys.path += [path for path in paths if path not in sys.path]
    if threads:
        torch.set_num_threads(threads)
    gc.freeze()
    for run in filter(Run.is_pending, runs):
        claim = InterProcessLock(run.folder / '.claim')
        if claim.acquire(blocking=False):
            try:
                if run.is_pending():
                    _attempt(run)
            finally:
                claim.release()


def _attempt(run: Run) -> None:
    # Written first, so that a run that kills its process is not tried again and again.
    error_file = run.folder / ERROR_FILE
    write_text(error_file, 'It is still running, or its process died. See console.txt.\n')
    try:
        with (run.folder / 'console.txt').open('a', 1, 'utf-8') as log, redirect_stdout(log):
            _do(run)
    except (KeyboardInterrupt, UncompletedJobError):  # The latter is Slurm's time limit.
        error_file.unlink()
        raise
    except Exception as error:
        cause = (
            str(error) if isinstance(error, UserError) else f'{error!r}\n{traceback.format_exc()}'
        )
        write_text(error_file, f'{cause}\n')
    else:
        error_file.unlink()


def _do(run: Run) -> None:
    config = Config(run.config, format_python_code=False)
    object.__setattr__(config, '_filename', run.filename)
    import_modules_from_strings(**(config.get('custom_imports') or {'imports': []}))
    if not (run.folder / 'results.json').exists():
        results = train(config, work_dir=run.folder, resume=True, **run.flags)
        if 'domains' not in results:
            raise UserError("It wrote no results.json.\nScore with 'IoUMetric' or our metrics.")
    if run.extras:
        inspect_run(config, run.folder, run.flags, run.extras)
