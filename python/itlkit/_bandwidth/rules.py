"""Scott's and Silverman's rules of thumb."""

from .._base.columns import Columns
from .._base.validation import FloatArray
from .._native import bandwidth
from .degenerate import degenerate_error

RULES = ("scott", "silverman")


def rule_of_thumb(
    rule: str, rows: FloatArray, weights: FloatArray | None, shape: str, columns: Columns
) -> FloatArray:
    """Return the data's spread, in the given shape, times the rule's factor."""
    try:
        return bandwidth.rule_of_thumb(rule, rows, weights, shape)
    except bandwidth.Degenerate as error:
        raise degenerate_error(error, columns) from None
