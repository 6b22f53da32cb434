"""ZEDMClassifier's weights of rows and of classes, and its rare classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.datasets import make_blobs
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score
from sklearn.utils.class_weight import compute_class_weight

import itlkit as itl
from itlkit._zedm.mlp.calibration import calibrate
from itlkit._zedm.mlp.folds import deal
from itlkit._zedm.mlp.table import merge_rows
from rates import usually

X, y = make_blobs([50, 30, 10], 4, cluster_std=3, random_state=0)


def small(**options):
    return itl.ZEDMClassifier(8, **{"max_iter": 30, "random_state": 0, **options})


def logistic_truth(rng, rows, intercept):
    inputs = rng.normal(size=(rows, 10))
    return inputs, rng.random(rows) < expit(inputs[:, :4] @ [1.2, -1, 0.7, 0.5] + intercept)


@pytest.mark.parametrize("choices", [[1.0], [1.0, 50], [50.0, 51], [1.0, 50.5]])
def test_one_fold_holds_out_all_rows_with_the_same_inputs(rng, choices):
    inputs = rng.normal(size=(60, 3))[rng.integers(60, size=2000)]
    table, places = merge_rows(inputs, rng.integers(2, size=2000), rng.choice(choices, 2000), 0)
    dealt = deal(table, 3, rng, 0)
    assert dealt.table is table
    assert set(dealt.folds) == {0, 1, 2}
    assert len(np.unique(np.c_[inputs, dealt.folds[places]], axis=0)) == 60


def test_a_table_of_counts_is_dealt_by_observation_and_a_classs_weight_is_not_split(rng):
    inputs, labels = rng.integers(2, size=(3000, 5)) * 1.0, (rng.random(3000) < 0.02) * 1
    table, _ = merge_rows(inputs, labels, np.where(labels, 50.0, 1), 0)
    dealt = deal(table, 3, rng, 0)
    assert_allclose(np.bincount(dealt.table.labels, dealt.evidence), np.bincount(labels))
    assert_allclose(dealt.table.counts, dealt.evidence * np.where(dealt.table.labels, 50, 1))
    assert_array_equal(dealt.table.inputs[dealt.stand_ins], table.inputs)


@pytest.mark.slow
def test_a_table_of_counts_gets_its_cells_probabilities(rng):
    truth, levels = rng.random(100), rng.integers(100, size=20_000)
    labels = rng.random(20_000) < truth[levels]
    model = itl.ZEDMClassifier(random_state=0).fit(np.eye(100)[levels], labels)
    assert np.std(model.predict_proba(np.eye(100))[:, 1] - truth) < 0.05


def test_a_weight_that_all_rows_share_changes_nothing():
    plain, heavy = small().fit(X, y), small().fit(X, y, 1024)
    assert heavy.alpha_ == pytest.approx(1024 * plain.alpha_)
    assert_allclose(heavy.predict_proba(X), plain.predict_proba(X), atol=1e-6)


@pytest.mark.slow
@usually(0.9, 25)
def test_large_whole_weights_regularise_as_fractional_ones_do(rng):
    (inputs, labels), test = logistic_truth(rng, 300, 0), logistic_truth(rng, 10_000, 0)
    weights = rng.integers(500, 5000, len(labels))
    whole, fractional = (
        itl.ZEDMClassifier(random_state=0).fit(inputs, labels, each).predict_proba(test[0])
        for each in (weights, weights * np.pi)
    )
    assert np.abs(whole - fractional).mean() < 0.06


@pytest.mark.slow
def test_whole_and_fractional_weights_find_the_same_rare_rows(rng):
    (inputs, labels), test = logistic_truth(rng, 3000, -5.2), logistic_truth(rng, 30_000, -5.2)
    for weights in (50, 50.5, rng.integers(40, 60, len(labels))):
        model = itl.ZEDMClassifier(random_state=0).fit(inputs, labels, np.where(labels, weights, 1))
        assert recall_score(test[1], model.predict(test[0])) > 0.4  # Without weights, under 0.1.


@pytest.mark.slow
@pytest.mark.parametrize("intercept", [-5.2, -3.0])
def test_balanced_classes_do_as_well_as_in_logistic_regression(rng, intercept):
    train, (inputs, labels) = (logistic_truth(rng, rows, intercept) for rows in (5000, 50_000))
    ours, theirs = (
        balanced_accuracy_score(labels, model.fit(*train).predict(inputs))
        for model in (
            itl.ZEDMClassifier(class_weight="balanced", random_state=0),
            LogisticRegression(class_weight="balanced"),
        )
    )
    assert ours > theirs - 0.06  # Without the option, over 0.1 less.


@pytest.mark.slow
def test_a_rare_class_is_not_taken_for_wrong_labels(rng):
    inputs = rng.normal(size=(120_000, 10))
    logits = 1.2 * inputs[:, 0] * inputs[:, 1] + 1.5 * inputs[:, 2] + np.abs(inputs[:, 3]) - 7.7
    labels = rng.random(len(inputs)) < expit(logits)
    model = itl.ZEDMClassifier(random_state=0).fit(inputs[:60_000], labels[:60_000])
    found, labels = model.predict_proba(inputs[60_000:])[:, 1], labels[60_000:]
    assert roc_auc_score(labels, found) > roc_auc_score(labels, logits[60_000:]) - 0.025
    assert 0.5 < found.mean() / labels.mean() < 2


@pytest.mark.parametrize("outputs", [1, 3])
def test_calibration_recovers_the_sharpness_the_floor_and_a_rare_classs_offset(rng, outputs):
    logits = 3 * rng.normal(size=(40_000, max(2, outputs)))
    logits[:, -1] -= 6
    truth = 0.9 * softmax(logits, axis=1) + 0.1 / logits.shape[1]
    labels = (truth.cumsum(1) < rng.random((len(truth), 1))).sum(1)
    logits[:, -1] -= 1
    scores = np.diff(logits) if outputs == 1 else logits
    loss, found = calibrate(scores / 2.4, labels, np.ones(len(labels)))
    assert (found.sharpness, found.floor) == pytest.approx((2.4, 0.1), rel=0.16)
    assert found.offsets[-1] == pytest.approx(1, abs=0.15)
    assert loss == pytest.approx(-np.log(truth[np.arange(len(truth)), labels]).sum(), abs=10)


def test_class_weights_are_relative_and_multiply_the_rows_weights():
    names = np.array(["a", "b", "c"])[y]
    found = small(class_weight={"a": 1e-3, "b": 1e-3, "c": 2.7e-3}).fit(X, names)
    expected = small().fit(X, names, np.where(y == 2, 2.7, 1))
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-8)


def test_balanced_weights_count_repeated_rows(rng):
    counts = rng.integers(4, size=len(y))
    weights = compute_class_weight("balanced", classes=np.arange(3), y=y.repeat(counts))
    found = small(class_weight="balanced").fit(X, y, counts)
    expected = small(class_weight=dict(enumerate(weights))).fit(X, y, counts)
    assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=1e-8)


@pytest.mark.parametrize(
    "class_weight", ["even", [1, 2, 3], {0: -1}, {0: np.nan}, {"0": 2}, {0: 0, 1: 0, 2: 0}]
)
def test_bad_class_weights_are_refused(class_weight):
    with pytest.raises((TypeError, ValueError), match="class_weight"):
        small(class_weight=class_weight).fit(X, y)


def test_a_stream_cannot_be_balanced():
    with pytest.raises(ValueError, match="dictionary of weights"):
        small(class_weight="balanced").partial_fit(X, y, classes=[0, 1, 2])


@pytest.mark.parametrize(("labels", "kept"), [(y, y != 1), (y, y == 0), (y == 1, y != 1)])
def test_a_class_without_weight_stays_and_is_never_predicted(labels, kept):
    weights = dict(zip(labels.tolist(), kept * 1.0, strict=True))
    for model in (small().fit(X, labels, kept), small(class_weight=weights).fit(X, labels)):
        assert_array_equal(model.classes_, np.unique(labels))
        probabilities = model.predict_proba(X)
        assert_array_equal(probabilities.any(0), np.isin(model.classes_, labels[kept]))
        assert_allclose(probabilities.sum(1), 1)
        assert np.isfinite(model.decision_function(X)).all()
        assert np.isin(model.predict(X), labels[kept]).all()
        assert model.score(X[kept], labels[kept]) > 0.75
        assert_array_equal(model.label_doubt_[~kept], 1)
        assert model.label_issues_[kept].mean() < 0.25
        assert_array_equal(model.held_out_proba_.any(0), probabilities.any(0))
        model.set_params(class_weight=None).partial_fit(X, labels)
        assert model.predict_proba(X).all()


def test_bagging_and_voting_survive_a_class_without_weight():
    labels = np.r_[y[:-1], 3]
    bagging = BaggingClassifier(small(), 6, random_state=0).fit(X, labels)
    assert any(len(y) - 1 not in rows for rows in bagging.estimators_samples_)
    voting = VotingClassifier(
        [("a", small()), ("b", LogisticRegression(max_iter=5000))], voting="soft"
    )
    for model in (bagging, voting.fit(X, labels, sample_weight=labels < 3)):
        assert model.predict_proba(X).shape == (len(X), 4)
        assert model.score(X, labels) > 0.7
