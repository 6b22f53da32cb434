"""Sphinx's settings. Build the manual with: sphinx-build -W docs build/docs"""

import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

import itlkit

sys.path.insert(0, str(Path(__file__).parent / "_extensions"))

project = "itlkit"
release = itlkit.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "myst_parser",
    "sphinx_gallery.gen_gallery",
    "own_members",
    "plain_markdown",
]
exclude_patterns = ["examples"]
templates_path = ["_templates"]

myst_heading_anchors = 4
# The pages whose lists of links make up the navigation.
section_pages = ["index", "guides", "methods/index", "accuracy/index", "about"]

# Docstrings quote string arguments, which curly quotes would spoil.
smartquotes = False
default_role = "py:obj"
autodoc_typehints = "none"
autodoc_member_order = "groupwise"
autodoc_inherit_docstrings = False
numpydoc_show_class_members = False
toc_object_entries_show_parents = "hide"

# In the order of the guides. The star stands for any others.
examples = [
    "overview.py",
    "heavy_tails.py",
    "mixed_outliers.py",
    "bandwidth.py",
    "feature_ranking.py",
    "drift.py",
    "smoothing.py",
    "linear_regression.py",
    "wrong_labels.py",
    "robust_network.py",
    "noise_cancellation.py",
    "tracking.py",
    "*",
]
sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "gallery",
    "filename_pattern": r"\.py$",
    "within_subsection_order": ExplicitOrder(examples),
    "abort_on_example_error": True,
    "capture_repr": (),
    "download_all_examples": False,
    "min_reported_time": float("inf"),
    "show_signature": False,
    "thumbnail_size": (500, 350),
    "remove_config_comments": True,
    "write_computation_times": False,
}

html_theme = "pydata_sphinx_theme"
html_title = "itlkit"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_show_sourcelink = False
html_sidebars = {"index": []}
html_theme_options = {
    "header_links_before_dropdown": 6,
    "navbar_align": "left",
    "secondary_sidebar_items": {"**": ["page-toc", "sg_download_links"], "index": []},
}
