"""What every saved object promises."""

import copy
import pickle
import pickletools
import subprocess
import sys
from pathlib import Path

import cloudpickle
import joblib
import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_validate

import itlkit as itl
from itlkit import filters

SAVED = Path(__file__).parents[1] / "saved"
X = np.sin(np.arange(180.0) ** 2).reshape(60, 3)
Y = (X[:, 0] > 0) * 1.0
ESTIMATORS = {
    "density": itl.KernelDensity,
    "detector": itl.OutlierDetector,
    "regressor": itl.CorrentropyRegressor,
    "smoother": itl.KernelRegressor,
    "selector": lambda: itl.InformationSelector(2),
    "classifier": lambda: itl.ZEDMClassifier(4, max_iter=5, random_state=0),
}
STREAMS = {
    "tracker": lambda: itl.OnlineBandwidth(20),
    "filter": lambda: filters.MCC(3, bandwidth=itl.OnlineBandwidth(9)),
    "recursive filter": lambda: filters.RecursiveMCC(3),
    "kernel filter": lambda: filters.KernelMCC(3),
    "predictor": lambda: filters.Predictor(3),
    "kalman": lambda: filters.CorrentropyKalman(np.eye(2), [[1, 0.5]], 0.1, 1),
}


def trained(name):
    if name == "fit":
        return itl.select_bandwidth(X)
    if name in ESTIMATORS:
        return ESTIMATORS[name]().fit(X, Y)
    stream = STREAMS[name]()
    answer_of(stream)
    return stream


def answer_of(model):
    if isinstance(model, filters.AdaptiveFilter):
        return model.run(X, Y).error
    if hasattr(model, "run"):
        found = model.run(X[:, 0])
        return getattr(found, "state", found)
    methods = ("score_samples", "predict_proba", "predict", "transform")
    answers = (getattr(model, name)(X) for name in methods if hasattr(model, name))
    return next(answers) if hasattr(model, "fit") else model.history


each_model = pytest.mark.parametrize("name", ["fit", *ESTIMATORS, *STREAMS])


@each_model
@pytest.mark.parametrize("protocol", [2, 5])
def test_a_pickle_gives_the_same_answers(name, protocol):
    model = trained(name)
    loaded = pickle.loads(pickle.dumps(model, protocol))
    assert_array_equal(answer_of(loaded), answer_of(model))


@each_model
def test_joblib_can_map_the_saved_arrays(name, tmp_path):
    model = trained(name)
    joblib.dump(model, tmp_path / "model")
    assert_array_equal(answer_of(joblib.load(tmp_path / "model", mmap_mode="r")), answer_of(model))


@each_model
def test_a_pickle_names_public_modules_only(name):
    operations = pickletools.genops(pickle.dumps(trained(name), 2))
    modules = {argument.split()[0] for code, argument, _ in operations if code.name == "GLOBAL"}
    assert {module for module in modules if "itlkit" in module} <= {"itlkit", "itlkit.filters"}


def test_public_objects_report_their_public_module():
    for module in (itl, filters, itl.plot):
        members = [getattr(module, name) for name in module.__all__ if name != "ConvergenceWarning"]
        assert {member.__module__ for member in members if callable(member)} == {module.__name__}


@each_model
def test_a_damaged_or_newer_state_is_refused(name):
    model = trained(name)
    saved = model.__getstate__()
    arrays = {k: v for k, v in saved["fields"].items() if isinstance(v, np.ndarray)}
    field, values = next((k, v) for k, v in arrays.items() if v.dtype == float)
    for state, message in [
        ({**saved, "fields": {**saved["fields"], field: values + 1}}, "damaged"),
        ({**saved, "fields": None}, "damaged"),
        ({"fields": saved["fields"]}, "damaged"),
        ({"format_version": 1, "checksum": 1, "payload": b"cut short"}, "damaged"),
        ({**saved, "format_version": saved["format_version"] + 1}, "has format version"),
    ]:
        with pytest.raises(ValueError, match=message):
            copy.copy(model).__setstate__(state)


def test_a_class_can_change_its_fields_alone():
    class Renamed(itl.CorrentropyRegressor):
        _migrations = (
            *itl.CorrentropyRegressor._migrations,
            lambda fields: {name.replace("scale_", "noise_"): v for name, v in fields.items()},
        )

    old, new = trained("regressor"), Renamed.__new__(Renamed)
    new.__setstate__(old.__getstate__())
    assert new.noise_ == old.scale_
    assert new.__getstate__()["format_version"] == old.__getstate__()["format_version"] + 1


@pytest.mark.parametrize("name", sorted(ESTIMATORS.keys() - {"detector", "selector"}))
def test_requests_for_metadata_are_saved(name):
    with sklearn.config_context(enable_metadata_routing=True):
        model = ESTIMATORS[name]().set_fit_request(sample_weight=True)
        loaded = pickle.loads(pickle.dumps(model))
        assert loaded.get_metadata_routing().fit.requests["sample_weight"] is True


@pytest.mark.process
def test_routed_weights_reach_other_processes():
    with sklearn.config_context(enable_metadata_routing=True):
        model = itl.CorrentropyRegressor().set_fit_request(sample_weight=True)
        model.set_score_request(sample_weight=False)
        here, there = (
            cross_validate(model, X, X.sum(1) ** 3, params={"sample_weight": 1 + Y}, n_jobs=jobs)
            for jobs in (1, 2)
        )
    assert_array_equal(here["test_score"], there["test_score"])


@pytest.mark.parametrize("base", [itl.KernelDensity, itl.OnlineBandwidth])
def test_cloudpickle_saves_a_subclass_that_holds_a_lambda(base):
    class Own(base):
        pass

    model = Own()
    model.hook = lambda: 7
    assert pickle.loads(cloudpickle.dumps(model)).hook() == 7


def test_results_and_functions_of_format_1_load():
    fit, result, functions = pickle.loads((SAVED / "v1" / "results.pickle").read_bytes())
    assert_allclose(fit.bandwidth, fit.history[-1])
    assert (fit.step.tolist(), fit.converged, fit.few_rows) == ([0.5] * 3, True, False)
    assert_allclose(result.error, filters.LMS(3, step=0.1).run(X, Y).error, atol=1e-12)
    assert [getattr(itl, function.__name__) for function in functions] == functions
    assert len(functions) == 14


@pytest.mark.filterwarnings("ignore:You are using `torch.load`")  # PyTorch 2.4, on any tensor.
def test_losses_of_format_1_load():
    pytest.importorskip("torch")
    zedm, entropy = pickle.loads((SAVED / "v1" / "torch_losses.pickle").read_bytes())
    assert (type(zedm), type(entropy)) == (itl.torch.ZEDMLoss, itl.torch.ErrorEntropyLoss)
    assert (zedm.running_bandwidth.item(), entropy.bandwidth) == (3.0, 0.5)


@pytest.mark.process
@pytest.mark.parametrize("name", ["kernel_density", "mcc_with_tracker", "regressor", "results"])
def test_format_1_loads_before_anything_is_imported(name):
    script = "import pickle, sys; pickle.load(open(sys.argv[1], 'rb'))"
    subprocess.run([sys.executable, "-c", script, SAVED / "v1" / f"{name}.pickle"], check=True)
