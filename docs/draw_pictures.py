"""Redraws the guides' pictures. An image that directly follows a code block is that block's figure.

Usage: python docs/draw_pictures.py [PAGE ...]
"""

import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\n!\[[^]]*\]\(([^)]+)\))?", re.MULTILINE | re.DOTALL)
STYLE = {"figure.figsize": (7, 3.4), "figure.constrained_layout.use": True, "savefig.dpi": 110}


def run_page(page: Path, root: Path) -> None:
    """Run the page's code, and save its pictures at their paths below `root`."""
    namespace = {"__name__": "__main__"}
    for number, (code, picture) in enumerate(BLOCK.findall(page.read_text("utf-8")), start=1):
        with plt.rc_context(STYLE):
            exec(compile(code, f"{page.name}, block {number}", "exec"), namespace)
            if picture:
                if not plt.get_fignums():
                    raise RuntimeError(f"{page.name}, block {number} draws nothing for {picture}")
                (root / picture).parent.mkdir(parents=True, exist_ok=True)
                plt.savefig(root / picture)
        plt.close("all")


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or sorted(DOCS.rglob("*.md"))):
        run_page(page, page.parent)
