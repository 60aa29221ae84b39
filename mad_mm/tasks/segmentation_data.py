"""Finding out what the folders hold that ``init`` is given for segmentation."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median_low
from typing import Any

import numpy as np

from mad_mm.console import say, shown
from mad_mm.datasets.segmentation.known import known_target
from mad_mm.datasets.segmentation.labels import UNDRAWN, is_drawing
from mad_mm.discovery.domains import Domain, common_type, verified
from mad_mm.discovery.layouts import find_layout
from mad_mm.discovery.measures import band_statistics, shapes_of
from mad_mm.discovery.values import shape_labels
from mad_mm.errors import UserError, abridge
from mad_mm.files import absolute
from mad_mm.formats.base import MAX_MEGAPIXELS
from mad_mm.tasks.base import Options, Place, Request
from mad_mm.tasks.segmentation_plan import Source
from mad_mm.tasks.starting import domain_options, listed, split_source, warn_of_other_units

_BY_FOLDER = dict(label_maps='--label-map', masks='--masks', images='--images')


class Folders:
    """Each domain's options, checked on every file, and the measures of the source."""

    def __init__(self, request: Request) -> None:
        self.request, self.flags = request, request.options
        self.given = {key: self._by_folder(key, flag) for key, flag in _BY_FOLDER.items()}
        source = self._labelled(request.source)
        self.bands = source.bands()
        self.classes = request.classes or _drawn_classes(source)
        self.train, self.val = self._parts(self._settled(source))
        self.source = self._measured(source)
        self.targets: list[Options] = []
        self.unlabelled: list[Options] = []
        for place in request.targets:
            self._add_target(place)

    def _by_folder(self, key: str, flag: str) -> Mapping[Path, Any]:
        given = {absolute(place): value for place, value in self.flags.get(key, {}).items()}
        if unknown := given.keys() - self.request.places:
            raise UserError(
                f'{flag} names {unknown.pop()}, which is no --source, --val or --target.'
            )
        return given

    def _found(self, place: Place) -> Domain | None:
        root, limit = absolute(place), self.flags.get('max_megapixels', MAX_MEGAPIXELS)
        hints = {k: str(self.given[k][root]) for k in ('masks', 'images') if root in self.given[k]}
        layout = find_layout(root, limit, **hints)
        return Domain(root, layout, limit) if layout else None

    def _labelled(self, place: Place) -> Domain:
        if (domain := self._found(place)) is None:
            raise UserError(
                f'{absolute(place)}: has images, and no masks that are named after them.\n'
                'If they are elsewhere, pass --masks DOMAIN_DIR MASKS_DIR.'
            )
        return domain

    def _settled(self, domain: Domain) -> Domain:
        domain.find_slices(self.bands)
        domain.settle_turn(self.flags.get('masks_follow'))
        table = self.given['label_maps'].get(domain.root)
        domain.map_labels(table and dict(table), self.classes, self.bands)
        return domain

    def _options(self, domain: Domain, rules: Sequence[Any] = ()) -> Options:
        named = domain_options('mad_mm.SegFolderDataset', domain.root, self.request)
        return {**named, **domain.options(rules)}

    def _parts(self, source: Domain) -> tuple[Options, Options]:
        """Return the source's training and validation parts: its own, where it has them."""
        training = source.layout.split('train')
        train, val, self._val_domain = self._options(source, training), None, source
        spare = source.layout.split('val') or source.layout.split('test')
        lists = [f'ImageSets/Segmentation/{part}.txt' for part in ('train', 'val')]
        if self.request.val:
            self._val_domain = self._settled(self._labelled(self.request.val))
            val = self._options(self._val_domain)
        elif training and spare:
            say(f'  Training takes {training[0].images}, and validation {spare[0].images}.')
            val = self._options(source, spare)
        elif all((source.root / name).is_file() for name in lists):
            say(f'  Training takes the names in {lists[0]}, and validation those in {lists[1]}.')
            train, val = (dict(train, list_file=name) for name in lists)
        return split_source(train, val)

    def _measured(self, source: Domain) -> Source:
        reader = source.reader(self.train, self.classes, self.bands)
        samples, findings = verified(reader)
        verified(self._val_domain.reader(self.val, self.classes, self.bands))
        counts = np.sum([found.counts for found in findings], 0)[:-1]
        sizes = [found.size.split('×') for found in findings]
        return Source(
            count=len(samples),
            height=median_low(int(height) for _, height in sizes),
            width=median_low(int(width) for width, _ in sizes),
            bands=self.bands,
            statistics=band_statistics(samples, reader.image),
            shapes=shapes_of(samples, reader.label, ground=int(counts.argmax())),
            rarest=float(counts[counts > 0].min() / counts.sum()),
            placed=any(header.placed for header, *_ in source.headers),
            dtype=common_type([header for header, *_ in source.headers]),
        )

    def _add_target(self, place: Place) -> None:
        root = absolute(place)
        table = dict(self.given['label_maps'].get(root, {}))
        if known := self._known(place, table):
            say(f'{place}: is read as {known[0]["type"].removeprefix("mad_mm.")}.')
            self.targets += known
            for part in known:
                listed(part, self.classes)
        elif domain := self._found(place):
            self.targets.append(options := self._options(self._settled(domain)))
            samples, _ = verified(reader := domain.reader(options, self.classes, self.bands))
            if self.bands:
                warn_of_other_units(
                    root, self.source.statistics, band_statistics(samples, reader.image)
                )
        else:
            say(f'{shown(root)}: has no masks. It will be predicted and shown, and not scored.')
            self.unlabelled.append(domain_options('', place, self.request))

    def _known(self, place: Place, table: Mapping[Any, Any]) -> list[Options]:
        """Return the parts of the street dataset that a target is, if the classes can be its."""
        root, flags = absolute(place), self.flags
        told = root in self.given['masks'] or root in self.given['images']
        if told and root.is_dir():
            return []
        return known_target(place, self.classes, table, flags.get('data_root'), flags.get('data'))


def _drawn_classes(source: Domain) -> list[str]:
    """Return the classes that an annotation tool's files name. Masks name none."""
    if not is_drawing(source.layout.rules[0].masks):
        raise UserError('The classes are not named.\nPass --classes a,b,c, in the order of ids.')
    classes = [UNDRAWN, *shape_labels(source.samples(None))]
    say(f'  The classes are {abridge(list(map(repr, classes)), 20)}.')
    return classes
