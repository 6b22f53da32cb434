"""Loads the build of the C++ core that suits this CPU."""

import importlib
import os
from typing import TYPE_CHECKING

from . import cpu

available_sets = [name for name in cpu.built.split() if name in cpu.runnable.split()]
_chosen = os.environ.get("ITLKIT_ISA") or available_sets[-1]
if _chosen not in available_sets:
    raise ImportError(
        f"ITLKIT_ISA must be one of {available_sets} with this build and CPU; got {_chosen!r}"
    )
core = importlib.import_module(f"{__name__}.{_chosen.replace('-', '_')}.core")

if TYPE_CHECKING:
    from . import bandwidth, engine, measures, streams, zedm
else:
    bandwidth, engine, measures = core.bandwidth, core.engine, core.measures
    streams, zedm = core.streams, core.zedm

__all__ = ["available_sets", "bandwidth", "core", "engine", "measures", "streams", "zedm"]
