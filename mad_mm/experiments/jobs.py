"""Starting a sweep's jobs, here or on Slurm, and following them."""

import os
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import submitit
import torch

from mad_mm.apis.work_dir import last_checkpoint
from mad_mm.engine.signals import StopRequest
from mad_mm.errors import Interrupted, UserError
from mad_mm.experiments.worker import Run, work
from mad_mm.progress import Progress

_MINUTES = 365 * 24 * 60  # The local executor insists on a limit.


def run_all(runs: Sequence[Run], folder: Path, jobs: int, slurm: Mapping[str, Any] | None) -> None:
    """Return when each run has finished or failed. Jobs that die or time out are replaced."""
    progress = Progress('Runs', len(runs), always=True)
    while pending := [run for run in runs if run.is_pending()]:
        before = _marks(pending)
        with closing(StopRequest()) as stop:
            stop.listen([])
            started = _submit(pending, folder / 'jobs', min(jobs, len(pending)), slurm)
            active = True
            while active and not stop.signum:
                time.sleep(1)
                active = not all(job.done() for job in started)
                for _ in range(sum(map(Run.is_finished, runs)) - progress.done):
                    progress.advance()
        if stop.signum:
            for job in started:
                job.cancel()
            raise Interrupted('The jobs are stopped. The same command goes on.', stop.signum)
        if _marks(pending) == before:
            raise UserError(
                f'The jobs ended with no run done.\nSee their logs in {folder / "jobs"}.'
            )
    progress.close()


def _marks(runs: Sequence[Run]) -> list[Any]:
    """Return what changes when any of the runs gets further."""
    return [(run.is_pending(), last_checkpoint(run.folder)) for run in runs]


def _submit(runs: list[Run], logs: Path, jobs: int, slurm: Mapping[str, Any] | None) -> list[Any]:
    if slurm is not None:
        return _submit_to_slurm(runs, logs, jobs, slurm)
    executor, count = submitit.LocalExecutor(logs), torch.cuda.device_count()
    gpus = os.environ.get('CUDA_VISIBLE_DEVICES', ','.join(map(str, range(count)))).split(',')
    threads = max(1, torch.get_num_threads() // jobs)
    executor.update_parameters(timeout_min=_MINUTES)
    return [
        executor.submit(work, runs, sys.path, threads, gpus[n % len(gpus)]) for n in range(jobs)
    ]


def _submit_to_slurm(
    runs: list[Run], logs: Path, jobs: int, options: Mapping[str, Any]
) -> list[Any]:
    if not shutil.which('srun'):
        raise UserError('--slurm is given, but there is no srun here.\nRun it on a login node.')
    try:
        executor = submitit.SlurmExecutor(logs)
        executor.update_parameters(**{'job_name': 'mad-mm', 'time': 24 * 60, **options})
        return executor.map_array(work, [runs] * jobs, [sys.path] * jobs)
    except (ValueError, submitit.core.utils.FailedJobError) as error:
        raise UserError(f'Slurm took no job: {error}\nCorrect the options of --slurm.') from error
