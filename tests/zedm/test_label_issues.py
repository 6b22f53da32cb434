"""ZEDMClassifier's held-out probabilities, and its verdict on each training label."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import approx_fprime
from sklearn.datasets import load_digits, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, roc_auc_score

import itlkit as itl
from itlkit._zedm.mlp import label_noise, search
from rates import usually
from saved_objects import FOLDER

X, y = make_blobs([50, 30, 10], 4, cluster_std=3, random_state=0)
NAMES = ("held_out_proba_", "label_doubt_", "label_issues_")


def small(**options):
    return itl.ZEDMClassifier(8, **{"max_iter": 30, "random_state": 0, **options})


def normal_classes(rng, sizes, gap):
    """Return rows whose classes' centres are `gap` deviations apart, and the classes."""
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centres = gap / np.sqrt(2) * np.eye(len(sizes))
    return rng.normal(centres[truth]), truth


def flipped(rng, truth, flips):
    return rng.multinomial(1, np.asarray(flips)[truth]).argmax(1)


def assert_same_verdicts(found, expected, rows=slice(None)):
    for name in NAMES:
        assert_array_equal(getattr(found, name), getattr(expected, name)[rows])


def test_the_noise_model_gives_the_true_posterior(rng):
    flips = np.array([[0.95, 0.05, 0.0], [0.0, 0.7, 0.3], [0.1, 0.1, 0.8]])
    inputs, truth = normal_classes(rng, [30_000, 20_000, 10_000], 4)
    labels, ratios = flipped(rng, truth, flips), 4 / np.sqrt(2) * inputs
    joint = np.exp(ratios) * np.bincount(truth) * flips.T[labels]
    expected = 1 - joint[np.arange(60_000), labels] / joint.sum(1)
    # The logits are too flat, as those of a network that learnt from flipped labels are.
    totals = np.bincount(labels) * 1.0
    logits = ratios / 2 + np.log(totals)
    doubt = label_noise.label_doubt(logits, labels, np.ones(60_000), totals, 60_000)
    assert np.abs(doubt - expected).mean() < 0.01


def test_the_noise_models_gradient(rng, monkeypatch):
    def check(objective, start, **_):
        point = rng.normal(size=len(start))
        slopes = approx_fprime(point, lambda at: objective(at)[0])
        assert_allclose(objective(point)[1], slopes, atol=1e-3)
        checked.append(point)
        return [start]

    checked = []
    monkeypatch.setattr(label_noise, "fmin_l_bfgs_b", check)
    label_noise.label_doubt(rng.normal(size=(90, 3)), y, 1 + y, np.array([3.0, 2, 1]), 90)
    assert checked


@pytest.mark.parametrize(
    "flips",
    [0.1 + 0.7 * np.eye(3), [[0.65, 0.35, 0], [0, 1, 0], [0.1, 0, 0.9]], [[0.7, 0.3], [0, 1]]],
)
@usually()
def test_flipped_labels_are_found_and_counted(rng, flips):
    inputs, truth = normal_classes(rng, [200] * len(flips), 5)
    labels = flipped(rng, truth, flips)
    model, wrong = small().fit(inputs, labels), labels != truth
    assert f1_score(wrong, model.label_issues_) > 0.88
    assert model.label_doubt_.mean() == pytest.approx(wrong.mean(), abs=0.04)


@pytest.mark.parametrize("sizes", [[200, 200, 200], [950, 50]])
@pytest.mark.parametrize("class_weight", [None, "balanced"])
@usually()
def test_few_true_labels_are_flagged_even_in_a_rare_class(rng, sizes, class_weight):
    inputs, truth = normal_classes(rng, sizes, 5)
    issues = small(class_weight=class_weight).fit(inputs, truth).label_issues_
    assert issues.mean() < 0.02
    assert issues[truth == 1].mean() < 0.07


@usually()
def test_a_rare_class_that_overlaps_is_flagged_far_less_than_it_is_missed(rng):
    inputs, truth = normal_classes(rng, [1350, 150], 2)
    model, rare = small().fit(inputs, truth), truth == 1
    assert model.label_issues_[rare].mean() < 0.5 * np.mean(model.held_out_proba_[rare, 1] < 0.5)


@pytest.mark.slow
def test_wrong_digits_are_found(rng):
    inputs, labels = (part[:800] for part in load_digits(return_X_y=True))
    wrong = rng.random(800) < 0.2
    labels = (labels + wrong * rng.integers(1, 10, 800)) % 10
    model = itl.ZEDMClassifier(random_state=0).fit(inputs, labels)
    assert roc_auc_score(wrong, model.label_doubt_) > 0.985
    assert f1_score(wrong, model.label_issues_) > 0.85


@pytest.mark.parametrize("rows", [300, 4000, 13_000])
def test_every_row_has_a_verdict(rng, rows):
    inputs, wrong = rng.normal(size=(rows, 2)), rng.random(rows) < 0.1
    model = small(max_iter=20).fit(inputs, (inputs[:, 0] > 0) ^ wrong, rng.integers(3, size=rows))
    assert_allclose(model.held_out_proba_.sum(1), np.ones(rows))
    assert np.mean(model.held_out_proba_.argmax(1) == (inputs[:, 0] > 0)) > 0.85
    assert 0 <= model.label_doubt_.min() <= model.label_doubt_.max() <= 1
    assert_array_equal(model.label_issues_, model.label_doubt_ > 1 / 3, strict=True)
    assert roc_auc_score(wrong, model.label_doubt_) > 0.88


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2] * 3, [0, 1] * 20 + [2], np.arange(60) // 2])
def test_rows_that_cannot_be_held_out_have_a_verdict(rng, labels):
    model = small().fit(rng.normal(size=(len(labels), 3)), labels)
    assert_allclose(model.held_out_proba_.sum(1), np.ones(len(labels)))
    assert 0 <= model.label_doubt_.min() <= model.label_doubt_.max() <= 1


@pytest.mark.parametrize("halving_rows", [100, 3000])
def test_held_out_rows_are_not_learnt_by_heart(rng, monkeypatch, halving_rows):
    monkeypatch.setattr(search, "_HALVING_ROWS", halving_rows)
    inputs, labels = rng.normal(size=(150, 40)).repeat(9, 0), rng.integers(2, size=150).repeat(9)
    model = itl.ZEDMClassifier(alpha=0, input_noise=0, random_state=0).fit(inputs, labels)
    assert model.score(inputs, labels) > 0.95
    assert np.mean(model.held_out_proba_.argmax(1) == labels) < 0.72


def test_verdicts_follow_the_rows_and_their_weights(rng):
    counts = rng.integers(1, 4, len(y))
    rows = rng.permutation(np.arange(len(y)).repeat(counts))
    assert_same_verdicts(small().fit(X[rows], y[rows]), small().fit(X, y, counts), rows)


def test_rows_are_scored_in_blocks(rng, monkeypatch):
    inputs, labels = normal_classes(rng, [1600, 1600], 2)
    expected = small(max_iter=3).fit(inputs, labels)
    monkeypatch.setattr(search, "_BLOCK_CELLS", 1000)
    assert_same_verdicts(small(max_iter=3).fit(inputs, labels), expected)


def test_verdicts_belong_to_the_last_fit():
    labels, weights = y.copy(), np.ones(len(y))
    model = small().fit(X[::2], y[::2])
    assert model.label_doubt_.shape == (45,)
    model.fit(X, labels, weights).set_params(class_weight="balanced")
    labels[:], weights[:] = 0, 0
    assert_same_verdicts(pickle.loads(pickle.dumps(model)), small().fit(X, y))


def test_a_model_saved_by_the_last_release_keeps_its_doubt_until_it_is_fitted_again():
    model, answers = pickle.loads((FOLDER / "0.2.0" / "classifier.pickle").read_bytes())
    assert_array_equal(model.label_doubt_, answers["label_doubt_"])
    assert not hasattr(model, "label_issues_")
    assert model.fit(X, y).label_doubt_.shape == model.label_issues_.shape == y.shape


def test_without_a_search_there_are_no_verdicts():
    searched = small().fit(X, y)
    assert searched.label_issues_.shape == y.shape
    for name in NAMES:
        with pytest.raises(NotFittedError):
            getattr(small(), name)
        for model in (
            searched.partial_fit(X[:5], y[:5]),
            small(warm_start=True).fit(X, y).fit(X, y),
            small(bandwidth=2, alpha=1, input_noise=0).fit(X, y),
        ):
            with pytest.raises(AttributeError, match=f"{name} needs held-out rows"):
                getattr(model, name)
