"""Turns users' class labels, and their weights, into the codes and arrays that the core takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import column_or_1d

from .._base.cells import kind_of
from .._base.containers import as_array, unpack
from .._base.validation import FloatArray, as_floats, as_number, check_finite
from .mlp.network import Labels


def as_labels(values: ArrayLike | None, name: str) -> NDArray[Any]:
    """Return a vector of strings, of numbers or of objects with an order, none of them missing."""
    if values is None:
        raise ValueError("the classifier requires y to be passed, but the target y is None")
    labels = as_array(values, name)
    if labels.ndim != 1:
        labels = column_or_1d(labels, warn=True)
    if labels.dtype != object:
        if labels.dtype.kind not in "biuUST":
            check_finite(as_floats(labels, name), name)
        return labels
    kinds = {holder: kind_of(holder) for holder in set(map(type, labels))}
    if not {"text", "other"} & {*kinds.values()}:
        check_finite(as_floats(labels, name), name)
        return np.array(labels.tolist())
    if len({*kinds.values()}) > 1:
        usual = "text" if "text" in kinds.values() else "other"
        row = next(row for row, cell in enumerate(labels) if kinds[type(cell)] != usual)
        raise ValueError(
            f"{name} must hold labels of one kind, with none missing; "
            f"got {labels[row]!r} in row {row}"
        )
    try:
        sorted(set(labels))
    except TypeError as error:
        raise TypeError(f"{name} must hold labels that can be sorted: {error}") from None
    return labels


def are_fractions(labels: NDArray[Any]) -> bool:
    """Say whether some labels are numbers that are not whole."""
    return labels.dtype.kind == "f" and bool((labels != np.rint(labels)).any())


def encode_labels(
    y: ArrayLike | None, weights: FloatArray, classes: NDArray[Any] | None
) -> tuple[NDArray[Any], Labels]:
    """Return the sorted classes, by default those of y, and each row's place in them."""
    labels = as_labels(y, "y")
    if len(labels) != len(weights):
        raise ValueError(f"y must have a label for each of {len(weights)} rows; got {len(labels)}")
    present, codes = np.unique(labels, return_inverse=True)
    if are_fractions(present) and not any(own.is_category for own in unpack(y, "y").apart.values()):
        raise ValueError(
            "Unknown label type: y must hold classes; got continuous values. "
            "If they are classes, make y a category"
        )
    weighted = np.bincount(codes, weights > 0) > 0
    if classes is None:
        classes = present
    if len(classes) < 2:
        raise ValueError(f"a classifier needs at least two classes; got {len(classes)} class")
    place_of = {label: place for place, label in enumerate(classes.tolist())}
    places = np.array([place_of.get(label, -1) for label in present.tolist()], dtype=np.int64)
    if (unknown := present[weighted & (places < 0)]).size:
        raise ValueError(f"y holds labels that are not among the classes {classes}: {unknown}")
    return classes, places[codes]


def weights_of_classes(
    class_weight: object, classes: NDArray[Any], labels: Labels, weights: FloatArray
) -> FloatArray | None:
    """Return each class's relative weight, or None if they have none."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        used = weights > 0
        totals = np.bincount(labels[used], weights[used] / weights.max(), len(classes))
        inverses: FloatArray = totals[totals > 0].min() / np.where(totals > 0, totals, np.inf)
        return inverses
    if not isinstance(class_weight, Mapping):
        raise (ValueError if isinstance(class_weight, str) else TypeError)(
            f"class_weight must be None, 'balanced' or a dictionary; got {class_weight!r}"
        )
    known = classes.tolist()
    # A fold of a cross-validation may lack a class, so an extra key alone is no mistake.
    unknown = [label for label in class_weight if label not in known]
    if unknown and any(label not in class_weight for label in known):
        raise ValueError(f"class_weight names {unknown}, which are not among the classes {known}")
    given = {label: class_weight.get(label, 1.0) for label in known}
    return np.array(
        [as_number(w, f"class_weight[{label!r}]", allow_low=True) for label, w in given.items()]
    )
