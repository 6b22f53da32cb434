"""The objects that 0.2.0 saved open whole, and answer as they did."""

import io
import pickle
import pickletools

import numpy as np
import pytest
from sklearn.base import clone

import saved_objects as cases

FOLDER = cases.FOLDER / "0.2.0"


def load(name):
    """Return the object and its answers."""
    return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


def check(name, tolerance, adapt=lambda now, then: None):
    """The tolerance allows for the rounding of another instruction set."""
    saved, then = load(name)
    now = cases.CASES[name][1](pickle.loads(pickle.dumps(saved)))
    adapt(now, then)
    for question, answer in then.items():
        found, answer = np.asarray(now[question]), np.asarray(answer)
        assert found.shape == answer.shape, question
        for new, old in zip(found.flat, answer.flat, strict=True):
            if isinstance(old, float | complex):
                assert new == pytest.approx(old, tolerance, tolerance, nan_ok=True), question
            else:
                assert new == old, question


def test_every_file_has_its_questions():
    assert {path.stem for path in FOLDER.iterdir()} == set(cases.CASES)


@pytest.mark.parametrize("name", cases.CASES)
def test_an_object_needs_only_numpy_and_its_own_library(name):
    operations = pickletools.genops((FOLDER / f"{name}.pickle").read_bytes())
    words = {word.split(".")[0] for _, word, _ in operations if isinstance(word, str)}
    assert not words & {"pandas", "scipy", "sklearn"}
    assert ("torch" in words) == (name in cases.LOSSES)


@pytest.mark.parametrize("name", cases.ESTIMATORS)
def test_an_estimator_has_every_parameter_of_today(name):
    saved, _ = load(name)
    assert clone(saved).get_params().keys() == type(saved)().get_params().keys()


@pytest.mark.parametrize("name", [*cases.UNFITTED, *cases.RESULTS])
def test_settings_and_results_are_as_they_were(name):
    check(name, 0)


@pytest.mark.parametrize("name", cases.DENSITIES)
def test_a_density_answers_as_it_did(name):
    def as_then(now, then):
        if name == "density_column_selected":  # Its draws now move to the rows' tenths.
            assert now["sample"] == pytest.approx(then["sample"].round(1), abs=0.21)
            now["sample"] = then["sample"]
        if name == "density_table_gaps":  # Rows with gaps now have scores.
            for question in ("score_samples", "loo_score_samples"):
                assert np.isfinite(now[question]).all()
                now[question][np.isnan(then[question])] = np.nan

    check(name, 1e-6, as_then)


@pytest.mark.parametrize("name", cases.LINEAR_MODELS)
def test_a_linear_model_answers_as_it_did(name):
    check(name, 1e-12)


@pytest.mark.parametrize("name", cases.CLASSIFIERS)
def test_a_classifier_answers_and_trains_on_as_it_did(name):
    check(name, 1e-4)


def fields_of(name):
    """Return what a saved Kalman filter holds, before any migration."""

    class Raw(pickle.Unpickler):
        def find_class(self, module, name):
            return Plain if name == "CorrentropyKalman" else super().find_class(module, name)

    class Plain:
        pass

    return Raw(io.BytesIO((FOLDER / f"{name}.pickle").read_bytes())).load()[0].fields


ROBUST_KALMAN = ["kalman", "kalman_in_gap", "kalman_in_jump", "kalman_fixed"]


@pytest.mark.parametrize("name", [name for name in cases.STREAMS if name not in ROBUST_KALMAN])
def test_a_stream_carries_on_as_it_did(name):
    check(name, 1e-7)


@pytest.mark.parametrize("name", ROBUST_KALMAN)
def test_a_kalman_filter_keeps_its_belief_and_follows_the_same_track(name):
    saved, then = load(name)
    assert saved.state.tolist() == then["state"].tolist()
    assert saved.covariance.ravel().tolist() == fields_of(name)["_core.track.covariance"].tolist()
    # The hypotheses are others now, so the two may take a jump some steps apart.
    now = cases.CASES[name][1](saved)
    assert np.median(np.abs(now["run.state"] - then["run.state"])[:, 0]) < 0.1
    assert now["run.state"][-1] == pytest.approx(then["run.state"][-1], abs=0.3)


@pytest.mark.filterwarnings("ignore:You are using `torch.load`")  # PyTorch 2.4, on any tensor.
@pytest.mark.parametrize("name", cases.LOSSES)
def test_a_loss_keeps_its_width_and_value(name):
    pytest.importorskip("torch")
    check(name, 1e-9)
