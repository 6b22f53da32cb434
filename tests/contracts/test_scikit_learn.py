"""Arguments that code written for scikit-learn passes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors

import itlkit as itl


@pytest.mark.parametrize(
    "metric",
    [
        {},
        {"metric": "minkowski"},
        {"metric": "p"},
        {"metric": "minkowski", "metric_params": {"p": 2}},
    ],
    ids=str,
)
def test_a_density_takes_all_of_its_parameters(rng, metric):
    X = rng.normal(size=(200, 2))
    theirs = neighbors.KernelDensity(bandwidth=0.5, **metric).fit(X, sample_weight=2.5)
    ours = itl.KernelDensity(**theirs.get_params()).fit(X, sample_weight=2.5)
    assert_allclose(ours.score_samples(X), theirs.score_samples(X), rtol=1e-9)


@pytest.mark.parametrize(
    ("model", "answer"),
    [
        (itl.KernelDensity(), "score_samples"),
        (itl.CorrentropyRegressor(), "predict"),
        (itl.KernelRegressor(), "predict"),
        (itl.ZEDMClassifier(4, max_iter=5, random_state=0), "predict_proba"),
    ],
)
def test_one_sample_weight_serves_every_row(rng, model, answer):
    X = rng.normal(size=(60, 2))

    def answers(weight):
        return getattr(model.fit(X, X[:, 0] > X[:, 1], sample_weight=weight), answer)(X)

    assert_array_equal(answers(3), answers(np.full(60, 3)))
    for weight, message in [(0, "zero"), (-1, "negative"), (np.nan, "finite")]:
        with pytest.raises(ValueError, match=f"sample_weight .*{message}"):
            answers(weight)
