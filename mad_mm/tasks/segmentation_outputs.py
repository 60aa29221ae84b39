"""What ``predict`` writes for segmentation: masks, overlays and confidence maps."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from mad_mm.console import Progress, say, shown
from mad_mm.datasets.segmentation.street_classes import LABEL_ID
from mad_mm.datasets.survey import Sample
from mad_mm.errors import UserError, abridge
from mad_mm.formats.base import ImageFormat
from mad_mm.formats.video import recording
from mad_mm.outputs import is_our_picture, save_picture
from mad_mm.tasks.base import Options, Trained, refuse_outputs_in_the_way
from mad_mm.viz.overlays import overlaid
from mad_mm.viz.pictures import viewable


class MaskWriter:
    """Writes below ``out``. A video's masks go into a folder, with a file for each frame."""

    def __init__(self, model: Trained, out: Path, options: Options) -> None:
        self.model, self.out = model, out
        self.kinds = ['masks', *['confidence'] * bool(options.get('confidence'))]
        self.values = _values(model.classes, options.get('label_ids', False))

    def write(self, inputs: Sequence[Path]) -> dict[str, Path]:
        """Predict for these files and folders, and return where each file's masks are."""
        files = self.model.inputs.files(inputs)
        paths = [self._place(kind, file) for file in files for kind in (*self.kinds, 'overlays')]
        frames = [frame for path in filter(Path.is_dir, paths) for frame in path.glob('[0-9]*.png')]
        refuse_outputs_in_the_way([*paths, *frames], _may_be_replaced, self.model, inputs)
        total = sum(file['count'] for file in files)
        with closing(Progress('Predicting', total, always=True)) as self._progress:
            for file in files:
                (self._video if 'rate' in file else self._image)(file)
        masks, overlays = (shown(self.out / kind) for kind in ('masks', 'overlays'))
        say(f'Wrote {self._progress.done:,} mask(s) to {masks}, and overlays to {overlays}.')
        return {file['img_path']: self._place('masks', file) for file in files}

    def _place(self, kind: str, file: Sample) -> Path:
        overlay = '.mp4' if 'rate' in file else '.png'
        ending = overlay if kind == 'overlays' else file.get('suffix', '')
        return self.out / kind / (file['name'] + ending)

    def _predicted(self, file: Sample) -> Iterator[tuple[np.ndarray, np.ndarray, list[np.ndarray]]]:
        """Yield each image, its labels, and a map of each kind."""
        for sample in map(self.model.load, self.model.inputs.images(file)):
            [found] = self.model.answer([sample], confidence='confidence' in self.kinds)
            maps = [found.labels if self.values is None else self.values[found.labels]]
            maps += [cv2.convertScaleAbs(found.confidence, alpha=255) for _ in self.kinds[1:]]
            labels, found = found.labels, None  # type: ignore[assignment]  # A scene's is large.
            yield sample.pop('img'), labels, maps
            self._progress.advance()

    def _painted(self, image: np.ndarray, labels: np.ndarray, **options: Any) -> np.ndarray:
        return overlaid(viewable(image), labels, self.model.classes, self.model.palette, **options)

    def _image(self, file: Sample) -> None:
        path, confidences = file['img_path'], []

        def masks() -> Iterator[np.ndarray]:
            for page, (image, labels, (mask, *others)) in enumerate(self._predicted(file)):
                if page == file['count'] // 2:
                    image = self._painted(image, labels)
                    save_picture(Image.fromarray(image), self._place('overlays', file))
                confidences.extend(others)
                yield mask

        ImageFormat.of(path).save_masks(masks(), path, self._place('masks', file))
        if confidences:
            ImageFormat.of(path).save_masks(confidences, path, self._place('confidence', file))

    def _video(self, file: Sample) -> None:
        written = set()
        with recording(self._place('overlays', file), file['rate']) as add:
            for number, (image, labels, maps) in enumerate(self._predicted(file)):
                add(self._painted(image, labels, every=True))
                written.add(name := f'{number:06}.png')
                for kind, values in zip(self.kinds, maps, strict=True):
                    save_picture(Image.fromarray(values), self._place(kind, file) / name)
        for kind in self.kinds:  # An earlier video of this name may have been longer.
            for frame in self._place(kind, file).glob('[0-9]' * 6 + '.png'):
                if frame.name not in written and is_our_picture(frame):
                    frame.unlink()


def _may_be_replaced(path: Path) -> bool:
    return (path.is_dir() and path.suffix not in ('.png', '.mp4')) or is_our_picture(path)


def _values(classes: list[str], label_ids: bool) -> np.ndarray | None:
    """Return the value that stands for each class in a mask, unless it is the class's position."""
    if not label_ids:
        return None
    if foreign := [name for name in classes if name not in LABEL_ID]:
        raise UserError(f'--label-ids is for the classes of Cityscapes, not {abridge(foreign)}.')
    return np.array([LABEL_ID[name] for name in classes], np.uint8)
