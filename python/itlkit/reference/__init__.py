"""The papers' formulas in plain NumPy, under the library's own names.

Slow and obvious: the tests hold the C++ core to these, and the benchmarks time it beside them.
They take clean arrays, check nothing, and some store the whole pair matrix.
"""

from .bandwidth import *  # noqa: F403
from .density import *  # noqa: F403
from .dependence import *  # noqa: F403
from .linear import *  # noqa: F403
from .measures import *  # noqa: F403
from .smoothing import *  # noqa: F403
from .streams import *  # noqa: F403
from .zedm import *  # noqa: F403
