"""The smoothers that 0.2.0 saved open whole, and answer as they did."""

import pickle

import pytest
from numpy.testing import assert_allclose, assert_array_equal

from saved_objects import FOLDER, SMOOTHERS


@pytest.mark.parametrize("name", SMOOTHERS)
def test_a_smoother_answers_as_it_did(name):
    saved, then = pickle.loads((FOLDER / "0.2.0" / f"{name}.pickle").read_bytes())
    now = SMOOTHERS[name][1](pickle.loads(pickle.dumps(saved)))
    assert_array_equal(now.get("feature_names_in_"), then.pop("feature_names_in_", None))
    for question, answer in then.items():
        assert_allclose(now[question], answer, 1e-6, 1e-6, err_msg=question)
