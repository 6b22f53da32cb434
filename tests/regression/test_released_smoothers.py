"""The smoothers that 0.2.0 saved open whole. A table's is refitted to the rows that it holds."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from saved_objects import FOLDER, SMOOTHERS

CURVES = ("smoother_column", "smoother_weighted")


def opened(name):
    saved, then = pickle.loads((FOLDER / "0.2.0" / f"{name}.pickle").read_bytes())
    return pickle.loads(pickle.dumps(saved)), then


@pytest.mark.parametrize("name", SMOOTHERS)
def test_a_smoother_answers_as_it_did(name):
    saved, then = opened(name)
    now = SMOOTHERS[name][1](saved)
    assert_array_equal(now.get("feature_names_in_"), then.pop("feature_names_in_", None))
    if name not in CURVES:
        errors = then.pop("errors")
        assert 0.5 < np.median(now["errors"] / errors) < 2
    if name not in (*CURVES, "smoother_textbook"):
        assert np.max(np.abs(now["fitted"] - then.pop("fitted")) / errors) < 1
    for question, answer in then.items():
        assert_allclose(now[question], answer, 1e-6, 1e-6, err_msg=question)


def test_a_saved_curve_needs_a_new_fit_for_intervals():
    with pytest.raises(ValueError, match="fit it again"):
        opened("smoother_column")[0].predict_interval([[0.0]])
    low, high = opened("smoother_table")[0].predict_interval([[0.0, 0.0]])[0]
    assert low < high
