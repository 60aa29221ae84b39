import re
import runpy
from pathlib import Path

import pytest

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
