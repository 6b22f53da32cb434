"""Threads, signals and forks."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import itlkit as itl
from itlkit import _native
from itlkit._base.cgroups import cpu_quota
from itlkit._base.progress import progress_bar


@pytest.mark.parametrize("method", ["exact", "fast"])
@pytest.mark.parametrize("d", [1, 2, 3, 9])
def test_any_thread_count_gives_the_same_bits(rng, method, d):
    X, Y = rng.standard_t(3, size=(4500, d)), rng.standard_t(1, size=(900, d))
    weights = rng.normal(size=(4500, 2))

    def results(n_threads):
        options = {"method": method, "n_threads": n_threads}
        return pickle.dumps(
            [
                itl.kernel_sum(X, bandwidth=0.5, weights=weights, **options),
                itl.kernel_sum(X, Y, bandwidth=0.05, log=True, **options),
                itl.select_bandwidth(X[:1500], robust=False, **options).history,
                itl.select_bandwidth(X[:1500].round(2), **options).history,
            ]
        )

    assert results(1) == results(2) == results(5)


def test_python_threads_share_one_index(rng):
    X, Y = rng.normal(size=(20_000, 2)), rng.normal(size=(8, 30, 2)) * 3
    expected = [itl.KernelDensity(0.05).fit(X).score_samples(rows) for rows in Y]
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(itl.KernelDensity(0.05).fit(X).score_samples, Y))
    np.testing.assert_array_equal(actual, expected)


def test_other_python_threads_run_during_a_call(rng):
    """With switching all but disabled, the counter moves only if the call lets go of the GIL."""
    X, ticks, stop = rng.normal(size=(12_000, 4)), [], threading.Event()

    def tick():
        while not stop.wait(0.0002):
            ticks.append(None)

    interval, thread = sys.getswitchinterval(), threading.Thread(target=tick)
    sys.setswitchinterval(100)
    try:
        thread.start()
        before = len(ticks)
        itl.kernel_sum(X, bandwidth=1.0, method="exact", n_threads=1)
        during = len(ticks) - before
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert during >= 10


@pytest.mark.skipif(not _native.core.openmp_version, reason="built without OpenMP")
def test_threadpoolctl_sets_the_thread_count(capsys):
    for limit in (1, min(3, cpu_quota() or 3)):
        with threadpool_limits(limit):
            itl.show_config()
        assert f"threads: {limit}" in capsys.readouterr().out


V1, V2 = "4:memory:/\n2:cpu,cpuacct:/pod/box\n0::/\n", "0::/pod/box\n"
V1_LIMIT = {"cpu/cpu.cfs_quota_us": "150000\n", "cpu/cpu.cfs_period_us": "50000\n"}


@pytest.mark.process
@pytest.mark.skipif(not _native.core.openmp_version, reason="built without OpenMP")
@pytest.mark.parametrize(
    ("groups", "files", "asked", "expected"),
    [
        (V2, {"cpu.max": "250000 100000\n"}, "", 3),
        (V2, {"cpu.max": "1000 100000\n"}, "", 1),
        (V2, {"pod/cpu.max": "400000 100000\n", "pod/box/cpu.max": "900000 100000\n"}, "", 4),
        (V2, {"cpu.max": "max 100000\n", "other/cpu.max": "100000 100000\n"}, "", 16),
        (V2, {"cpu.max": "250000 100000\n"}, "8", 16),
        (V1, V1_LIMIT, "", 3),
        (V1, {**V1_LIMIT, "cpu/cpu.cfs_quota_us": "-1\n"}, "", 16),
        (None, {}, "", 16),
    ],
)
def test_the_default_keeps_within_a_cpu_quota(tmp_path, groups, files, asked, expected):
    """On a machine of 16 cores, whose /proc and /sys are in a temporary folder."""
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    script = f"""
import pathlib, numpy, threadpoolctl
read = pathlib.Path.read_text
pathlib.Path.read_text = lambda path: read(pathlib.Path({str(tmp_path)!r} + str(path)))
import itlkit
pathlib.Path.read_text = read
with threadpoolctl.threadpool_limits(16, "openmp"):
    itlkit.show_config()
"""
    environment = {name: text for name, text in os.environ.items() if name != "OMP_NUM_THREADS"}
    environment |= {"OMP_NUM_THREADS": asked} if asked else {}
    shown = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert f"threads: {expected}\n" in shown


def test_a_long_call_shows_its_progress(rng, capsys, monkeypatch):
    monkeypatch.setattr("itlkit._base.progress._DELAY_SECONDS", 0)
    X = rng.normal(size=(500, 2))
    shown = itl.kernel_sum(X, bandwidth=1.0, progress=True)
    assert capsys.readouterr().err.split("\r")[-1].startswith("kernel_sum: 100%")
    np.testing.assert_array_equal(shown, itl.kernel_sum(X, bandwidth=1.0))
    assert not capsys.readouterr().err


def test_the_bar_of_a_failed_call_stays_short(capsys, monkeypatch):
    monkeypatch.setattr("itlkit._base.progress._DELAY_SECONDS", 0)
    with suppress(KeyboardInterrupt), progress_bar("work") as report:
        report(0.5)
        raise KeyboardInterrupt
    assert capsys.readouterr().err.split("\r")[-1].startswith("work:  50%")


@pytest.mark.process
def test_joblib_workers_agree(rng):
    samples = [rng.normal(size=(3000, 2)) for _ in range(3)]
    fits = joblib.Parallel(n_jobs=2)(joblib.delayed(itl.select_bandwidth)(X) for X in samples)
    for X, fit in zip(samples, fits, strict=True):
        np.testing.assert_array_equal(fit.bandwidth, itl.select_bandwidth(X).bandwidth)


# Left alone, each of these would run for minutes or hours.
ENDLESS = {
    "self": "itl.kernel_sum(X, bandwidth=1.0, method='exact', n_threads=2)",
    "cross": "itl.kernel_sum(X, X + 1, bandwidth=1.0, method='exact', n_threads=2)",
    "tree": "itl.kernel_sum(X, bandwidth=1.0, method='fast', n_threads=2)",
    "selection": "itl.select_bandwidth(X, n_threads=2)",
    "neighbours": "itl.mutual_information(X[:, :4], X[:, 4:], n_threads=2)",
    "matrix": "itl.mutual_information_matrix(X.reshape(-1, 2000), n_threads=2)",
}


@pytest.mark.process
@pytest.mark.parametrize("call", ENDLESS)
def test_ctrl_c_stops_a_long_call_and_leaves_the_library_usable(call):
    script = f"""
import numpy as np, itlkit as itl
X = np.random.default_rng(0).normal(size=(2_000_000, 8))
print("started", flush=True)
try:
    {ENDLESS[call]}
except KeyboardInterrupt:
    print(itl.kernel_sum(np.zeros(3000), bandwidth=1.0, method="exact", n_threads=2)[0])
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(1)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "3000.0\n"
        finally:
            child.kill()


@pytest.mark.process
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("first", ["itlkit", "torch, itlkit", "itlkit, torch"])
def test_a_forked_child_can_call_it(first):
    """PyTorch brings an OpenMP runtime of its own, which may become the one in use."""
    if "torch" in first:
        pytest.importorskip("torch")
    script = f"""
import {first}, os, signal, numpy as np, itlkit as itl
X = np.random.default_rng(0).normal(size=(4000, 4))
call = lambda: itl.kernel_sum(X, bandwidth=1.0, n_threads=2)
expected = call()
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(0 if np.array_equal(call(), expected) else 1)
assert os.waitpid(child, 0)[1] == 0
assert np.array_equal(call(), expected)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.process
@pytest.mark.skipif(sys.platform != "linux", reason="needs an enforced address-space limit")
def test_running_out_of_memory_raises_also_inside_a_parallel_region():
    """Each worker asks for its own rows' sums of 600 * 601 / 2 terms, which do not fit."""
    script = """
import resource, numpy as np, itlkit as itl, pytest
# Rows this far apart need a term for each entry of the width.
X, width = np.random.default_rng(0).normal(0, 3, size=(128, 600)), np.eye(600)
itl.fixed_point_step(X[:2], width, n_threads=2)
itl.kernel_sum(X.ravel()[:4000], bandwidth=1.0, method="exact", n_threads=2)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 60 * 2**20, -1))
with pytest.raises(MemoryError, match="not enough memory"):
    itl.fixed_point_step(X, width, method="exact", n_threads=2)
with pytest.raises(MemoryError):
    itl.kernel_sum(np.zeros(10), np.zeros(10**5), bandwidth=1.0, weights=np.ones((10, 10**5)))
with pytest.raises(MemoryError, match="n_taps=100000.*not enough memory"):
    itl.filters.RLS(10**5)
assert itl.kernel_sum(np.zeros(4000), bandwidth=1.0, method="exact", n_threads=2)[0] == 4000
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
