"""Print the oldest versions that pyproject.toml allows for the package and the named extras."""

import re
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def pinned(requirements: list[str]) -> Iterator[str]:
    for requirement in requirements:
        if own := re.fullmatch(r"itlkit\[(.*)\]", requirement):
            for extra in own[1].split(","):
                yield from pinned(PROJECT["optional-dependencies"][extra])
        elif ">=" in requirement:
            yield requirement.replace(">=", "==")
        else:
            raise SystemExit(f"{requirement} has no minimum")


extras = [f"itlkit[{extra}]" for extra in sys.argv[1:]]
print(*pinned(PROJECT["dependencies"] + extras), sep="\n")
