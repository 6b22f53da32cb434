"""Labels for axes."""

from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator


def label_short_log_axis(axis: Axis) -> None:
    """Matplotlib's own powers of ten overlap on a range of a few decades."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter("")
