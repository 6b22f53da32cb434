"""The manual's code, the docstrings' examples and the pages' links."""

import ast
import doctest
import importlib.util
import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import itlkit as itl

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
HAS_TORCH = importlib.util.find_spec("torch") is not None
PACKAGE = Path(itl.__file__).parent


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(code_of, PAGES)), ids=lambda page: page.name)
def test_the_code_of_each_page_runs(page):
    blocks = code_of(page)
    if "import torch" in "".join(blocks):
        pytest.importorskip("torch")
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(blocks, start=1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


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


@pytest.mark.skipif(not HAS_TORCH, reason="the reference covers itlkit.torch")
def test_the_api_reference_is_current():
    maker = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert maker["PAGE"].read_text("utf-8") == maker["page"](), "run python docs/make_api.py"


def test_the_readmes_example(capsys, tmp_path):
    runpy.run_path(str(ROOT / "docs" / "examples" / "bandwidth.py"))
    width = float(re.match(r"bandwidth: ([\d.]+)", capsys.readouterr().out)[1])
    assert 0.1 < width < 0.3  # Above the rounding step, and well below the gap between the modes.
    assert plt.imread(tmp_path / "bandwidth.png").std() > 0
