"""Turning SIGTERM and Ctrl-C into a request that training answers between two steps."""

import functools
import os
import signal
import threading
from collections.abc import Callable
from typing import Any

from torch.utils.data import DataLoader

_STOPS = (signal.SIGINT, signal.SIGTERM)


class StopRequest:
    """While listening, ``signum`` holds the signal received, or 0. Ctrl-C twice stops at once."""

    def __init__(self) -> None:
        self.signum = 0
        self._previous: dict[int, Any] = {}

    def listen(self, loaders: list[DataLoader]) -> None:
        if threading.current_thread() is not threading.main_thread():
            return
        self._previous = {signum: signal.signal(signum, self._note) for signum in _STOPS}
        for loader in loaders:
            loader.worker_init_fn = functools.partial(_shield_worker, loader.worker_init_fn)

    def _note(self, signum: int, frame: Any) -> None:
        if self.signum == signum == signal.SIGINT:
            raise KeyboardInterrupt
        self.signum = signum

    def close(self) -> None:
        while self._previous:
            signal.signal(*self._previous.popitem())


def _shield_worker(initialise: Callable[[int], None] | None, worker: int) -> None:
    """Terminals and schedulers signal the workers too, which must outlive the present step."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if hasattr(signal, 'sigwaitinfo'):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        threading.Thread(target=_obey_only, args=[os.getppid()], daemon=True).start()
    if initialise:
        initialise(worker)


def _obey_only(parent: int) -> None:
    while signal.sigwaitinfo([signal.SIGTERM]).si_pid != parent:
        pass
    os._exit(0)
