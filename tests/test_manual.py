"""Every doctest, example and Python snippet of the manual runs, and its reference pages are current."""

import doctest
import importlib
import re
import runpy
from pathlib import Path

import pytest

import mccoco_gym as mc
from docs.reference import pages
from tests.test_layers import MODULES

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("module", sorted(name for name, path in MODULES.items() if ">>>" in path.read_text()))
def test_doctests(module):
    assert not doctest.testmod(importlib.import_module(module)).failed


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    """Also forgets what a snippet registers."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mccoco_gym.play.agent_registry._registry", dict(mc.play.agent_registry._registry))
    monkeypatch.setattr("mccoco_gym.play.env_registry._registered", mc.list_envs())
    return tmp_path


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_examples(script, empty_folder, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out or any(empty_folder.iterdir())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPET.search(page.read_text())], ids=lambda path: path.name
)
def test_snippets(page, empty_folder):
    script = empty_folder / "snippets.py"
    script.write_text("\n".join(SNIPPET.findall(page.read_text())))
    assert runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_pages_match_the_docstrings():
    for name, text in pages().items():
        assert (ROOT / "docs" / name).read_text() == text, "run: python -m docs.reference"
