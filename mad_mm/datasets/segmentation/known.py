"""Recognising a street dataset by its name or by its layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.registry import DATASETS

from mad_mm.datasets.base import default_data_root
from mad_mm.datasets.domains import domain_configs, known_domains
from mad_mm.datasets.segmentation.streets import StreetDataset
from mad_mm.files import absolute


def known_target(
    place: str | Path, data_root: str | Path | None, data: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Return the configs of the known dataset that ``place`` names or holds, if there is one."""
    readers = {n: r for n, r in known_domains().items() if issubclass(r, StreetDataset)}
    root = absolute(place)
    if str(place) in readers and not root.is_dir():
        name = readers[str(place)].FOLDER
        root = absolute(data.get(name) or Path(data_root or default_data_root(), name))
        return [dict(part, data_root=str(root)) for part in domain_configs(str(place), 'test')]
    own = (root / 'images').is_dir() and (root / 'labels').is_dir()
    for name in [root.name] * (root.name in readers) if own else readers:
        parts = [dict(part, data_root=str(root)) for part in domain_configs(name, 'test')]
        built = [DATASETS.build(dict(part, lazy_init=True)) for part in parts]
        if found := [p for p, b in zip(parts, built, strict=True) if b.folders()[1].is_dir()]:
            return found
    return []
