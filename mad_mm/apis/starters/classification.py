"""The starter for images, text and point clouds that have one class each."""

from collections.abc import Sequence

from mad_mm.apis.starters.writing import (
    Options,
    Place,
    absolute,
    domain_name,
    domain_values,
    fill,
    has_weights,
    listed,
    open_domain,
    split_source,
    usual_size,
)
from mad_mm.datasets.classification.base import class_key, lookalikes
from mad_mm.datasets.survey import Depth
from mad_mm.errors import UserError, abridge
from mad_mm.progress import say

READERS = dict(images='ImageFolderDataset', text='TextDataset', points='CloudFolderDataset')
_NETWORKS = dict(
    images_small='resnet18_classifier',
    images_dinov2='dinov2_classifier',
    text_small='mlp',
    text_encoder='text_encoder',
    points_small='pointnet',
)
_BATCH, _SIDE, _POINTS = 32, 224, 1024


def classification_config(
    source: Place,
    val: Place | None,
    targets: Sequence[Place],
    classes: Sequence[str] | None,
    *,
    task: str,
    model: str,
    pretrained: bool,
    reading: Options,
) -> str:
    """Return the config's text. ``reading`` goes to each domain's reader."""
    places = [absolute(place) for place in (source, *filter(None, [val]), *targets)]

    def domain(place: Place) -> Options:
        root = absolute(place)
        options = dict(type=f'mad_mm.{READERS[task]}', data_root=str(root))
        return dict(options, domain=domain_name(root, places), **reading)

    train, held = split_source(domain(source), domain(val) if val else None)
    scored, classes = list(map(domain, targets)), classes or _classes_of(train)
    dataset, samples = [listed(one, classes) for one in (train, held, *scored)][0]
    for warning in lookalikes(dataset.classes):
        say(f'Warning: {warning}')
    values: Options = {}
    if (kind := f'{task}_{model}') == 'images_small':
        side = min(_SIDE, max(32, *usual_size(dataset, samples)))
        frozen = 'frozen_stages=1' if pretrained and has_weights() else 'init_cfg=None'
        values = dict(side=side, larger=side * 9 // 8, backbone=frozen)
    elif task == 'points':
        some = samples[:: 1 + len(samples) // 50]
        sizes = [found.pixels for found in dataset.survey(some, Depth.HEADERS)]
        values = dict(count=min(_POINTS, max(sizes)) or _POINTS)
    return fill(
        'classification',
        **domain_values(classes, train, held, scored),
        network=_NETWORKS[kind],
        particulars=fill(kind, **values),
        batch=min(_BATCH, len(samples)),
    )


def _classes_of(source: Options) -> list[str]:
    """Return the classes that the source has, each as it is first spelled, in order of name."""
    dataset = open_domain(source, ['not', 'known'])
    names: dict[str, str] = {}
    if not dataset.is_present():
        raise dataset.not_found('nothing is there')
    for sample in dataset.find():
        if 'fault' not in sample:
            names.setdefault(class_key(sample['class']), sample['class'])
    if len(names) < 2:
        raise UserError(
            f'{dataset.root}: has {len(names)} class(es), and training needs two or more.\n'
            f'Expected {dataset.LAYOUT}.'
        )
    classes = [names[key] for key in sorted(names)]
    say(f'The source has {len(classes)} classes: {abridge(list(map(repr, classes)), 20)}.')
    return classes
