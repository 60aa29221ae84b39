"""Which mask belongs to which image: by the same name in two folders, or by patterns."""

import posixpath
from collections.abc import Sequence
from pathlib import Path

from mad_mm.datasets.listing import normal, split_extension, walk
from mad_mm.datasets.patterns import Key, Pattern
from mad_mm.datasets.segmentation.labels import is_drawing
from mad_mm.datasets.survey import Sample
from mad_mm.errors import UserError
from mad_mm.formats.base import ImageFormat
from mad_mm.formats.pictures import Picture
from mad_mm.formats.polygons import drawings

Found = dict[str, Sample]
"""By a sample's name, its ``img_path`` or else its ``seg_map_path`` and what goes with that."""


def extensions() -> list[str]:
    """Return the extensions of the images and masks that a pattern may find."""
    return [*ImageFormat.suffixes(), '.gif']


def by_folders(
    folders: tuple[Path, Path], image_suffix: str, label_suffixes: list[str]
) -> tuple[Found, Found]:
    """Return the images and the masks in two folders, named without their suffixes."""
    images = _by_name(folders[0], [image_suffix], ImageFormat.suffixes())
    labels = _by_name(folders[1], label_suffixes, Picture.SUFFIXES)
    return (
        {name: dict(img_path=path) for name, (path, _) in images.items()},
        {name: dict(seg_map_path=path, suffix=end) for name, (path, end) in labels.items()},
    )


def by_patterns(
    root: Path, images: Sequence[Pattern], masks: Sequence[Pattern], others: Sequence[Pattern]
) -> tuple[Found, Found]:
    """Return the images and the masks that pairs of patterns find, named after the images.

    Args:
        others: Files that are no images, though a pattern of ``images`` matches them.
    """
    shared = posixpath.commonpath([one.folder for one in images])
    found: tuple[Found, Found] = {}, {}
    for image, mask in zip(images, masks, strict=True):
        listed = is_drawing(mask.text) and not mask.wildcards
        if not listed and image.wildcards != mask.wildcards:
            raise UserError(f'{image.text} and {mask.text} must have the same wildcards.')
        pictures = _by_key(root, image, [*masks, *others])
        names = {key: stem.removeprefix(shared).lstrip('/') for key, (stem, _) in pictures.items()}
        found[0].update({names[key]: dict(img_path=path) for key, (_, path) in pictures.items()})
        if listed:
            files = {path: names[key] for key, (_, path) in pictures.items()}
            found[1].update(_listed(root / image.folder, files, str(root / mask.text)))
            continue
        for key, (stem, path) in _by_key(root, mask, ()).items():
            found[1][names.get(key, f'/{stem}')] = dict(seg_map_path=path, suffix='')
    return found


def _by_key(root: Path, pattern: Pattern, others: Sequence[Pattern]) -> dict[Key, tuple[str, str]]:
    found: dict[Key, tuple[str, str]] = {}
    for key, stem, path in pattern.find(root, extensions()):
        if all(other.key(stem, split_extension(path)[1]) is None for other in others):
            _refuse_twins(path, found.setdefault(key, (stem, path))[1])
    return found


def _listed(folder: Path, names: dict[str, str], path: str) -> Found:
    """Return the drawings of a COCO file, which names each image by its path or its name alone."""
    places = {normal(Path(file).relative_to(folder).as_posix()): n for file, n in names.items()}
    found = {}
    for item in drawings(path):
        name = places.get(normal(item)) or places.get(normal(item).rpartition('/')[2], f'/{item}')
        if name in found:
            raise UserError(f'{path}: lists two images named {name}. Keep them in their folders.')
        found[name] = dict(seg_map_path=path, suffix='', item=item)
    return found


def _refuse_twins(path: str, other: str) -> None:
    if other != path:
        raise UserError(
            f'{path}: has the same name as {other}, so pairing is ambiguous.\n'
            'Remove or rename one of them.'
        )


def _by_name(
    folder: Path, suffixes: list[str], extensions: Sequence[str]
) -> dict[str, tuple[str, str]]:
    """Give each name its file and suffix. Of several files for a name, the first suffix wins."""
    found: dict[str, dict[str, str]] = {suffix: {} for suffix in suffixes}
    longest_first = sorted(suffixes, key=len, reverse=True)
    for stem, path in walk(folder, extensions):
        suffix = next((s for s in longest_first if stem.endswith(s)), None)
        if suffix is not None:
            _refuse_twins(path, found[suffix].setdefault(stem.removesuffix(suffix), path))
    return {name: (path, s) for s in reversed(suffixes) for name, path in found[s].items()}
