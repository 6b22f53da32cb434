"""The dependencies that docs/architecture.md describes."""

import ast
import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import itlkit as itl

CORE = Path(__file__).parents[2] / "cpp"
PACKAGE = Path(itl.__file__).parent
TOPICS = (
    "infra stats engine reflection bandwidth density outliers measures regression streams zedm "
    "bindings"
)
in_a_clone = pytest.mark.skipif(not CORE.exists(), reason="needs the core's sources")


def includes():
    """What each unit, a header with its source, includes."""
    graph = {}
    for path in CORE.rglob("*.?pp"):
        unit = path.relative_to(CORE).with_suffix("").as_posix()
        found = re.findall(r'#include "(.*)\.hpp"', path.read_text("utf-8"))
        graph.setdefault(unit, set()).update(set(found) - {unit})
    return graph


@in_a_clone
def test_a_folder_includes_only_those_above_it():
    def level(unit):
        return TOPICS.split().index(unit.split("/")[0])

    graph = includes()
    assert [(a, b) for a in graph for b in graph[a] if level(b) > level(a)] == []
    assert set(TopologicalSorter(graph).static_order()) == set(graph)


@in_a_clone
def test_each_topic_has_its_namespace():
    for path in CORE.rglob("*.?pp"):
        topic = path.relative_to(CORE).parts[0]
        for name in re.findall(r"^namespace (itl\S*) \{", path.read_text("utf-8"), re.MULTILINE):
            assert topic == "infra" or name.split("::")[:2] == ["itl", topic], path


def test_the_python_modules_form_no_cycle():
    graph = {}
    for path in PACKAGE.rglob("*.py"):
        *package, name = path.relative_to(PACKAGE.parent).with_suffix("").parts
        imported = graph[".".join([*package, name])] = set()
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                module = resolve_name("." * node.level + (node.module or ""), ".".join(package))
                imported.update({module, *(f"{module}.{alias.name}" for alias in node.names)})
    assert set(TopologicalSorter(graph).static_order()) > set(graph)
