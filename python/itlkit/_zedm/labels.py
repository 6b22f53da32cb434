"""Turns users' class labels into the codes that the core takes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d

from .._base.containers import as_array
from .._base.validation import FloatArray, as_floats, check_finite
from .mlp.network import Labels


def as_labels(values: ArrayLike | None, name: str) -> NDArray[Any]:
    """Return a vector of strings or of whole numbers, none of them missing."""
    if values is None:
        raise ValueError("the classifier requires y to be passed, but the target y is None")
    labels = as_array(values, name)
    # NumPy turns a list's numbers and NaNs into strings if there is one string among them.
    listed = labels.dtype.kind == "U" and isinstance(values, list | tuple)
    cells = (np.asarray(values, dtype=object) if listed else labels).ravel()
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if cells.dtype == object:
        is_text = [isinstance(cell, str) for cell in cells]
        if all(is_text):
            return labels
        if any(is_text):
            row = is_text.index(False)
            raise ValueError(
                f"{name} must hold only strings or only numbers; got {cells[row]!r} in row {row}"
            )
        check_finite(as_floats(cells, name), name)
        labels = np.array(cells.tolist())
    if labels.dtype.kind not in "biuUST":
        numbers = as_floats(labels, name)
        check_finite(numbers, name)
        if (numbers != np.rint(numbers)).any():
            raise ValueError(f"Unknown label type: {name} must hold classes; got continuous values")
    return labels


def encode_labels(
    y: ArrayLike | None, weights: FloatArray, classes: NDArray[Any] | None
) -> tuple[NDArray[Any], Labels]:
    """Return the sorted classes, by default those with weight, and each row's place in them."""
    labels = as_labels(y, "y")
    if len(labels) != len(weights):
        raise ValueError(f"y must have a label for each of {len(weights)} rows; got {len(labels)}")
    present, codes = np.unique(labels, return_inverse=True)
    weighted = np.bincount(codes, weights > 0) > 0
    if classes is None:
        classes = present[weighted]
    if len(classes) < 2:
        raise ValueError(f"a classifier needs at least two classes; got {len(classes)} class")
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    places = np.array([place_of.get(label, -1) for label in present.tolist()], dtype=np.int64)
    if (unknown := present[weighted & (places < 0)]).size:
        raise ValueError(f"y holds labels that are not among the classes {classes}: {unknown}")
    return classes, places[codes]
