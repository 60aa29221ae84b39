"""Frozen features on disk, each found by the very input that it came from."""

import hashlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from safetensors.torch import load, save
from torch import Tensor

from mad_mm import __version__
from mad_mm.files import cache_dir

_LIMIT_BYTES = 20 * 2**30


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
    """Shared by every run and process. Past 20 GiB, the oldest features go."""

    def __init__(self) -> None:
        from diskcache import Cache

        self.store = Cache(cache_dir() / 'features', size_limit=_LIMIT_BYTES)

    def fetch(
        self, key: str, inputs: Sequence[Any], encode: Callable[[Any], list[Tensor]]
    ) -> list[Tensor]:
        """Return a batch's features. Each is computed alone, so its batch cannot change it."""
        names = [digest(__version__, torch.__version__, key, one) for one in inputs]
        found: dict[str, bytes] = {}
        # The first pass leaves what another process has begun, so that twins share the work.
        for polite, (index, name) in itertools.product((True, False), enumerate(names)):
            content = found.get(name) or self.store.get(name)
            if not content and (not polite or self.store.add(f'begun {name}', 1, expire=60)):
                features = encode(inputs[index : index + 1])
                content = save({str(n): f.cpu().contiguous() for n, f in enumerate(features)})
                self.store.set(name, content)
            found[name] = content
        samples = [load(found[name]) for name in names]
        return [torch.cat([sample[str(n)] for sample in samples]) for n in range(len(samples[0]))]
