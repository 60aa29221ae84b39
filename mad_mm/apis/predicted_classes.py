"""What ``predict`` reads and writes for a classifier."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from mad_mm.apis.inputs import named_files
from mad_mm.apis.quiet import shown
from mad_mm.datasets.classification.amazon import dense_row, read_svmlight
from mad_mm.datasets.classification.tables import TABLE_EXTENSIONS, read_table
from mad_mm.datasets.listing import IMAGE_EXTENSIONS, read_text
from mad_mm.datasets.survey import Sample
from mad_mm.errors import UserError
from mad_mm.files import write_csv
from mad_mm.outputs import marked, refuse_among_inputs, refuse_foreign
from mad_mm.progress import say, track

_EXTENSIONS = dict(
    images=IMAGE_EXTENSIONS,
    points=('.npy',),
    text=('.txt', *TABLE_EXTENSIONS),
    counts=('.svmlight',),
)
_HEADER = ('input', 'predicted_class', 'probability')
_BATCH = 32


def read_inputs(task: str, inputs: Sequence[str | Path], text_column: str) -> Iterator[Sample]:
    """Yield each sample in these files and folders. A table holds one in each row."""
    for name, path in named_files(inputs, _EXTENSIONS[task]).items():
        if task in ('images', 'points'):
            yield {'name': name, 'img_path' if task == 'images' else 'points_path': path}
        elif task == 'counts':
            counts, _, lines = read_svmlight(Path(path))
            for row, line in enumerate(lines):
                yield {'name': f'{name}:{line}', 'counts': dense_row(counts, row)}
        elif Path(path).suffix.lower() == '.txt':
            yield {'name': name, 'text': read_text(path)}
        else:
            for line, [text] in read_table(Path(path), [text_column]):
                yield {'name': f'{name}:{line}', 'text': text}


def write_classes(
    infer: Callable[[list[Sample]], list[Any]],
    classes: list[str],
    samples: list[Sample],
    out: str | Path | None,
    read: Sequence[Path],
) -> dict[str, str]:
    """Write ``predictions.csv``, or print it where there is no ``out``. Returns classes by name."""
    path = Path(out or '', 'predictions.csv')
    if out:
        refuse_among_inputs([path], read, '--out')
        refuse_foreign([path], marked(','.join(_HEADER)))
    for sample in samples:
        if not sample.get('text', 'none').strip():
            raise UserError(f'{sample["name"]!r}: has no text.\nFill it in, or remove it.')
    rows, starts = [], range(0, len(samples), _BATCH)
    for start in track(starts, 'Predicting', len(starts)):
        batch = samples[start : start + _BATCH]
        for sample, found in zip(batch, infer(batch), strict=True):
            chance = round(float(found.pred_score.max()), 4)
            rows.append((sample['name'], classes[found.pred_label], chance))
    if out:
        write_csv(path, [_HEADER, *rows])
        say(f'Wrote {len(rows):,} prediction(s) to {shown(path.absolute())}.')
    else:
        say('\n'.join(f'{label}\t{chance:.2f}\t{name}' for name, label, chance in rows))
    return {name: label for name, label, _ in rows}
