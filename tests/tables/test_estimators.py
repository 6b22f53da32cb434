"""What the estimators promise alike about their tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.utils import get_tags

import itlkit as itl

REGRESSORS = [itl.KernelRegressor, itl.CorrentropyRegressor]
every_regressor = pytest.mark.parametrize("model", REGRESSORS)
ROWS = 200


@pytest.fixture
def X(rng):
    return pd.DataFrame({"x": rng.normal(size=ROWS), "dose": rng.choice([0.1, 0.3], ROWS)})


@pytest.fixture
def y(X, rng):
    return X.x + 20 * X.dose + rng.normal(0, 0.1, ROWS)


@every_regressor
def test_a_float32_copy_is_predicted_alike(model, X, y):
    fitted = pickle.loads(pickle.dumps(model(discrete=["dose"]).fit(X, y)))
    assert_allclose(fitted.predict(X.astype(np.float32)), fitted.predict(X), atol=1e-4)


@pytest.mark.parametrize("model", [*REGRESSORS, lambda **o: itl.ZEDMClassifier(max_iter=1, **o)])
def test_later_rows_must_have_the_kinds_and_order_of_the_fit(model, X, y):
    X = X.assign(dose=(X.dose > 0.2).astype(int))
    fitted = model(discrete=["dose"]).fit(X, y.round())
    with pytest.raises(TypeError, match="numbers in column 'dose'; got text"):
        fitted.predict(X.astype({"dose": str}))
    with pytest.raises(ValueError, match="same order"):
        fitted.predict(X[["dose", "x"]])
    with pytest.raises(ValueError, match="numbers as text in column 'x'"):
        model().fit(X.astype({"x": str}), y.round())


@every_regressor
def test_rows_without_a_target_are_dropped_with_a_warning(model, X, y):
    with pytest.warns(UserWarning, match="drops 50 of 200 rows"):
        fitted = model(nan_policy="omit").fit(X, y.mask(X.index < 50))
    assert_allclose(fitted.predict(X), model().fit(X[50:], y[50:]).predict(X), atol=1e-6)
    assert len(fitted.inlier_mask_) == ROWS
    with pytest.raises(ValueError, match=r"y must be finite.*row 0.*nan_policy"):
        model().fit(X, y.mask(X.index < 50))


@every_regressor
def test_a_target_of_durations_is_refused_with_the_remedy(model, X, y):
    with pytest.raises(TypeError, match="divide durations by a unit"):
        model().fit(X, pd.to_timedelta(y, "h"))


@pytest.mark.parametrize(
    "model",
    [
        *REGRESSORS,
        itl.KernelDensity,
        itl.OutlierDetector,
        itl.ZEDMClassifier,
        itl.InformationSelector,
    ],
)
@pytest.mark.parametrize("policy", ["raise", "omit"])
def test_the_tags_follow_the_policy(model, policy):
    assert get_tags(model(nan_policy=policy)).input_tags.allow_nan == (policy == "omit")


@pytest.mark.parametrize(
    ("model", "errors"),
    [
        (itl.KernelRegressor, lambda fitted, X: fitted.predict(X, return_std=True)[1]),
        (itl.CorrentropyRegressor, lambda fitted, X: fitted.coef_stderr_),
    ],
)
def test_copies_and_their_weights_leave_the_standard_errors(model, errors, X, y):
    once = errors(model().fit(X, y), X)
    assert_allclose(errors(model().fit(pd.concat([X] * 9), pd.concat([y] * 9)), X), once, 1e-4)
    assert_allclose(errors(model().fit(X, y, sample_weight=9), X), once, 1e-4)
