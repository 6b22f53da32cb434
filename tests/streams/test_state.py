"""What every tracker and filter promises about its state."""

import copy
import json
import pickle
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from containers import CONTAINERS, MISSING, NOT_REAL_SAMPLES
from itlkit import GradientBandwidth, OnlineBandwidth
from itlkit.filters import LMS, MCC, MEE, RLS, AdaptiveFilter, RecursiveMCC

SAVED = Path(__file__).parents[1] / "saved" / "v1"
STREAMS = {
    "online_bandwidth": lambda: OnlineBandwidth(20),
    "online_bandwidth_paper": lambda: OnlineBandwidth(20, robust=False),
    "gradient_bandwidth": lambda: GradientBandwidth(0.01, 20),
    "lms": lambda: LMS(5),
    "rls": lambda: RLS(9),
    "mcc": lambda: MCC(5),
    "mcc_with_tracker": lambda: MCC(5, bandwidth=OnlineBandwidth(20)),
    "mee": lambda: MEE(5, window=4),
    "recursive_mcc": lambda: RecursiveMCC(9),
    "mcc_with_step": lambda: MCC(5, step=0.1),
    "rls_with_forgetting": lambda: RLS(9, forgetting=0.99),
}


@pytest.fixture(params=STREAMS)
def name(request):
    return request.param


@pytest.fixture
def make(name):
    return STREAMS[name]


def samples(count):
    """Rows of (x, d), from a formula, which no release of NumPy can change."""
    n = np.arange(count)
    x = np.sin(0.37 * n**2)
    return np.c_[
        x, np.convolve(x, [0.5, -0.3])[:count] + 0.1 * np.cos(0.11 * n**2) + 9 * (n % 23 == 7)
    ]


def run(stream, x, d):
    return stream.run(x, d).error if isinstance(stream, AdaptiveFilter) else stream.run(d)


def update(stream, x, d):
    return stream.update(x, d) if isinstance(stream, AdaptiveFilter) else stream.update(d)


def test_blocks_of_any_size_give_the_same_bits(rng, make):
    data, whole, cut = samples(3000), make(), make()
    blocks = np.split(data, np.sort(np.r_[0, 1, 2, rng.integers(1500, size=60)]))
    assert_array_equal(
        np.concatenate([run(cut, *block.T) for block in blocks]), run(whole, *data.T)
    )
    assert cut.bandwidth == whole.bandwidth


def test_update_gives_the_same_bits_as_run(make):
    data, stream = samples(300), make()
    assert_array_equal([update(stream, *row) for row in data], run(make(), *data.T))


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))]
)
@pytest.mark.parametrize("at", [0, 3, 157])
def test_a_copy_continues_identically_and_apart(make, clone, at):
    data, stream = samples(400), make()
    run(stream, *data[:at].T)
    twin = clone(stream)
    assert_array_equal(run(twin, *data[at:].T), run(stream, *data[at:].T))
    assert repr(twin) == repr(stream)


def test_reset_forgets_everything(make):
    data, stream = samples(300), make()
    first = run(stream, *data.T)
    stream.reset()
    assert stream.bandwidth == make().bandwidth
    assert_array_equal(run(stream, *data.T), first)


def test_settings_are_shown_and_fixed():
    mcc = MCC(4, step=0.1, bandwidth=OnlineBandwidth(9))
    tracker = "OnlineBandwidth(window=9, init=None, robust=True)"
    assert (
        repr(mcc) == f"MCC(n_taps=4, step=0.1, bandwidth={tracker}, normalize=True, n_channels=1)"
    )
    with pytest.raises(AttributeError):
        mcc.step = 0.2


@pytest.mark.parametrize("name", list(STREAMS)[:9])
def test_a_pickle_of_the_first_release_loads_and_continues(name):
    """Each was saved after the first 157 samples. The record is what it then went on to give."""
    record = json.loads((SAVED / "continuations.json").read_text("utf-8"))[name]
    saved = pickle.loads((SAVED / f"{name}.pickle").read_bytes())
    assert_allclose(getattr(saved, "weights", []), record["weights"], 1e-9)
    saved = copy.copy(saved)
    assert_allclose(run(saved, *samples(400)[157:].T)[::20], record["results"], 1e-9, 1e-9)


def test_a_field_that_is_missing_unknown_or_wrong_is_refused(make):
    core = make()._core
    state = core.save()
    damages = [{**state, "other": np.zeros(1)}]
    for name, values in state.items():
        damages.append({other: kept for other, kept in state.items() if other != name})
        damages += [
            {**state, name: bad} for bad in (values[:-1], np.r_[values, 0], values * np.nan)
        ]
    for damaged in damages:
        with pytest.raises(ValueError, match="damaged"):
            core.load(damaged)


def test_a_state_with_one_wrong_number_is_refused_or_stays_in_bounds(make):
    """The sanitizers judge the states that load."""
    stream, data, outcomes = make(), samples(30), set()
    run(stream, *data.T)
    state = stream._core.save()
    places = [(name, k) for name in state for k in range(len(state[name]))]
    for name, position in places:
        for wrong in (-1, 0, 1e9, np.nan):
            try:
                values = np.where(np.arange(len(state[name])) == position, wrong, state[name])
                stream._core.load({**state, name: values})
                outcomes.add(len(run(stream, *data.T)))
            except ValueError:
                outcomes.add("refused")
    assert outcomes == {30, "refused"}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_the_same_result(rng, container):
    hold = CONTAINERS[container]
    rows, d = (
        rng.integers(256, size=(50, 3)).astype(float),
        rng.integers(256, size=50).astype(float),
    )
    assert_array_equal(OnlineBandwidth().run(hold(d)), OnlineBandwidth().run(d))
    assert_array_equal(MCC(3).run(hold(rows), hold(d)), MCC(3).run(rows, d))
    assert_array_equal(MCC(3).run(hold(rows[:, 0].copy()), d), MCC(3).run(rows[:, 0], d))


@pytest.mark.parametrize("spoil", MISSING)
def test_a_missing_value_is_refused_and_changes_nothing(make, spoil):
    (x, d), stream = samples(50).T, make()
    with pytest.raises(ValueError, match="row 3"):
        run(stream, x, MISSING[spoil](d))
    with pytest.raises(ValueError, match="row 3"):
        run(stream, MISSING[spoil](x), MISSING[spoil](d))
    assert_array_equal(run(stream, x, d), run(make(), x, d))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [("online_bandwidth", "complex")]
    + [
        (name, spoil)
        for name in ("online_bandwidth", "mcc")
        for spoil in list(NOT_REAL_SAMPLES)[1:]
    ],
)
def test_other_input_is_refused(make, spoil):
    values = NOT_REAL_SAMPLES[spoil](np.arange(10.0))
    with pytest.raises((ValueError, TypeError)):
        run(make(), values, values)


@pytest.mark.parametrize("name", list(STREAMS)[3:])
def test_an_update_that_fails_changes_nothing(make):
    data, stream, twin = samples(200), make(), make()
    for each in (stream, twin):
        run(each, *data[:100].T)
    with pytest.raises(ValueError, match="diverged"):
        stream.update(1e200, 1.0)
    assert_array_equal(run(stream, *data[100:].T), run(twin, *data[100:].T))


def test_an_update_that_diverges_changes_nothing():
    lms, before = LMS(2, step=5, normalize=False), None
    for x, d in samples(200):
        before = lms._core.save()
        try:
            lms.update(x, d)
        except ValueError:
            break
    assert_equal(lms._core.save(), before)
    assert np.abs(lms.weights).max() > 100


def test_threads_take_turns(make):
    # Every call feeds whole copies of one block, so every order of the calls gives the same state.
    block, shared, alone = samples(2000), make(), make()
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda _: (run(shared, *block.T), shared.bandwidth)[0], range(9)))
    expected = [run(alone, *block.T) for _ in range(9)]
    assert sorted(map(bytes, results)) == sorted(map(bytes, expected))


def test_update_waits_for_another_threads_run():
    x, shared, alone = np.ones(20_000), LMS(64, step=1e-6), LMS(64, step=1e-6)
    with ThreadPoolExecutor(1) as pool:
        runs = [pool.submit(shared.run, x, x) for _ in range(5)]
        for _ in range(2000):
            shared.update(1.0, 1.0)
    total = 2000 + sum(len(future.result().error) for future in runs)
    alone.run(np.ones(total), np.ones(total))
    assert_array_equal(shared.weights, alone.weights)


@pytest.mark.process
@pytest.mark.parametrize("make", [lambda: OnlineBandwidth(200_000), lambda: RLS(1000)])
def test_ctrl_c_leaves_the_state_as_it_was(rng, make):
    stream, x = make(), rng.normal(size=1_000_000)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            run(stream, x, x)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
    assert_array_equal(run(stream, x[:20], x[:20]), run(make(), x[:20], x[:20]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: RLS(2**23), r"RLS\(n_taps=8388608.*bytes. Lower n_taps$"),
        (lambda: RecursiveMCC(2**23), "not enough memory.*Lower n_taps$"),
        (lambda: MEE(2**23, window=2**22), "not enough memory.*n_taps or window$"),
    ],
)
def test_a_filter_too_large_for_any_memory_names_its_sizes(make, message):
    with pytest.raises(MemoryError, match=message):
        make()
