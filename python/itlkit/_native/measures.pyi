from typing import TypedDict

from .._base.validation import FloatArray

class ColumnFacts(TypedDict):
    medians: FloatArray
    deviations: FloatArray
    is_tied: bool
    least_widths: FloatArray

def describe(ascending_columns: FloatArray, /) -> ColumnFacts: ...
