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
    from . import bandwidth as bandwidth
    from . import density as density
    from . import engine as engine
    from . import measures as measures
    from . import outliers as outliers
    from . import reflection as reflection
    from . import regression as regression
    from . import smoothing as smoothing
    from . import stats as stats
    from . import streams as streams
    from . import zedm as zedm
else:
    stats, engine, reflection = core.stats, core.engine, core.reflection
    bandwidth, density, measures = core.bandwidth, core.density, core.measures
    regression, smoothing = core.regression, core.smoothing
    outliers, streams, zedm = core.outliers, core.streams, core.zedm
