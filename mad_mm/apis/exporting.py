"""``export``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mad_mm.config.reading import ConfigLike, read_config
from mad_mm.inference.export import write_export
from mad_mm.runs.quiet import quietly


@quietly()
def export(
    config: ConfigLike,
    checkpoint: str | Path,
    out: str | Path,
    *,
    onnx: bool = False,
    size: Sequence[int] | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Write a plain config and checkpoint, with no trace of MAD or any other training method.

    Args:
        config: The config that the model was trained with.
        checkpoint: Its weights.
        out: The folder for ``model.py`` and ``model.pth``.
        onnx: Adds ``model.onnx``, from preprocessed inputs to logits.
        size: The height and width at which that is traced. It holds if the network fixes its size.
        cfg_options: Settings by their dotted names. They are applied last.

    Returns:
        The files that were written.

    Example:
        >>> [path.name for path in export('reviews.py', 'run/iter_20.pth', 'plain')]
        ['model.py', 'model.pth']
    """
    config = read_config(config, cfg_options)
    return write_export(config, checkpoint, Path(out), onnx=onnx, size=size)
