"""``predict``."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mad_mm.config.reading import ConfigLike, read_config
from mad_mm.errors import UserError
from mad_mm.files import absolute
from mad_mm.formats.base import MAX_MEGAPIXELS
from mad_mm.inference.trained import TrainedModel
from mad_mm.runs.quiet import quietly
from mad_mm.tasks import task_of


@quietly()
def predict(
    config: ConfigLike,
    checkpoint: str | Path,
    inputs: str | Path | Sequence[str | Path] = (),
    out: str | Path | None = None,
    *,
    texts: Sequence[str] = (),
    label_ids: bool = False,
    text_column: str | None = None,
    up: str | None = None,
    max_megapixels: float | None = None,
    cfg_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Predict for inputs that have no labels.

    Args:
        config: The config that the model was trained with, or an export's ``model.py``.
        checkpoint: Its weights.
        inputs: Files and folders of what the model was trained on.
        out: The folder for ``masks/`` and ``overlays/``, or for a classifier's
            ``predictions.csv``. Without it, a classifier's answers are printed.
        texts: Texts to classify, with a model of raw text.
        label_ids: Puts Cityscapes' label ids into the masks, in place of positions in the classes.
        text_column: The column of a table that holds the texts. By default it is the source's.
        up: The axis that points up in the clouds, ``'z'`` or ``'y'``. By default, the source's.
        max_megapixels: The size past which an image is refused. By default it is 100.
        cfg_options: Settings by their dotted names. They are applied last.

    Returns:
        Each image's mask file, or each input's class.

    Example:
        >>> predict('reviews.py', 'run/iter_20.pth', texts=['awful, poor and dull'])
        {'awful, poor and dull': 'negative'}
    """
    config = read_config(config, cfg_options)
    places = [absolute(one) for one in ([inputs] if isinstance(inputs, str | Path) else inputs)]
    texts = [texts] if isinstance(texts, str) else texts
    if not (places or texts):
        raise UserError('There is nothing to predict for.\nGive files, folders or --text.')
    task = task_of(config)
    task.refuse_other_flags(texts=texts, label_ids=label_ids)
    limit = max_megapixels or MAX_MEGAPIXELS
    flags = dict(texts=texts, label_ids=label_ids, text_column=text_column, up=up)
    options = {name: value for name, value in flags.items() if value} | {'max_megapixels': limit}
    model = TrainedModel(config, checkpoint)
    return task.predict(model, places, absolute(out) if out else None, options)
