"""Matplotlib figures. Each function draws on `ax`, or on a new figure, and returns the Axes.

`density` shows an estimate over its data. `criterion` shows why its width was chosen.
"""

from ._criterion import criterion
from ._density import density

__all__ = ["criterion", "density"]
