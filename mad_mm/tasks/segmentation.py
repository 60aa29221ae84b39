"""Images with a class for each pixel."""

import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from PIL import Image
from torch import Tensor

from mad_mm.console import say, shown, track
from mad_mm.datasets.base import DomainDataset
from mad_mm.datasets.configs import all_datasets, uses_our_loaders
from mad_mm.datasets.segmentation import drawn_streets, street_classes
from mad_mm.datasets.segmentation.known import known_target
from mad_mm.datasets.segmentation.street_classes import LABEL_ID
from mad_mm.datasets.survey import Depth, Finding, Sample
from mad_mm.datasets.unlabelled import named_files
from mad_mm.errors import BrokenFileError, UserError, abridge
from mad_mm.files import absolute
from mad_mm.formats import image_size
from mad_mm.formats.base import ImageFormat
from mad_mm.models.configs import bare
from mad_mm.outputs import is_our_picture, save_picture
from mad_mm.tasks.base import (
    Demo,
    OnnxInput,
    Options,
    Place,
    Request,
    Starter,
    Task,
    Trained,
    refuse_outputs_in_the_way,
)
from mad_mm.tasks.images import image_input
from mad_mm.tasks.segmentation_starter import ABOUT_CLASSES, body_text, has_patch_head
from mad_mm.tasks.starting import domain_options, has_weights, listed, split_source, usual_size
from mad_mm.viz.pictures import Captioned, as_picture, colour_mask, overlay, thumbnail

_MASK_MEGAPIXELS = 300


class Segmentation(Task):
    NAME = 'segmentation'
    METRIC = 'mad_mm.DomainIoU'
    MODELS = dict(small='segformer_head_r18', dinov2='dinov2_segmentor')
    FOUNDATION = 'dinov2', 'mad_mm.DINOv2'
    FLAGS = ('label_maps', 'label_ids', 'tta', 'out', 'show', 'show_dir')
    SHOWN = 2

    def recognises(self, config: Config) -> bool:
        return 'head' not in bare(config)

    def discover(self, request: Request) -> Starter:
        if not (classes := request.classes):
            raise UserError(
                'The classes are not named.\nPass --classes a,b,c, in the order of ids.'
            )
        train, val, targets = _domains(request)
        found = [listed(one, classes) for one in (train, val, *targets)]
        height, width = [usual_size(*one) for one in found][0]
        pretrained = request.model != 'small' or (request.pretrained and has_weights())
        network = 'dinov2_patch_head' if has_patch_head(request) else self.MODELS[request.model]
        bases = [f'models/{network}', 'schedules/adamw_short', 'default_runtime']
        body = body_text(request, height, width, count=len(found[0][1]), pretrained=pretrained)
        return Starter(bases, ABOUT_CLASSES, classes, train, val, targets, body)

    def draw(self, folder: Path) -> Demo:
        data = {name: folder / name for name in ('gta5', *drawn_streets.LOOKS)}
        drawn_streets.write_gta5(data['gta5'], 200)
        for number, look in enumerate(drawn_streets.LOOKS, 1):
            drawn_streets.write_cityscapes(data[look], 24, look, seed=number)
        return Demo(dict(plain='demo/plain_streets', robust='demo/robust_streets'), data=data)

    def check(self, dataset: DomainDataset) -> list[Finding]:
        """Read every header, and as many masks as take a few seconds."""
        headers, samples = super().check(dataset), dataset.samples()
        stride = 1 + int(sum(found.pixels for found in headers) / (_MASK_MEGAPIXELS * 1e6))
        for some in (samples[::stride], samples):  # Only all of them can convict a whole domain.
            findings = dataset.survey(some, Depth.LABELS)
            dataset.refuse([found.fault for found in findings if found.fault])
            faults = dataset.whole_faults(np.sum([found.counts for found in findings], 0).tolist())
            if not faults:
                break
        dataset.refuse(faults)
        return headers

    def preview(self, dataset: Any, samples: Sequence[Sample]) -> list[Captioned]:
        pictures = []
        for sample in samples[:: math.ceil(len(samples) / 3)]:
            image, labels = thumbnail(dataset.image(sample)), dataset.label_maps[sample['suffix']]
            mask = labels.read(sample['seg_map_path'], dataset.max_megapixels)
            painted = overlay(image, mask, dataset.metainfo['palette'])
            pictures += [(sample['name'], image), ('label', painted)]
        return pictures

    def show(self, dataset: Any, index: int, predicted: Any, model: Trained) -> list[Captioned]:
        image = dataset.pipeline.transforms[0](dataset.get_data_info(index))['img']
        masks = dict(label=predicted.gt_sem_seg, prediction=predicted.pred_sem_seg)
        painted = [(name, colour_mask(_ids(mask), model.palette)) for name, mask in masks.items()]
        return [('image', thumbnail(image)), *painted]

    def predict(
        self, model: Trained, inputs: Sequence[Path], out: Path | None, options: Options
    ) -> dict[str, Any]:
        """Write ``masks/`` and ``overlays/``, and return each image's mask file."""
        if out is None:
            raise UserError('The masks have nowhere to go.\nPass --out DIR.')
        masks, overlays, limit = out / 'masks', out / 'overlays', options['max_megapixels']
        files = _images(model.config, inputs, limit)
        paths = [folder / f'{name}.png' for name in files for folder in (masks, overlays)]
        refuse_outputs_in_the_way(paths, is_our_picture, model, inputs)
        values = _values(model.classes, options.get('label_ids', False))
        for name, path in track(files.items(), 'Predicting', len(files), always=True):
            sample = dict(img_path=path, max_megapixels=limit)
            image, mask = (
                as_picture(model.load(sample)['img']),
                _ids(model([sample])[0].pred_sem_seg),
            )
            save_picture(Image.fromarray(values[mask]), masks / f'{name}.png')
            save_picture(overlay(image, mask, model.palette), overlays / f'{name}.png')
        say(f'Wrote {len(files):,} mask(s) to {shown(masks)}, and overlays to {shown(overlays)}.')
        return {path: masks / f'{name}.png' for name, path in files.items()}

    def logits(self, model: Any, inputs: Tensor) -> Tensor:
        """Return logits of the inputs' size."""
        meta = dict(img_shape=inputs.shape[2:], ori_shape=inputs.shape[2:])
        return model.encode_decode(inputs, [meta])

    def onnx_input(self, model: Any, config: Config, size: Sequence[int] | None) -> OnnxInput:
        return image_input(model, config, size)


def _domains(request: Request) -> tuple[Options, Options, list[Options]]:
    """Return the configs of the source's two parts and of the targets."""
    given = request.options
    maps = {absolute(place): dict(table) for place, table in given.get('label_maps', {}).items()}
    if unknown := maps.keys() - request.places:
        raise UserError(
            f'--label-map names {unknown.pop()}, which is no --source, --val or --target.'
        )

    def folder(place: Place) -> Options:
        options = domain_options('mad_mm.SegFolderDataset', place, request)
        return dict(options, label_map=maps.get(absolute(place)))

    def target(place: Place) -> list[Options]:
        table = maps.get(absolute(place), {})
        key = 'rename' if table.keys() <= set(street_classes.CLASSES) else 'label_map'
        known = known_target(place, given.get('data_root'), given.get('data', {}))
        return [{**part, key: table} if table else part for part in known] or [folder(place)]

    train, val = split_source(folder(request.source), folder(request.val) if request.val else None)
    return train, val, [part for place in request.targets for part in target(place)]


def _images(config: Config, inputs: Sequence[Path], limit: float) -> dict[str, str]:
    """Return the images by name. One that is damaged or too large is refused by its header."""
    own = [one['img_suffix'] for one in all_datasets(config) if one.get('img_suffix')]
    suffixes = [*ImageFormat.suffixes(), *(Path(f'a{suffix}').suffix.lower() for suffix in own)]
    files = named_files(inputs, list(dict.fromkeys(suffixes)))
    excused = [] if uses_our_loaders(config) else [BrokenFileError]  # Its own loader may read it.
    for path in files.values():
        with suppress(*excused):
            image_size(path, limit)
    return files


def _ids(mask: Any) -> np.ndarray:
    return mask.data[0].long().cpu().numpy()


def _values(classes: list[str], label_ids: bool) -> np.ndarray:
    """Return the value that stands for each class in a mask."""
    if not label_ids:
        return np.arange(len(classes), dtype=np.min_scalar_type(len(classes) - 1))
    if foreign := [name for name in classes if name not in LABEL_ID]:
        raise UserError(f'--label-ids is for the classes of Cityscapes, not {abridge(foreign)}.')
    return np.array([LABEL_ID[name] for name in classes], np.uint8)
