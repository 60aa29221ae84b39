"""The files of an export, which replace an earlier export whole or not at all."""

import io
from collections.abc import Sequence
from pathlib import Path

import torch
from mmengine import Config

from mad_mm.config.plain import plain_config
from mad_mm.console import say
from mad_mm.errors import blame_config
from mad_mm.files import remove_partial_files, write_together
from mad_mm.inference.onnx import check_onnx_packages, to_onnx
from mad_mm.inference.trained import class_meta, load_model
from mad_mm.models.foundation.base import FoundationModel
from mad_mm.outputs import marked, refuse_foreign
from mad_mm.tasks import task_of

_HEADER = '# An exported model. Its weights are in model.pth.\n'


def write_export(
    config: Config, checkpoint: str | Path, out: Path, *, onnx: bool, size: Sequence[int] | None
) -> list[Path]:
    """Write the plain config, its weights and perhaps an ONNX model. Returns their paths."""
    paths = [out / f'model.{suffix}' for suffix in ('py', 'pth', 'onnx')]
    earlier, source = marked(_HEADER.strip())(paths[0]), Path(checkpoint).resolve()
    refuse_foreign(paths, lambda path: earlier and path.resolve() != source)
    if onnx:
        check_onnx_packages()
    with blame_config(config.filename):
        plain = plain_config(config)
    model, meta = load_model(plain, checkpoint)
    if isinstance(model.backbone, FoundationModel):
        plain.model.backbone.update(model.backbone.make_whole())
    classes = class_meta(config, meta)
    graph = to_onnx(model, task_of(config), plain, classes['classes'], size) if onnx else None

    state = {'state_dict': model.state_dict(), 'meta': {'dataset_meta': classes}}
    torch.save(state, weights := io.BytesIO())
    text = _HEADER + plain.pretty_text
    contents = text.encode(), weights.getvalue(), graph  # None removes an earlier graph.
    write_together(dict(zip(paths, contents, strict=True)))
    remove_partial_files(out)
    paths = paths[: 3 if graph else 2]
    say(f'Wrote {", ".join(map(str, paths))}')
    if 'mad_mm' in text:
        say('MMSeg lacks some part of this model, so model.py needs mad-mm installed.')
    return paths
