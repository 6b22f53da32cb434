"""What the scikit-learn estimators share: the record of their columns, and being fitted."""

from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import NotFittedError
from sklearn.utils import column_or_1d
from sklearn.utils.validation import validate_data

from .validation import FloatArray, as_floats, check_finite


def check_fitted(estimator: Any) -> None:
    """Refuse an estimator that `record_columns` has not seen."""
    if "n_features_in_" not in vars(estimator):
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet: call fit first")


def _validate(estimator: Any, X: object, table: NDArray[Any], reset: bool) -> None:
    # scikit-learn's search for names takes longer than a small query, so plain arrays go round it.
    named = hasattr(X, "columns")
    miscounted = not reset and table.shape[1] != estimator.n_features_in_
    if named or miscounted or hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X if named else table, reset=reset, skip_check_array=True)


def record_columns(estimator: Any, X: object, table: NDArray[Any]) -> None:
    """Set `n_features_in_` and `feature_names_in_`. `table` is X as a matrix."""
    _validate(estimator, X, table, reset=True)
    estimator.n_features_in_ = table.shape[1]


def check_columns(estimator: Any, X: object, table: NDArray[Any]) -> None:
    """Refuse columns other than those recorded. `table` is X as a matrix."""
    _validate(estimator, X, table, reset=False)


def as_targets(y: ArrayLike | None, rows: int) -> FloatArray:
    """Return a regressor's targets: one finite number for each row."""
    if y is None:
        raise ValueError("the regressor requires y to be passed, but the target y is None")
    targets = as_floats(y, "y")
    if targets.ndim != 1:
        targets = column_or_1d(targets, warn=True)
    if len(targets) != rows:
        raise ValueError(f"y must have a value for each of {rows} rows; got {len(targets)}")
    check_finite(targets, "y")
    return targets
