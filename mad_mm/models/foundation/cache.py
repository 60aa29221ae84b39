"""Frozen features on disk, each found by the very input that it came from."""

import functools
import hashlib
import itertools
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor

from mad_mm import __version__
from mad_mm.console import say
from mad_mm.files import cache_dir

_LIMIT_BYTES = 20 * 2**30
_FORMAT = 2  # The first had no checksums, and could hold features that a hook had changed.
_given_up: set[Path] = set()


def digest(*values: Any) -> str:
    """Hash tensors by their content, and anything else by its text."""
    total = hashlib.sha256()
    for value in values:
        if isinstance(value, Tensor):
            total.update(ascii((value.shape, value.dtype)).encode())
            total.update(value.detach().cpu().flatten().view(torch.uint8).numpy().data)
        else:
            total.update(ascii(value).encode())
    return total.hexdigest()


class FeatureCache:
    """Shared by every run and process. Past 20 GiB, the oldest features go.

    A damaged entry is computed again. A cache that fails is left alone, and the features are the
    same without it.
    """

    def __init__(self) -> None:
        self.folder = cache_dir() / 'features'

    @functools.cached_property
    def store(self) -> Any:
        from diskcache import Cache

        return Cache(self.folder, size_limit=_LIMIT_BYTES)

    def fetch(
        self, key: str, inputs: Sequence[Any], encode: Callable[[Any], list[Tensor]]
    ) -> list[Tensor]:
        """Return a batch's features. Each is computed alone, so its batch cannot change it."""
        names = [digest(_FORMAT, __version__, torch.__version__, key, one) for one in inputs]
        found: dict[str, bytes] = {}
        # The first pass leaves what another process has begun, so that twins share the work.
        for polite, (index, name) in itertools.product((True, False), enumerate(names)):
            content = found.get(name) or self._read(name)
            if not content and (not polite or self._ask('add', f'begun {name}', 1, expire=60)):
                features = encode(inputs[index : index + 1])
                content = save({str(n): f.cpu().contiguous() for n, f in enumerate(features)})
                self._ask('set', name, _checksum(name, content) + content)
            found[name] = content
        samples = [load(found[name]) for name in names]
        return [torch.cat([sample[str(n)] for sample in samples]) for n in range(len(samples[0]))]

    def _read(self, name: str) -> bytes:
        """Return an entry's content, which is empty if the entry is missing or damaged."""
        entry = self._ask('get', name)
        if not isinstance(entry, bytes):
            return b''
        content = entry[4:]
        return content if entry[:4] == _checksum(name, content) else b''

    def _ask(self, method: str, *args: Any, **kwargs: Any) -> Any:
        """Call the store. From its first failure in this process on, the answer is None."""
        if self.folder in _given_up:
            return None
        try:
            return getattr(self.store, method)(*args, **kwargs)
        except Exception as error:  # A damaged database can raise anything.
            _given_up.add(self.folder)
            say(
                f'Warning: the feature cache {self.folder} cannot be used ({error}). Going on '
                'without it, which is only slower.\nDelete it, or set MAD_MM_CACHE to a folder '
                'that has room and can be written to.'
            )
            return None


def _checksum(name: str, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(name.encode())).to_bytes(4, 'big')
