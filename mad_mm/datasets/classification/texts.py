"""Raw text: a user's table, or class folders of .txt files."""

import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mad_mm.datasets.classification.base import ClassDataset, class_folders
from mad_mm.datasets.survey import Depth, Finding, Sample
from mad_mm.formats import read_table
from mad_mm.formats.text import read_text
from mad_mm.registry import DATASETS


@DATASETS.register_module()
class TextDataset(ClassDataset):
    """``data_root`` is a CSV or JSON Lines file, or a folder of ``<class>/<name>.txt``."""

    TASK = 'text'
    IN_MEMORY = True
    LAYOUT = 'a CSV or JSON Lines file, or a folder of .txt files for each class'

    def __init__(
        self, *, text_column: str = 'text', label_column: str = 'label', **kwargs: Any
    ) -> None:
        self.columns = text_column, label_column
        if not self.FOLDER and Path(kwargs.get('data_root') or '.').is_file():
            kwargs.setdefault('domain', Path(kwargs['data_root']).stem)
        super().__init__(**kwargs)

    def find(self) -> Iterator[Sample]:
        for sample in self.texts():
            if 'fault' in sample or (sample['text'].strip() and sample['class']):
                yield sample
            else:
                lacking = 'text' if sample['class'] else 'label'
                yield {'fault': f'{sample["where"]}: has no {lacking}. Fill it in, or remove it.'}

    def texts(self) -> Iterator[Sample]:
        """Yield each sample, though its text or class may be empty."""
        if self.root.is_dir():
            for sample in class_folders(self.root, ['.txt'], 'text'):
                yield sample if 'fault' in sample else dict(sample, text=read_text(sample['text']))
            return
        for line, (text, label) in read_table(self.root, self.columns):
            label = re.sub(r'^(-?\d+)[.,]0+$', r'\1', label)  # A number that became a float.
            where = f'{self.root}, line {line}'
            yield {'name': f'line {line}', 'where': where, 'class': label, 'text': text}

    def group(self, sample: Sample) -> str:
        return hashlib.sha256(ascii(sample['text']).encode()).hexdigest()

    def listing(self) -> str:
        texts = ascii([(sample['text'], sample['label']) for sample in self.samples()])
        return hashlib.sha256(texts.encode()).hexdigest()[:16]

    def examine(self, sample: Sample, depth: Depth) -> Finding:
        return Finding(size=f'under {10 ** len(str(len(sample["text"]))):,} characters')
