import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

from mad_mm.cli import main
from tests.helpers import pixels, save, write_video

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob('*.md')), *sorted(ROOT.glob('docs/*.md'))]


def anchors(page):
    headings = re.findall(r'^#+ (.+)', page.read_text(encoding='utf-8'), re.MULTILINE)
    return {re.sub(r'[^\w -]', '', heading.lower()).replace(' ', '-') for heading in headings}


def test_the_results_page_shows_the_stored_runs():
    render = runpy.run_path(str(ROOT / 'docs/results/page.py'))['render']
    assert (ROOT / 'docs/results.md').read_text(encoding='utf-8') == render(), 'Run `make results`.'


@pytest.mark.parametrize('page', PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r'\]\((?!https?:)(.+?)\)', page.read_text(encoding='utf-8')):
        path, _, anchor = link.partition('#')
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_examples_of_using_a_model_run(discs_run):
    pytest.importorskip('onnxruntime')
    for old, new in (('run', 'run'), ('away/images', 'photos'), ('away/labels', 'truth')):
        shutil.copytree(discs_run / old, new)
    image = pixels('photos/00.png')
    write_video('clip.mp4', [image] * 2)
    save('mosaic.png', np.tile(image, (3, 3, 1)))
    page, names = (ROOT / 'docs/using.md').read_text(encoding='utf-8'), {}
    for language, code in re.findall(r'```(\w+)\n(.*?)```', page, re.DOTALL):
        if language == 'python':
            exec(code, names)
        else:
            assert [main(line.split()[1:]) for line in code.splitlines()] in ([0], [0, 0])
    assert (names['labels'] == pixels('found/masks/00.png')).all()
    assert Path('run/report.html').is_file() and Path('scored/results.json').is_file()
