"""The core's network, solvers and preparation of rows, against plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, log_softmax

import itlkit as itl
from itlkit._native import zedm
from itlkit._zedm.mlp import encoding, network
from itlkit._zedm.mlp.table import merge_rows

FUNCTIONS = {
    "relu": lambda z: np.maximum(z, 0),
    "tanh": np.tanh,
    "logistic": expit,
    "identity": lambda z: z,
}


def make_job(rng, sizes, rows, solver="adaptive_rate", **changes):
    job = network.Job(
        inputs=rng.normal(size=(rows, sizes[0])),
        labels=rng.integers(max(sizes[-1], 2), size=rows),
        weights=rng.uniform(0.5, 1, rows),
        sizes=sizes,
        activation="tanh",
        loss="zedm",
        softmax=False,
        least_slope=0.0,
        solver=solver,
        rate=0.01,
        batch_size=rows,
        epochs=1,
        patience=10**6,
        tol=0.0,
        state=network.initial_state(network.initial_parameters(sizes, "adam", 0), solver),
        bandwidth=1.5,
        penalty=0.01,
    )
    return job._replace(**changes)


def run(job):
    return network.run_jobs([job], 0, None)[0]


def forward(job, parameters):
    *hidden, (weights, biases) = network.split_layers(parameters, job.sizes, job.is_sparse)
    values = job.inputs
    for layer in hidden:
        values = FUNCTIONS[job.activation](values @ layer[0] + layer[1])
    return values @ weights + biases


def objective(job, parameters):
    scores = forward(job, parameters)
    logs = log_softmax(2 * (np.c_[0 * scores, scores] if job.sizes[-1] == 1 else scores), axis=1)
    own = np.eye(logs.shape[1])[job.labels]
    outputs = 2 * np.exp(logs[:, -job.sizes[-1] :]) - 1 if job.softmax else np.tanh(scores)
    squares = ((2 * own[:, -job.sizes[-1] :] - 1 - outputs) ** 2).sum(1)
    h2 = job.bandwidth**2
    losses = {
        "zedm": -h2 * np.expm1(-squares / (2 * h2)),
        "squared_error": squares / 2,
        "cross_entropy": -(own * logs).sum(1),
    }[job.loss]
    norm = sum((weights**2).sum() for weights, _ in network.split_layers(parameters, job.sizes))
    return np.average(losses, weights=job.weights) + job.penalty / 2 * norm


def slopes(job, parameters, directions):
    ends = [[objective(job, parameters + s * d) for s in (1e-6, -1e-6)] for d in directions]
    return np.subtract(*np.transpose(ends)) / 2e-6


def check_one_step(rng, job):
    start = job.state[0].copy()
    [value] = run(job)["curve"]
    directions = rng.normal(size=(3, len(start))) / np.sqrt(len(start))
    gradient = (start - job.state[0]) / job.rate
    assert_allclose(directions @ gradient, slopes(job, start, directions), atol=2e-9)
    assert_allclose(value, objective(job, job.state[0]), rtol=1e-12)
    scores = network.network_scores(job.sizes, job.activation, start, job.inputs, None, 0)
    assert_allclose(scores, forward(job, start), atol=1e-12)


@pytest.mark.parametrize("sizes", [(3, 1), (5, 2, 1), (9, 7, 11, 4)])
@pytest.mark.parametrize("activation", FUNCTIONS)
@pytest.mark.parametrize(
    ("loss", "softmax"),
    [
        ("zedm", False),
        ("zedm", True),
        ("squared_error", False),
        ("squared_error", True),
        ("cross_entropy", True),
    ],
)
def test_back_propagation_matches_finite_differences(rng, sizes, activation, loss, softmax):
    check_one_step(rng, make_job(rng, sizes, 45, activation=activation, loss=loss, softmax=softmax))


@pytest.mark.parametrize("rows", [1, 3, 8, 17, 31, 32, 33, 700])
def test_every_shape_of_block_is_right(rng, rows):
    for width in (1, 2, 3, 4, 5, 6, 7, 13, 17, 25, 41):
        check_one_step(rng, make_job(rng, (width, 42 - width, width, 3), rows))


def test_the_adaptive_rate_follows_the_papers_rule(rng):
    job = make_job(rng, (2, 3, 1), 20, rate=2000.0, epochs=15)
    parameters, rate, expected = job.state[0].copy(), job.rate, []
    for _ in range(job.epochs):
        trial = parameters - rate * slopes(job, parameters, np.eye(len(parameters)))
        better = objective(job, trial) < objective(job, parameters)
        parameters, rate = (trial, 1.2 * rate) if better else (parameters, 0.2 * rate)
        expected.append(objective(job, parameters))
    outcome = run(job)
    assert 0 in np.diff(expected)
    assert_allclose([*outcome["curve"], outcome["rate"]], [*expected, rate], rtol=1e-6)


def test_a_rate_too_small_to_change_the_loss_still_grows(rng):
    job = make_job(rng, (2, 3, 1), 20, rate=1e-25, epochs=400, patience=10, tol=1e-4)
    curve = run(job)["curve"]
    assert curve[-1] < 0.999 * curve[0]


def test_adam_follows_its_formulas_and_averages_its_iterates(rng):
    job = make_job(rng, (2, 3, 3), 20, "adam", epochs=12)
    iterate = average = job.state[0].copy()
    mean = square = 0
    for step in range(1, job.epochs + 1):
        gradient = slopes(job, iterate, np.eye(len(iterate)))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        size = np.sqrt(square / (1 - 0.999**step)) + 1e-8
        iterate = iterate - job.rate * mean / (1 - 0.9**step) / size
        average = average + (iterate - average) * 4 / (step + 3)
    run(job)
    assert_allclose(job.state[:2], [average, iterate], atol=1e-7)


def sparse_job(rng, sizes, rows, **changes):
    job = make_job(rng, sizes, rows, "adam", **changes)
    return job._replace(inputs=sparse.csr_array(job.inputs * (rng.random(job.inputs.shape) < 0.3)))


@pytest.mark.parametrize("sizes", [(9, 1), (9, 3), (12, 5, 1), (7, 19, 8, 4)])
@pytest.mark.parametrize("rows", [1, 33, 70])
def test_sparse_rows_give_the_same_scores_and_loss(rng, sizes, rows):
    job = sparse_job(rng, sizes, rows, rate=1e-300, batch_size=40)
    scores = network.network_scores(sizes, job.activation, job.state[0], job.inputs, None, 0)
    assert_allclose(scores, forward(job, job.state[0]), atol=1e-12)
    assert_allclose(run(job)["curve"], objective(job, job.state[0]), rtol=1e-12)


@pytest.mark.parametrize("sizes", [(6, 3), (6, 11, 1)])
def test_sparse_weights_follow_adagrad_with_an_implicit_penalty(rng, sizes):
    job = sparse_job(rng, sizes, 1, rate=0.3)._replace(
        inputs=sparse.csr_array([[0, 2.0, 0, -1, 0, 0]])
    )
    start, count = job.state[0].copy(), sizes[0] * sizes[1]
    gradient = slopes(job._replace(penalty=0.0), start, np.eye(len(start))[:count]).reshape(6, -1)
    rates = job.rate / np.sqrt((gradient**2).mean(1, keepdims=True) + 0.1)
    expected = start[:count].reshape(6, -1).copy()
    expected[[1, 3]] = ((expected - rates * gradient) / (1 + rates * job.penalty))[[1, 3]]
    run(job)
    assert_allclose(job.state[:2, :count], [expected.ravel()] * 2, atol=1e-8)


def test_sparse_training_reaches_the_least_penalised_loss(rng):
    job = sparse_job(rng, (10, 1), 200, loss="cross_entropy", penalty=0.2, epochs=2000)
    run(job._replace(batch_size=50))
    assert np.abs(slopes(job, job.state[0], np.eye(11))).max() < 2e-3


def test_an_epoch_of_batches_weighs_every_row_rightly(rng):
    job = make_job(rng, (4, 5, 3), 200, "adam", rate=1e-300, batch_size=37)
    job.weights[:3] = 0, 40, 300
    [value] = run(job)["curve"]
    assert_allclose(value, objective(job, job.state[0]), rtol=1e-12)


def test_the_input_noise_has_the_deviation_asked_for(rng):
    # With a weight w and no bias, cross-entropy exceeds log 2 by (w x)² / 2 on average.
    job = make_job(rng, (1, 1), 20_000, "adam", loss="cross_entropy", penalty=0.0)
    job.inputs[:], job.state[:2] = 0, (0.05, 0)
    curve = run(job._replace(noise=3.0, rate=1e-300, epochs=20))["curve"]
    assert np.mean(curve) - np.log(2) == pytest.approx(0.15**2 / 2, rel=0.2)


@pytest.mark.parametrize("rows", [50, 40_000])
def test_rows_merge_as_numpy_finds_them(rng, rows):
    X, labels = rng.integers(-2, 3, (rows, 3)) * -1.0, rng.integers(3, size=rows)
    weights = rng.integers(4, size=rows)
    table, places = merge_rows(X, labels, weights.astype(float), 0)
    assert_array_equal(places >= 0, weights > 0)
    assert_array_equal(table.inputs[places[weights > 0]], X[weights > 0])
    repeated = np.repeat(np.c_[labels, X], weights, axis=0)
    distinct, counts = np.unique(repeated + 0.0, axis=0, return_counts=True)
    assert_array_equal(np.c_[table.labels, table.inputs], distinct)
    assert_array_equal([table.counts, table.weights], [counts, counts / counts.max()])


@pytest.mark.parametrize("rows", [30, 30_000])
def test_columns_without_outliers_are_standardised(rng, rows):
    X = rng.permuted(np.tile(np.linspace(0, 1, rows)[:, None], 9), axis=0) + 1e6
    weights = rng.uniform(0.5, 1, rows)

    def moments_of(part):
        centres = np.average(X[part], 0, weights[part])
        return np.array([centres, np.average((X[part] - centres) ** 2, 0, weights[part]) ** 0.5])

    whole, first, rest = map(moments_of, np.s_[:, :20, 20:])
    assert_allclose(zedm.column_moments(X, weights, 0), whole, 1e-9)
    share = weights[20:].sum() / weights.sum()
    assert_allclose(encoding.pool_moments(first, rest, share), whole, 1e-8)


def test_far_values_are_scaled_to_their_logarithm():
    X = np.array([[1.0, 5], [6, 5], [-24, 7]])
    zedm.scale_in_place(X, np.array([[1.0, 5], [2, 0]]), 0)
    assert_allclose(X, [[0, 0], [2.5, 0], [-2.5 - np.log(11), 0]])


def test_the_network_and_zedm_loss_agree(rng):
    job = make_job(rng, (4, 5, 3), 50, weights=np.ones(50), penalty=0.0)
    [value] = run(job)["curve"]
    errors = 2 * np.eye(3)[job.labels] - 1 - np.tanh(forward(job, job.state[0]))
    assert_allclose(value, itl.zedm_loss(errors, job.bandwidth)[0], rtol=1e-12)
