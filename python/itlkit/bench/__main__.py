"""Times the installed library beside the same formulas in NumPy."""

from .._base.config import show_config
from . import estimators, measures, pair_sums, streams, zedm
from .harness import run_cases

LEGEND = """
Sizes are rows x columns. A ratio is the time of itlkit.reference, which is plain NumPy written
to be read, over itlkit's. Work that the reference does not cover shows its time alone.
"""

if __name__ == "__main__":
    show_config()
    print(LEGEND)
    topics = pair_sums, estimators, measures, streams, zedm
    run_cases(case for topic in topics for case in topic.cases())
