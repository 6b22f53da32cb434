"""Scott's and Silverman's rules of thumb."""

import numpy as np

from ._bandwidth import degenerate_error
from ._validation import FloatArray

RULES = ("scott", "silverman")
_SINGULAR_SHARE = 1e-7  # Of a column's spread, left once the earlier columns are known.


def rule_of_thumb(
    rule: str, rows: FloatArray, weights: FloatArray | None, shape: str, source: object
) -> FloatArray:
    """Return the data's spread, in the given shape, times the rule's factor.

    Whole weights are counts. Others set the effective sample size, as they do in SciPy.
    """
    columns = rows.shape[1]
    masses = np.ones(len(rows)) if weights is None else weights
    shares = masses / masses.max()
    shares /= shares.sum()
    counted = masses.max() < 1e15 and (masses == np.rint(masses)).all()
    size = masses.sum() if counted else 1 / (shares @ shares)
    with np.errstate(over="ignore"):
        ranges = np.ptp(rows, axis=0)
    if not np.isfinite(ranges).all():
        raise ValueError("each column's range must be finite in float64")
    if size <= 1 or not ranges.any() or (shape != "scalar" and not ranges.all()):
        raise degenerate_error("constant", int(np.argmin(ranges)), source)
    # In units of the ranges, so that no square overflows or vanishes.
    units = np.where(ranges > 0, ranges, 1)
    centred = (rows - rows[0]) / units
    centred -= shares @ centred
    centred *= np.sqrt(shares * size / (size - 1))[:, None]
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    factor = (size if rule == "scott" else size * (columns + 2) / 4) ** (-1 / (columns + 4))
    if shape == "diagonal":
        return np.asarray(factor * spread * units)
    if shape == "scalar":
        return np.asarray(factor * np.hypot.reduce(spread * units) / np.sqrt(columns))
    lower = np.zeros((columns, columns))
    lower[:, : len(rows)] = np.linalg.qr(centred, mode="r").T  # type: ignore[attr-defined]
    dependent = np.abs(np.diag(lower)) <= _SINGULAR_SHARE * spread
    if dependent.any():
        raise degenerate_error("singular", int(np.argmax(dependent)), source)
    return np.asarray(factor * units[:, None] * lower * np.sign(np.diag(lower)))
