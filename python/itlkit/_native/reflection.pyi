from .._base.validation import FloatArray

def fold(rows: FloatArray, bounds: FloatArray, /) -> FloatArray:
    """Reflect each value at its column's bounds until it lies between them."""
