"""Inspecting many files at once. Findings are cached outside the data folder."""

import dataclasses
import enum
import hashlib
import json
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from mad_mm import __version__
from mad_mm.errors import BrokenFileError, UserError
from mad_mm.files import cache_dir, write_text
from mad_mm.progress import track

Sample = dict[str, Any]
"""What a reader lists: a ``name``, and the sample's files under keys that end in ``_path``."""

_WORTH_CACHING = 500


class Depth(enum.IntEnum):
    """How much of a sample is read. Each depth includes those before it."""

    HEADERS = 1
    LABELS = 2
    ALL = 3


@dataclasses.dataclass
class Finding:
    """What reading one sample showed. ``counts`` has one entry per class, then the ignored.

    A cloud's ``pixels`` are its points.
    """

    size: str = ''
    pixels: int = 0
    counts: list[int] = dataclasses.field(default_factory=list)
    resized: bool = False
    fault: str = ''
    skippable: bool = False
    note: str = ''


def survey(
    samples: Sequence[Sample],
    inspect: Callable[[Sample], Finding],
    *,
    label: str,
    cache_key: str | None = None,
) -> list[Finding]:
    """Inspect every sample, in parallel. ``cache_key`` holds all but the files that matters."""
    cache = None
    if cache_key is not None and len(samples) >= _WORTH_CACHING:
        cache = cache_dir() / 'surveys' / f'{_digest(samples, cache_key)}.json'
        with suppress(OSError, ValueError):
            return [Finding(*row) for row in json.loads(cache.read_bytes())]

    def attempt(sample: Sample) -> Finding:
        try:
            return inspect(sample)
        except UserError as error:
            return Finding(fault=str(error), skippable=isinstance(error, BrokenFileError))

    pool = ThreadPoolExecutor(min(16, os.cpu_count() or 1))
    try:
        findings = list(track(pool.map(attempt, samples), label, len(samples)))
    finally:
        pool.shutdown(cancel_futures=True)
    if cache:
        with suppress(UserError):  # Without a cache the next start is only slower.
            write_text(cache, json.dumps([list(vars(finding).values()) for finding in findings]))
    return findings


def _digest(samples: Sequence[Sample], key: str) -> str:
    digest = hashlib.sha256(ascii((__version__, key)).encode())
    for sample in samples:
        digest.update(ascii(sample).encode())
        for path in (path for field, path in sample.items() if field.endswith('_path')):
            with suppress(OSError):
                status = os.stat(path)
                digest.update(f'{status.st_size} {status.st_ctime_ns}'.encode())
    return digest.hexdigest()
