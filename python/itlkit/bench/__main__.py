"""Times the installed core beside the NumPy reference."""

from itertools import chain

from .._base.config import show_config
from . import pair_sums, streams, zedm
from .harness import run_cases

if __name__ == "__main__":
    show_config()
    print()
    run_cases(chain(pair_sums.cases(), streams.cases(), zedm.cases()))
