"""The manual's code, the docstrings' examples and the pages' links."""

import ast
import doctest
import importlib
import inspect
import re
import runpy
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import itlkit as itl

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]
PACKAGE = Path(itl.__file__).parent
run_page = runpy.run_path(str(DOCS / "draw_pictures.py"))["run_page"]


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def anchors_of(page):
    """The anchors that GitHub and MyST make of the headings."""
    anchors, seen = set(), Counter()
    for heading in re.findall(r"^#+ (.+)", prose_of(page), re.MULTILINE):
        slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        anchors.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return anchors


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", re.sub(r"`[^`]*`", "", prose_of(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=name_of
)
def test_the_code_of_each_page_runs(page, tmp_path):
    if "import torch" in page.read_text("utf-8"):
        pytest.importorskip("torch")
    run_page(page, tmp_path / page.parent.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    links = ["#the-fit-step", "page.md#the-fit-step-1", "#comment", "page.md#fit", "other.md"]
    headings = "# The `fit` step\n## The fit: step\n```python\n# Comment\n```\n"
    page.write_text(headings + " ".join(f"[text]({link})" for link in links), "utf-8")
    assert list(broken_links(page)) == links[2:]


def docstrings_with_examples():
    """From the source, since doctest's own search skips whatever reports another module."""
    for path in sorted(PACKAGE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            kinds = ast.Module | ast.ClassDef | ast.FunctionDef
            if isinstance(node, kinds) and ">>>" in (text := ast.get_docstring(node) or ""):
                name = f"{path.relative_to(PACKAGE)}:{getattr(node, 'name', '')}"
                yield pytest.param(name, text, id=name)


@pytest.mark.parametrize(("name", "text"), list(docstrings_with_examples()))
def test_docstring_examples(name, text):
    if name.startswith("torch"):
        pytest.importorskip("torch")
    test = doctest.DocTestParser().get_doctest(text, {"itl": itl, "np": np}, name, None, 0)
    outcome = doctest.DocTestRunner().run(test)
    assert outcome.failed == 0 < outcome.attempted


@pytest.mark.parametrize("prefix", ["", "filters.", "plot.", "torch."])
def test_the_api_reference_lists_every_public_name(prefix):
    """`itlkit.reference` needs no list: its page takes in all that it holds."""
    if prefix == "torch.":
        pytest.importorskip("torch")
    module = importlib.import_module(f"itlkit.{prefix}".rstrip("."))
    public = {name for name in module.__all__ if not inspect.ismodule(getattr(module, name))}
    entry = rf"^(?:   |\.\. py:\w+:: ){re.escape(prefix)}(\w+)$"
    page = (DOCS / "api" / "index.md").read_text("utf-8")
    assert set(re.findall(entry, page, re.MULTILINE)) == public


def test_the_readmes_example(capsys, tmp_path):
    runpy.run_path(str(DOCS / "examples" / "bandwidth.py"))
    width = float(re.match(r"bandwidth: ([\d.]+)", capsys.readouterr().out)[1])
    assert 0.1 < width < 0.3  # Above the rounding step, and well below the gap between the modes.
    assert plt.imread(tmp_path / "bandwidth.png").std() > 0
