"""Lets the pages be plain Markdown, which reads the same on GitHub: no directives, and no roles.

The navigation comes from the section pages' lists, links to files lead to those files' pages, and
a public name in backticks leads to its page in the API reference.
"""

import re

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util.typing import ExtensionMetadata

import itlkit

LISTED = re.compile(r"^- \[([^]]+)\]\(([^)#]+)\.(?:md|rst)\)", re.MULTILINE)
PAGES_OF_FILES = {
    r"\]\(((?:\.\./)*)examples/(\w+)\.py\)": r"](\1gallery/\2.rst)",
    r"\]\(((?:\.\./)*)examples/?\)": r"](\1gallery/index.rst)",
    r"\]\(((?:\.\./)*)\.\./CHANGELOG\.md": r"](\1changelog.md",
}


def adapt_source(app: Sphinx, page: str, source: list[str]) -> None:
    for link, replacement in PAGES_OF_FILES.items():
        source[0] = re.sub(link, replacement, source[0])
    if page in app.config.section_pages:
        entries = "".join(f"{title} <{target}>\n" for title, target in LISTED.findall(source[0]))
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{entries}```\n"


def full_names(page: str) -> dict[str, str]:
    """Map each way to write a public name on this page to the name in full."""
    names = {}
    # Two names are in both of these. The later module gets them.
    rivals = (itlkit, itlkit.torch) if page.endswith("torch") else (itlkit.torch, itlkit)
    for module in (itlkit.filters, itlkit.plot, *rivals):
        for name in module.__all__:
            full = f"{module.__name__}.{name}"
            short = full.removeprefix("itlkit.")
            names |= {full: full, short: full, f"itl.{short}": full}
            # Alone, the plots' names are common words.
            if module is not itlkit.plot:
                names[name] = full
    return names


def link_names(app: Sphinx, document: nodes.document) -> None:
    names = full_names(app.env.docname)
    for literal in list(document.findall(nodes.literal)):
        target = names.get(literal.astext().partition("(")[0])
        if target and isinstance(literal.parent, nodes.paragraph | nodes.strong):
            link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=target)
            literal.parent.replace(literal, link)
            link += literal


def widen_references(app: Sphinx, document: nodes.document) -> None:
    """Let a docstring in `itlkit.plot` name what the top level holds."""
    for link in document.findall(addnodes.pending_xref):
        if link.get("py:module") == "itlkit.plot" and link["reftarget"] in itlkit.__all__:
            link["py:module"] = "itlkit"


def setup(app: Sphinx) -> ExtensionMetadata:
    app.add_config_value("section_pages", [], "env")
    app.connect("source-read", adapt_source)
    app.connect("doctree-read", link_names)
    app.connect("doctree-read", widen_references)
    return {"parallel_read_safe": True}
