"""What a finished run shows besides its scores: sample predictions and the frequency analysis."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine import Config
from mmengine.dataset import pseudo_collate
from mmengine.device import get_device
from mmengine.registry import DATASETS
from torch import Tensor

from mad_mm.apis import load_config
from mad_mm.apis.loading import class_meta, load_model
from mad_mm.apis.pictures import as_picture, colour_mask, sheet
from mad_mm.apis.previews import picture_of
from mad_mm.apis.quiet import quietly
from mad_mm.apis.work_dir import last_checkpoint
from mad_mm.datasets.classification.corruptions import radii
from mad_mm.errors import UserError
from mad_mm.files import atomic_path, write_text
from mad_mm.nn.losses import head_pooling

SAMPLES_FILE, FREQUENCY_FILE = 'samples.jpg', 'frequencies.json'
CUT_OFFS = (0.02, 0.04, 0.08, 0.16, 0.32)
"""Radii in the spectrum, as shares of the image's height."""
_IMAGES_A_DOMAIN = 192


@quietly()
@torch.no_grad()
def inspect_run(config: Config, folder: Path, flags: dict[str, Any], files: Sequence[str]) -> None:
    """Write these files for the checkpoint that was scored."""
    config = load_config(config, **flags)
    checkpoint = next(folder.glob('best_*.pth'), None) or last_checkpoint(folder)
    if checkpoint is None:
        raise UserError(f'{folder}: has no checkpoint to look at.\nKeep the checkpoint hook.')
    model, meta = load_model(config, checkpoint)
    model, domains = model.to(get_device()), DATASETS.build(config.test_dataloader.dataset)
    if SAMPLES_FILE in files:
        rows = list(_sample_rows(model, domains, class_meta(config, meta)))
        with atomic_path(folder / SAMPLES_FILE) as scratch:
            sheet(rows, (192, 120)).save(scratch, quality=85)
    if FREQUENCY_FILE in files:
        write_text(folder / FREQUENCY_FILE, json.dumps(frequency_analysis(model, domains)))


def _spread(dataset: Any, count: int) -> list[int]:
    """Return up to ``count`` indices, evenly spaced."""
    return sorted(set(np.linspace(0, len(dataset) - 1, count).astype(int).tolist()))


def _sample_rows(model: Any, domains: Any, names: dict[str, Any]) -> Iterator[list[Any]]:
    for dataset, domain in zip(domains.datasets, domains.domains, strict=True):
        row: list[Any] = []
        for index in _spread(dataset, 2 if hasattr(model, 'decode_head') else 6):
            [found] = model.test_step(pseudo_collate([dataset[index]]))
            if 'pred_label' in found:
                true, said = (names['classes'][k] for k in (found.gt_label, found.pred_label))
                picture = picture_of(dataset, dataset.get_data_info(index))
                row.append((f'{domain["domain"]}: {true}, said {said}', picture))
                continue
            masks = (
                one.data[0].long().cpu().numpy() for one in (found.gt_sem_seg, found.pred_sem_seg)
            )
            pictures = (
                as_picture(dataset.pipeline.transforms[0](dataset.get_data_info(index))['img']),
                *(colour_mask(m, names['palette']) for m in masks),
            )
            row += zip((domain['domain'], 'label', 'prediction'), pictures, strict=True)
        yield row


def band_pass(images: Tensor, cut_off: float, band: str) -> Tensor:
    """Keep the ``'low'`` frequencies of ...×H×W images, within the radius, or the ``'high'``."""
    low = torch.from_numpy(radii(*images.shape[-2:]) <= cut_off * images.shape[-2])
    kept = (low if band == 'low' else ~low).to(images.device)
    return torch.fft.ifft2(torch.fft.fft2(images) * kept).real


def frequency_analysis(model: Any, domains: Any) -> dict[str, Any]:
    """Return accuracies at each cut-off, by domain, branch and band, on a part of each domain."""
    found: dict[str, Any] = {}
    for dataset, domain in zip(domains.datasets, domains.domains, strict=True):
        batch = pseudo_collate([dataset[index] for index in _spread(dataset, _IMAGES_A_DOMAIN)])
        images = model.data_preprocessor(batch)['inputs']
        labels = torch.tensor([sample.gt_label for sample in batch['data_samples']])
        scores = found[domain['domain']] = {}
        for band in ('low', 'high'):
            for cut_off in CUT_OFFS:
                parts = band_pass(images, cut_off, band).split(32)
                features = torch.cat([model.extract(part).mean(2) for part in parts])
                for branch, logits in _branches(model.head, features).items():
                    accuracy = 100 * (logits.argmax(1).cpu() == labels).double().mean().item()
                    scores.setdefault(branch, {}).setdefault(band, []).append(round(accuracy, 3))
    return {'cut_offs': CUT_OFFS, 'domains': found}


def _branches(head: Any, features: Tensor) -> dict[str, Tensor]:
    if not hasattr(head, 'biased'):
        return {'plain': head(features)}
    general, heads = head.biased(head.fc, features)
    return {'general': general, 'biased': head_pooling(head.biased.pooling)(heads)}
