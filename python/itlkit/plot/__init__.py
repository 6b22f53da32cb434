"""Matplotlib figures. Each function draws on `ax`, or on a new figure, and returns the Axes.

`density` shows an estimate over its data. `criterion` shows why its width was chosen. `dependence`
shows the mutual information between a table's columns. `regression` smooths a scatter plot.
"""

from ._criterion import criterion
from ._density import density
from ._dependence import dependence
from ._regression import regression

__all__ = ["criterion", "density", "dependence", "regression"]
