"""``init``: a short, commented config for a user's own data."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mad_mm.apis.quiet import quietly
from mad_mm.apis.starters.classification import READERS, classification_config
from mad_mm.apis.starters.segmentation import segmentation_config
from mad_mm.apis.starters.writing import Place, absolute
from mad_mm.errors import UserError
from mad_mm.files import write_text
from mad_mm.models.foundation.base import check_packages
from mad_mm.progress import say

_MODEL_TASKS = dict(dinov2=('segmentation', 'images'), encoder=('text',))
_FLAG_TASKS = dict(text_column='text', label_column='text', up='points')


@quietly()
def init(
    config: Place,
    *,
    source: Place,
    targets: Sequence[Place],
    task: str = 'segmentation',
    model: str = 'small',
    classes: Sequence[str] | None = None,
    val: Place | None = None,
    pretrained: bool = True,
    label_maps: Mapping[Place, Mapping[Any, str | None]] | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    up: str | None = None,
    data_root: Place | None = None,
    data: Mapping[str, Place] | None = None,
) -> Path:
    """Write the config, and return its path. ``label_maps`` is keyed by the places as given."""
    path = Path(config)
    if path.exists() or path.suffix != '.py':
        raise UserError(f'{path}: exists, or does not end in .py.\nChoose another name.')
    places = [absolute(place).resolve() for place in (source, *filter(None, [val]), *targets)]
    if len(set(places)) < len(places):
        raise UserError(
            'The source, its validation and each target must be different folders or files.'
        )
    given = dict(text_column=text_column, label_column=label_column, up=up)
    reading = {name: value for name, value in given.items() if value}
    for name in reading:
        if task != _FLAG_TASKS[name]:
            raise UserError(f'--{name.replace("_", "-")} is for --task {_FLAG_TASKS[name]}.')

    if model != 'small':
        if task not in _MODEL_TASKS.get(model, ()) or not pretrained:
            raise UserError(
                '--model dinov2 is for segmentation and images, and --model encoder for --task '
                'text. Both are pretrained.'
            )
        check_packages()

    domains = source, val, targets, classes
    if task == 'segmentation':
        text = segmentation_config(
            *domains,
            model=model,
            pretrained=pretrained,
            label_maps=label_maps or {},
            data_root=data_root,
            data=data or {},
        )
    elif task not in READERS:
        raise UserError(f'The task is segmentation, {", ".join(READERS)}, but not {task!r}.')
    elif label_maps:
        raise UserError('--label-map is for segmentation.\nRename the classes in the data.')
    else:
        text = classification_config(
            *domains, task=task, model=model, pretrained=pretrained, reading=reading
        )
    write_text(path, text)
    say(f'Wrote {path}. Next:\n  mad-mm check {path}\n  mad-mm train {path}')
    return path


def parse_label_map(text: str) -> dict[int | str, str | None]:
    """Read ``0=ground,255=disc,128=``. A value with no class is ignored."""
    pairs = [[side.strip() for side in item.split('=', 1)] for item in text.split(',')]
    if any(len(pair) < 2 for pair in pairs) or len(dict(pairs)) < len(pairs):
        raise UserError(f'--label-map {text!r} must be VALUE=CLASS,..., with each value once.')
    return {int(value) if value.isdecimal() else value: name or None for value, name in pairs}
