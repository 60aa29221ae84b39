"""Images with a class for each pixel."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from mmengine import Config
from torch import Tensor

from mad_mm.console import say, shown, track
from mad_mm.datasets.base import DomainDataset
from mad_mm.datasets.configs import all_datasets, inference_pipeline, uses_our_loaders
from mad_mm.datasets.segmentation import drawn_streets
from mad_mm.datasets.segmentation.street_classes import LABEL_ID
from mad_mm.datasets.survey import Depth, Finding, Sample
from mad_mm.datasets.unlabelled import named_files
from mad_mm.errors import BrokenFileError, UserError, abridge
from mad_mm.formats import image_header, image_size, pages_of
from mad_mm.formats.base import ImageFormat
from mad_mm.models.configs import bare
from mad_mm.outputs import is_our_picture, save_picture
from mad_mm.tasks.base import (
    Demo,
    OnnxInput,
    Options,
    Request,
    Starter,
    Task,
    Trained,
    refuse_outputs_in_the_way,
)
from mad_mm.tasks.images import image_input
from mad_mm.tasks.segmentation_data import Folders
from mad_mm.tasks.segmentation_plan import plan_for
from mad_mm.tasks.segmentation_starter import ABOUT_CLASSES, body_text
from mad_mm.tasks.starting import has_weights, suggest_turns
from mad_mm.viz.pictures import Captioned, as_picture, colour_mask, overlay, thumbnail

_MASK_MEGAPIXELS = 300


class Segmentation(Task):
    NAME = 'segmentation'
    METRIC = 'mad_mm.DomainIoU'
    MODELS = dict(small='segformer_head_r18', unet='unet', dinov2='dinov2_patch_head')
    FOUNDATION = 'dinov2', 'mad_mm.DINOv2'
    FLAGS = (
        'masks',
        'images',
        'masks_follow',
        'any_way_up',
        'label_maps',
        'label_ids',
        'tta',
        'out',
        'show',
        'show_dir',
    )
    SHOWN = 2

    def recognises(self, config: Config) -> bool:
        return 'head' not in bare(config)

    def discover(self, request: Request) -> Starter:
        found = Folders(request)
        plan = plan_for(request, found.source)
        pretrained = plan.model == 'small' and request.pretrained and has_weights()
        if plan.model == 'unet' and request.model != 'unet':
            say("The classes are thinner than the small model's stride, so the model is a U-Net.")
        suggest_turns(request)
        return Starter(
            bases=[f'models/{self.MODELS[plan.model]}', 'schedules/adamw_short', 'default_runtime'],
            about_classes=ABOUT_CLASSES,
            classes=found.classes,
            source=found.train,
            val=found.val,
            targets=found.targets,
            body=body_text(request, found.source, plan, pretrained=pretrained),
            unlabelled=found.unlabelled,
        )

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
            image = thumbnail(dataset.image(sample))
            painted = overlay(image, dataset.label(sample), dataset.metainfo['palette'])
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
        places = {name: masks / (name + suffix) for name, (_, suffix, _) in files.items()}
        paths = [*places.values(), *(overlays / f'{name}.png' for name in files)]
        refuse_outputs_in_the_way(paths, is_our_picture, model, inputs)
        values = _values(model.classes, options.get('label_ids', False))

        def predicted(name: str, path: str, pages: list[int | None]) -> Iterator[np.ndarray]:
            for page in pages:
                sample = dict(img_path=path, max_megapixels=limit, page=page)
                mask = _ids(model([sample])[0].pred_sem_seg)
                if page == pages[len(pages) // 2]:
                    image = as_picture(model.load(sample)['img'])
                    save_picture(overlay(image, mask, model.palette), overlays / f'{name}.png')
                yield values[mask]

        for name, (path, _, pages) in track(files.items(), 'Predicting', len(files), always=True):
            ImageFormat.of(path).save_masks(predicted(name, path, pages), path, places[name])
        say(f'Wrote {len(files):,} mask(s) to {shown(masks)}, and overlays to {shown(overlays)}.')
        return {path: places[name] for name, (path, *_) in files.items()}

    def logits(self, model: Any, inputs: Tensor) -> Tensor:
        """Return logits of the inputs' size."""
        meta = dict(img_shape=inputs.shape[2:], ori_shape=inputs.shape[2:])
        return model.encode_decode(inputs, [meta])

    def onnx_input(self, model: Any, config: Config, size: Sequence[int] | None) -> OnnxInput:
        return image_input(model, config, size)


def _images(config: Config, inputs: Sequence[Path], limit: float) -> dict[str, Any]:
    """Return each image's path, its mask's suffix and its pages, by name.

    One that is damaged or too large is refused by its header.
    """
    own = [one['img_suffix'] for one in all_datasets(config) if one.get('img_suffix')]
    suffixes = [*ImageFormat.suffixes(), *(Path(f'a{suffix}').suffix.lower() for suffix in own)]
    files = named_files(inputs, list(dict.fromkeys(suffixes)))
    excused = [] if uses_our_loaders(config) else [BrokenFileError]  # Its own loader may read it.
    bands = inference_pipeline(config)[0].get('bands')
    found: dict[str, Any] = {}
    for name, path in files.items():
        found[name] = path, '.png', [None]
        with suppress(*excused):
            image_size(path, limit)
            if not excused:
                header = image_header(path, limit)
                found[name] = (
                    path,
                    ImageFormat.of(path).mask_suffix(header),
                    pages_of(header, bands),
                )
    return found


def _ids(mask: Any) -> np.ndarray:
    return mask.data[0].long().cpu().numpy()


def _values(classes: list[str], label_ids: bool) -> np.ndarray:
    """Return the value that stands for each class in a mask."""
    if not label_ids:
        return np.arange(len(classes), dtype=np.min_scalar_type(len(classes) - 1))
    if foreign := [name for name in classes if name not in LABEL_ID]:
        raise UserError(f'--label-ids is for the classes of Cityscapes, not {abridge(foreign)}.')
    return np.array([LABEL_ID[name] for name in classes], np.uint8)
