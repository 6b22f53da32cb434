"""One small object of every class and layout, and the questions that it is asked once loaded.

With a release installed, `python saved_objects.py VERSION` writes `tests/saved/VERSION`. Each
pickle holds an object and that release's answers. The data are formulas, which NumPy cannot change.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse

import itlkit as itl
from itlkit import filters

FOLDER = Path(__file__).parents[1] / "saved"


def noise(count, rate):
    return np.sin(rate * np.arange(1.0, count + 1) ** 2)


def bell(count, rate):
    return sum(noise(count, rate * factor) for factor in (1, 1.37, 1.91))


ROWS = 120
X = np.column_stack([bell(ROWS, 0.37), 10 * noise(ROWS, 0.53), np.exp(bell(ROWS, 0.71))])
WEIGHTS = np.arange(ROWS) % 4.0
FRAME = pd.DataFrame(X, columns=["a", "b", "c"])
MIXED = FRAME[["a", "b"]].assign(
    town=np.array(["Oslo", "Lima", "Pune"])[np.arange(ROWS) % 3],
    grade=pd.Categorical(np.array([10, 30])[np.arange(ROWS) // 7 % 2]),
    flag=noise(ROWS, 0.19) > 0,
    dose=np.where(noise(ROWS, 0.23) > 0, 0.1, 0.7),
)
GAPPY = np.where(np.arange(X.size).reshape(X.shape) % 17 == 3, np.nan, X)
SPARSE = scipy.sparse.csr_array(
    np.column_stack([X[:, 0] * (np.arange(ROWS) % 20 == k) for k in range(24)])
)
ERRORS = 0.1 * bell(ROWS, 0.11) + 9 * (np.arange(ROWS) % 23 == 7)
LINE = 1 + 2 * X[:, 0] - 0.1 * X[:, 1] + ERRORS
CURVE = np.sin(X[:, 0]) + ERRORS
STEPS = CURVE + np.arange(ROWS) % 3
KINDS = np.array(["low", "mid", "top"])[np.digitize(X[:, 0], [-0.5, 0.5])]


def attributes(model, names):
    found = {name: getattr(model, name, None) for name in names.split()}
    return {name: np.asarray(value) for name, value in found.items() if value is not None}


def density(X, weights=None, *, selects=False, **settings):
    def make():
        model = itl.KernelDensity(**settings).fit(X, sample_weight=weights)
        assert not selects or model.selection_  # Reading it makes the selection, which is kept.
        return model

    def ask(model):
        found = attributes(model, "n_features_in_ feature_names_in_ data_ bounds_")
        if weights is not None:  # Rows that tie come in any order.
            found["weights_"] = np.sort(model.weights_)
        found["score_samples"] = model.score_samples(X[:25])
        found["loo_score_samples"] = model.loo_score_samples()
        found["sample"] = model.sample(5, random_state=0)
        if selects or settings.get("adaptive") is False:
            found["bandwidth_"] = model.bandwidth_
        if X.ndim == 1 and X.dtype == float:
            found |= {"cdf": model.cdf(X[:25]), "quantile": model.quantile([0.1, 0.5, 0.9])}
        return found

    return make, ask


def smoother(X, y, weights=None, **settings):
    def ask(model):
        names = "n_features_in_ feature_names_in_ bandwidth_ scale_ robust_weights_ inlier_mask_"
        fitted, errors = model.predict(X, return_std=True)
        return attributes(model, names) | {"fitted": fitted, "errors": errors}

    return lambda: itl.KernelRegressor(**settings).fit(X, y, weights), ask


def linear(X, weights=None, **settings):
    def ask(model):
        names = "n_features_in_ feature_names_in_ coef_ intercept_ coef_stderr_ intercept_stderr_"
        found = attributes(model, names + " inlier_mask_ bandwidth_ scale_ n_iter_")
        return found | {"predict": model.predict(X[:25])}

    return lambda: itl.CorrentropyRegressor(**settings).fit(X, LINE, weights), ask


def classifier(X, y, weights=None, *, streams=False, **settings):
    def make():
        model = itl.ZEDMClassifier(4, max_iter=20, random_state=0, **settings)
        return model.partial_fit(X, y, np.unique(y)) if streams else model.fit(X, y, weights)

    def ask(model):
        names = "n_features_in_ feature_names_in_ classes_ label_doubt_ bandwidth_ loss_curve_"
        found = attributes(model, names) | {"first_layer": model.coefs_[0].copy()}
        found |= {"predict": model.predict(X[:25]), "predict_proba": model.predict_proba(X[:25])}
        return found | {"trained_on": model.partial_fit(X, y).predict_proba(X[:25])}

    return make, ask


def unfitted(name, **settings):
    def ask(model):
        return {name: repr(value) for name, value in model.get_params().items()}

    return lambda: getattr(itl, name)(**settings), ask


def stream(new, *signals, at=157):
    """It is saved after `at` samples, and asked for the rest."""

    def make():
        model = new()
        model.run(*(signal[:at] for signal in signals))
        return model

    def ask(model):
        found = attributes(model, "weights state")
        result = model.run(*(signal[at:] for signal in signals))
        parts = getattr(result, "_asdict", lambda: {"bandwidth": result})()
        return found | {f"run.{name}": values[::8] for name, values in parts.items()}

    return make, ask


def result(make, names):
    return make, lambda found: attributes(found, names)


def loss(name, targets, *, as_state_dict=False, **settings):
    def batch():
        import torch

        outputs = torch.tensor(np.tanh(X), requires_grad=True)
        return outputs, torch.tensor(targets)

    def new():
        return getattr(itl.torch, name)(**settings)

    def make():
        module = new()
        for _ in range(30):
            module(*batch())
        return module.state_dict() if as_state_dict else module

    def ask(saved):
        module = new() if as_state_dict else saved
        if as_state_dict:
            module.load_state_dict(saved)
        found = {"running_bandwidth": module.running_bandwidth.item()}
        return found | {"value": module.eval()(*batch()).item()}

    return make, ask


RAIN = np.where(noise(ROWS, 0.19) > 0, 0, X[:, 2])
DENSITIES = {
    "density_column": density(X[:, 0]),
    "density_column_selected": density(X[:, 0].round(1), WEIGHTS, selects=True),
    "density_column_atom": density(RAIN, bounds=(0, None)),
    "density_column_logged": density(X[:, 2], log_scale=True),
    "density_levels": density(MIXED["town"].to_numpy(object)),
    "density_table": density(X, WEIGHTS, log_scale=[False, False, True]),
    "density_table_gaps": density(GAPPY, nan_policy="omit"),
    "density_frame": density(MIXED),
    "density_width": density(X[:, 2], WEIGHTS, adaptive=False, bounds=(0, None)),
    "density_width_full": density(FRAME, adaptive=False, shape="full"),
    "density_width_given": density(X, bandwidth=0.5),
}
SMOOTHERS = {
    "smoother_column": smoother(X[:, :1], CURVE),
    "smoother_weighted": smoother(X[:, :1].round(1), CURVE, WEIGHTS),
    "smoother_one_width": smoother(X[:, :1], CURVE, adaptive=False, degree=0),
    "smoother_textbook": smoother(X[:, :1], CURVE, robust=False),
    "smoother_given_width": smoother(X[:, :2], CURVE, bandwidth=[0.5, 20.0]),
    "smoother_table": smoother(X[:, :2], CURVE),
    "smoother_frame": smoother(MIXED, STEPS),
}
LINEAR_MODELS = {
    "linear": linear(X),
    "linear_frame": linear(FRAME, WEIGHTS),
    "linear_given_width": linear(X, bandwidth=2.0, fit_intercept=False),
}
CLASSIFIERS = {
    "classifier": classifier(X, X[:, 0] > 0),
    "classifier_frame": classifier(FRAME, KINDS, WEIGHTS, class_weight={"low": 2.0}),
    "classifier_gaps": classifier(GAPPY, KINDS),
    "classifier_sparse": classifier(SPARSE, np.digitize(X[:, 0], [0])),
    "classifier_paper": classifier(X, KINDS, solver="adaptive_rate", scale_inputs=False),
    "classifier_stream": classifier(X, KINDS, streams=True, loss="cross_entropy"),
}
UNFITTED = {
    "unfitted_density": unfitted("KernelDensity", bounds=(0, None)),
    "unfitted_smoother": unfitted("KernelRegressor", degree=0),
    "unfitted_linear": unfitted("CorrentropyRegressor", bandwidth=2.0),
    "unfitted_classifier": unfitted("ZEDMClassifier", hidden_layer_sizes=4, max_iter=5),
}

INPUT, OTHER = noise(400, 0.37), noise(400, 0.53)
DESIRED = (
    np.convolve(INPUT, [0.5, -0.3])[:400] + 0.1 * noise(400, 0.11) + 9 * (np.arange(400) % 23 == 7)
)
CHANNELS, COMPLEX = np.c_[INPUT + 1j * OTHER, OTHER], DESIRED + 0.5j * OTHER
TIMES = np.arange(200.0)
READINGS = (0.1 * TIMES + 80 * (TIMES >= 100))[:, None] + np.c_[INPUT, OTHER][:200]
READINGS[40:55], READINGS[7::23, 0] = np.nan, -50


def kalman(at, **settings):
    model = [[1, 1], [0, 1]], [[1, 0], [1, 0]], [0.01, 0.001], 1
    return stream(lambda: filters.CorrentropyKalman(*model, **settings), READINGS, at=at)


STREAMS = {
    "online_bandwidth": stream(lambda: itl.OnlineBandwidth(20), DESIRED),
    "online_bandwidth_paper": stream(lambda: itl.OnlineBandwidth(20, robust=False), DESIRED),
    "gradient_bandwidth": stream(lambda: itl.GradientBandwidth(0.01, 20), DESIRED),
    "lms_fixed": stream(lambda: filters.LMS(5, step=0.1), INPUT, DESIRED),
    "mcc_fixed": stream(lambda: filters.MCC(5, step=0.1), INPUT, DESIRED),
    "mcc_textbook": stream(lambda: filters.MCC(5, bandwidth=1.0, normalize=False), INPUT, DESIRED),
    "mee_fixed": stream(lambda: filters.MEE(5, step=0.1, window=4), INPUT, DESIRED),
    "rls_fixed": stream(lambda: filters.RLS(9, forgetting=0.99), INPUT, DESIRED),
    "rls_textbook": stream(lambda: filters.RLS(3, regularization=0.1), INPUT, DESIRED),
    "recursive_mcc_fixed": stream(lambda: filters.RecursiveMCC(9, forgetting=0.99), INPUT, DESIRED),
    "lms": stream(lambda: filters.LMS(5), INPUT, DESIRED),
    "lms_on_offset": stream(lambda: filters.LMS(2), INPUT + 3, DESIRED + 0.6),
    "lms_unused": stream(lambda: filters.LMS(2), INPUT, DESIRED, at=0),
    "mcc": stream(lambda: filters.MCC(5), INPUT, DESIRED),
    "mcc_tracker": stream(lambda: filters.MCC(5, bandwidth=itl.OnlineBandwidth(9)), INPUT, DESIRED),
    "mcc_complex": stream(lambda: filters.MCC(2, n_channels=2), CHANNELS, COMPLEX),
    "mee": stream(lambda: filters.MEE(5, window=4), INPUT, DESIRED),
    "mee_table": stream(lambda: filters.MEE(2, window=4), np.c_[INPUT, 10 * OTHER], DESIRED),
    "rls": stream(lambda: filters.RLS(9), INPUT, DESIRED),
    "recursive_mcc": stream(lambda: filters.RecursiveMCC(9), INPUT, DESIRED),
    "recursive_complex": stream(lambda: filters.RecursiveMCC(2, n_channels=2), CHANNELS, COMPLEX),
    "kalman": kalman(80),
    "kalman_in_gap": kalman(50),
    "kalman_in_jump": kalman(103),
    "kalman_fixed": kalman(80, bandwidth=3.0),
    "kalman_plain": kalman(80, bandwidth=np.inf),
}

FIT = "bandwidth log_likelihood n_iter converged history step heap_step n_merged few_rows"
RESULTS = {
    "bandwidth_fit": result(lambda: itl.select_bandwidth(RAIN.round(1)), FIT + " atoms"),
    "bandwidth_fit_table": result(lambda: itl.select_bandwidth(X, shape="full"), FIT),
    "significance": result(lambda: itl.independence_test(X[:, 0], CURVE), "statistic pvalue"),
    "filter_result": result(
        lambda: filters.MCC(2).run(INPUT[:9], DESIRED[:9]), "output error bandwidth"
    ),
    "kalman_result": result(lambda: kalman(0)[0]().run(READINGS[:9]), "state covariance weight"),
}

REAL, CLASSES = np.tanh(X) + ERRORS[:, None], X.argmax(axis=1)
LOSSES = {
    "zedm_loss": loss("ZEDMLoss", REAL),
    "zedm_loss_classes": loss("ZEDMLoss", CLASSES, weight=[1.0, 2.0, 0.5]),
    "zedm_loss_fixed": loss("ZEDMLoss", REAL, bandwidth=0.5, reduction="sum"),
    "zedm_loss_state_dict": loss("ZEDMLoss", REAL, as_state_dict=True),
    "entropy_loss": loss("ErrorEntropyLoss", REAL),
    "entropy_loss_fixed": loss("ErrorEntropyLoss", REAL, bandwidth=0.5),
    "entropy_loss_state_dict": loss("ErrorEntropyLoss", REAL, as_state_dict=True),
}

ESTIMATORS = DENSITIES | SMOOTHERS | LINEAR_MODELS | CLASSIFIERS | UNFITTED
CASES = ESTIMATORS | STREAMS | RESULTS | LOSSES

if __name__ == "__main__":
    folder = FOLDER / sys.argv[1]
    folder.mkdir()
    for name, (make, ask) in CASES.items():
        saved = make()
        answers = ask(pickle.loads(pickle.dumps(saved)))
        # NumPy 1 cannot read the arrays of NumPy 2 under protocol 5.
        (folder / f"{name}.pickle").write_bytes(pickle.dumps((saved, answers), protocol=4))
