"""What the scikit-learn estimators share: the record of their columns, and their targets."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d

from .columns import Columns, Levels
from .containers import as_array
from .convergence import warn
from .saving import Fields
from .table import (
    Table,
    coded_as,
    complete_rows,
    for_all_rows,
    read_cells,
    with_levels,
    with_policy,
)
from .table import on_complete_rows as on_complete_rows
from .validation import FloatArray, as_floats, as_weights, check_table_shape


def check_fitted(estimator: Any) -> None:
    """Refuse an estimator that has recorded no columns."""
    if "n_features_in_" not in vars(estimator):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet: call fit first")


class TableMixin:
    """For an estimator with a `nan_policy`. List it before scikit-learn's bases."""

    nan_policy: str

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        return tags

    @property
    def _columns(self) -> Columns:
        check_fitted(self)
        return Columns(**self._description)

    def _record(self, columns: Columns) -> None:
        """Keep the description, and set `n_features_in_` and `feature_names_in_`."""
        self._description, self.n_features_in_ = columns._asdict(), columns.width
        vars(self).pop("feature_names_in_", None)
        if _has_feature_names(columns):
            self.feature_names_in_ = np.array(columns.names, dtype=object)

    def _read(self, X: Any) -> Table:
        """Read more rows of the recorded columns, under `nan_policy`."""
        columns, table = self._columns, read_features(X)
        self._check_columns(table.columns)
        return with_policy(coded_as(table, columns), self.nan_policy)

    def _check_columns(self, given: Columns) -> None:
        """Refuse other columns or another order, as scikit-learn does and in its words."""
        names, owner = self._description["names"], type(self).__name__
        if given.names != names:
            was_named, is_named = hasattr(self, "feature_names_in_"), _has_feature_names(given)
            if names and given.names and (was_named & is_named or {*names} == {*given.names}):
                raise ValueError(_other_names(names, given.names))
            if was_named:
                lack = "X does not have valid feature names"
                warn(f"{lack}, but {owner} was fitted with feature names")
            elif is_named:
                warn(f"X has feature names, but {owner} was fitted without feature names")
        if given.width != self.n_features_in_:
            raise ValueError(
                f"X has {given.width} features, but {owner} is expecting {self.n_features_in_} "
                "features as input."
            )


def _has_feature_names(columns: Columns) -> bool:
    return all(isinstance(name, str) for name in columns.names or [None])


def _other_names(fitted: Sequence[Any], given: Sequence[Any]) -> str:
    lines = ["The feature names should match those that were passed during fit."]
    for heading, names in [
        ("unseen at fit time", {*given} - {*fitted}),
        ("seen at fit time, yet now missing", {*fitted} - {*given}),
    ]:
        if listed := [f"- {name}" for name in sorted(map(str, names))]:
            listed[5:] = ["- ..."] if listed[5:] else []
            lines += [f"Feature names {heading}:", *listed]
    if len(lines) == 1:
        lines.append("Feature names must be in the same order as they were in fit.")
    return "\n".join(lines) + "\n"


def with_description(fields: Fields, levels: Sequence[Levels | None] = ()) -> Fields:
    """Migrate an estimator of 0.2.0, which kept its columns' count, names and `levels` apart."""
    if "n_features_in_" not in fields:
        return fields
    names = tuple(fields["feature_names_in_"]) if "feature_names_in_" in fields else None
    known = {column: own for column, own in enumerate(levels) if own is not None}
    columns = Columns(fields["n_features_in_"], names, known)
    return fields | {"_description": columns._asdict()}


def read_features(X: Any) -> Table:
    """Do `read_cells`, for an X that must have shape (n, d)."""
    table = read_cells(X, "X", 0)
    check_table_shape(table.shaped.shape)
    return table


def as_targets(y: ArrayLike | None, rows: int, nan_policy: str = "raise") -> FloatArray:
    """Return a regressor's targets: one number for each row, or NaN under "omit"."""
    if y is None:
        raise ValueError("the regressor requires y to be passed, but the target y is None")
    if (cells := as_array(y, "y")).dtype.kind in "mM":
        raise TypeError(
            f"y must hold real numbers; got dtype {cells.dtype}. Subtract a date from dates, and "
            "divide durations by a unit, such as np.timedelta64(1, 'h')"
        )
    targets = as_floats(cells, "y")
    if targets.ndim != 1:
        targets = column_or_1d(targets, warn=True)
    if len(targets) != rows:
        raise ValueError(f"y must have a value for each of {rows} rows; got {len(targets)}")
    return with_policy(read_cells(targets, "y"), nan_policy).shaped


class Examples(NamedTuple):
    """What a regressor is fitted to. A row without weight may hold the code UNSEEN."""

    values: FloatArray
    targets: FloatArray
    weights: FloatArray | None
    columns: Columns
    kept: NDArray[np.bool_] | None  # Which of the given rows these are; None for all.

    def for_all_rows(self, results: NDArray[Any], fill: Any) -> NDArray[Any]:
        """Lengthen one result per kept row to one per given row."""
        return for_all_rows(results, self.kept, fill)


def read_examples(
    X: Any,
    y: ArrayLike | None,
    sample_weight: ArrayLike | None,
    discrete: object,
    nan_policy: str,
    *,
    two_valued: bool = True,
    keep_gaps: bool = False,
) -> Examples:
    """Read a regressor's rows. Those that are dropped or have no weight add no levels.

    "omit" drops each row without a target, and unless `keep_gaps`, each with a gap in X.
    """
    table = with_policy(read_features(X), nan_policy)
    rows = len(table.values)
    targets = as_targets(y, rows, nan_policy)
    weights = None if sample_weight is None else as_weights(sample_weight, rows, "sample_weight")
    kept = None
    if nan_policy == "omit":
        kept = complete_rows(read_cells(targets, "y"), *[] if keep_gaps else [table], min_rows=1)
    if kept is not None:
        table, targets = table.rows(kept), targets[kept]
        weights = None if weights is None else weights[kept]
        if weights is not None and not weights.any():
            raise ValueError("X and y need a row that is complete and has weight; got none")
    used = slice(None) if weights is None or weights.all() else weights > 0
    table = with_levels(table, discrete, two_valued=two_valued, used=used)
    return Examples(table.values, targets, weights, table.columns, kept)
