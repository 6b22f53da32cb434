"""Kernel sums and the likelihood on anything at all: a right answer, or a clear error."""

import math
from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import assume, given, reject, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import itlkit as itl

METHODS = st.sampled_from(["auto", "exact", "fast"])
WIDTHS = st.floats(1e-300, 1e300) | st.floats(0.01, 100)
EXTREME_ROWS = hnp.arrays(
    np.float64,
    st.tuples(st.integers(2, 9), st.integers(1, 3)),
    elements=st.floats(allow_nan=False, allow_infinity=False) | st.floats(-5, 5),
)
ANY_ARRAY = hnp.arrays(
    hnp.scalar_dtypes() | hnp.unicode_string_dtypes() | hnp.floating_dtypes(),
    hnp.array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=5),
)


def exact_rows(X, width):
    """Each row's log of its leave-one-out sum, and mean squared distance, in unbounded range."""
    rows, results = [[Decimal(cell) for cell in row] for row in X.tolist()], []
    with localcontext() as context:
        context.prec, context.Emin, context.Emax = 40, -(10**9), 10**9
        for i, row in enumerate(rows):
            squares = [
                sum((a - b) ** 2 for a, b in zip(row, other, strict=True)) / Decimal(width) ** 2
                for other in rows[:i] + rows[i + 1 :]
            ]
            shares = [
                (max(min(squares) - square, Decimal(-(10**4))) / 2).exp() for square in squares
            ]
            mean = sum(
                s * q for s, q in zip(shares, squares, strict=True) if s > Decimal("1e-2000")
            ) / sum(shares)
            results.append((sum(shares).ln() - min(squares) / 2, mean))
    return results


@settings(max_examples=300)
@given(X=EXTREME_ROWS, width=WIDTHS, method=METHODS)
def test_sums_of_extreme_values(X, width, method):
    logs = np.array([float(log) for log, _ in exact_rows(X, width)])
    options = {"bandwidth": width, "leave_one_out": True, "method": method}
    try:
        actual, actual_logs = (itl.kernel_sum(X, log=log, **options) for log in (False, True))
    except ValueError:
        assert np.abs(X).max() > 1e300
        return
    np.testing.assert_allclose(actual, np.exp(logs), rtol=1e-10, atol=1e-305)
    held = logs > -1e307  # Beyond, the logarithm itself leaves float64.
    np.testing.assert_allclose(actual_logs[held], logs[held], rtol=1e-10, atol=1e-10)
    assert np.all(actual_logs[~held] < -1e306)


@settings(max_examples=300)
@given(X=EXTREME_ROWS, width=WIDTHS, method=METHODS)
def test_the_likelihood_of_extreme_values(X, width, method):
    n, d = X.shape
    try:
        value, gradient, stepped = (
            function(X, width, method=method)
            for function in (itl.loo_log_likelihood, itl.loo_gradient, itl.fixed_point_step)
        )
    except ValueError:
        reject()
    log, square = (sum(column) / n for column in zip(*exact_rows(X, width), strict=True))
    expected = float(log) - math.log(n - 1) - d * math.log(width * math.sqrt(2 * math.pi))
    assert value == pytest.approx(expected, rel=1e-9, abs=1e-9)
    assert gradient == pytest.approx(
        float((square - d) / Decimal(width)), rel=1e-9, abs=1e-8 / width
    )
    expected = float((square / d).sqrt() * Decimal(width))
    assert stepped == pytest.approx(
        expected, rel=1e-9, abs=width * (1e-150 if method == "exact" else 1e-4)
    )


@settings(max_examples=200)
@given(X=EXTREME_ROWS, shape=st.sampled_from(["scalar", "diagonal", "full"]), method=METHODS)
def test_plain_selection_of_extreme_values_is_a_fixed_point(X, shape, method):
    try:
        fit = itl.select_bandwidth(X, shape=shape, robust=False, method=method)
    except ValueError:
        reject()
    width = np.atleast_1d(fit.bandwidth)
    stepped = np.atleast_1d(itl.fixed_point_step(X, fit.bandwidth, method="exact"))
    diagonal = np.diag if shape == "full" else np.asarray
    # Whitening errs by 1e-16 of a row's distance from the median, in widths.
    assume(shape != "full" or (np.ptp(X / 2, axis=0) / 1e11 < diagonal(width)).all())
    np.testing.assert_allclose(diagonal(stepped), diagonal(width), rtol=1e-3)


@settings(max_examples=300)
@given(
    X=ANY_ARRAY, Y=st.none() | ANY_ARRAY, weights=st.none() | ANY_ARRAY, width=WIDTHS | ANY_ARRAY
)
def test_any_shape_and_dtype_acts_as_float64_or_is_refused(X, Y, weights, width):
    arrays = {"X": X, "Y": Y, "weights": weights, "bandwidth": width}
    try:
        actual = itl.kernel_sum(**arrays)
    except (ValueError, TypeError) as error:
        actual = str(error)
    if isinstance(actual, str):
        assert any(word in actual for word in arrays)
    else:
        clean = {name: np.array(a, dtype=float) for name, a in arrays.items() if a is not None}
        assert np.isfinite(actual).all()
        np.testing.assert_array_equal(actual, itl.kernel_sum(**clean))
