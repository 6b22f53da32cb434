import os
import re
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import itlkit as itl

da = pytest.importorskip("dask.array")
distributed = pytest.importorskip("distributed")
psutil = pytest.importorskip("psutil")

pytestmark = pytest.mark.process


def start_counting(dask_scheduler):
    class Counter(distributed.SchedulerPlugin):
        finished = 0

        def transition(self, key, start, finish, **_):
            self.finished += "pair_block" in key and finish == "memory"

    dask_scheduler.add_plugin(Counter(), name="pairs")


def pair_tasks(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.plugins["pairs"].finished)


def waiting_tasks(dask_scheduler):
    return sum(task.state not in ("memory", "released") for task in dask_scheduler.tasks.values())


def listening_hosts():
    process = psutil.Process()
    sockets = [s for p in (process, *process.children(recursive=True)) for s in p.net_connections()]
    return {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}


def test_the_manuals_cluster_listens_on_this_machine_alone():
    page = (Path(__file__).parents[2] / "docs" / "engine.md").read_text("utf-8")
    with eval(re.search(r"LocalCluster\(.*?\)", page, re.DOTALL)[0], dict(vars(distributed))):
        assert listening_hosts() == {"127.0.0.1"}


def test_without_a_client_a_dask_array_is_summed_here(rng):
    X = rng.normal(size=(300, 5))
    actual = itl.kernel_sum(da.from_array(X, chunks=(70, 2)), bandwidth=1.0)
    np.testing.assert_array_equal(actual, itl.kernel_sum(X, bandwidth=1.0))


def test_masked_cells_of_a_dask_array_are_not_numbers():
    X = da.ma.masked_equal(da.arange(10.0, chunks=4), 3.0)
    with pytest.raises(ValueError, match="row 3"):
        itl.kernel_sum(X, bandwidth=1.0)


class TestOnTwoWorkers:
    @pytest.fixture(scope="class")
    @staticmethod
    def client():
        with (
            distributed.LocalCluster(
                n_workers=2,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
            ) as cluster,
            distributed.Client(cluster) as client,
        ):
            client.run_on_scheduler(start_counting)
            yield client

    @pytest.mark.parametrize(
        "options",
        [{}, {"leave_one_out": True, "log": True, "bandwidth": 0.02}, {"weights": 2}, {"Y": 1100}],
        ids=str,
    )
    def test_sums_equal_those_in_memory(self, client, rng, options):
        X, options = rng.normal(size=(1700, 6)), {"bandwidth": 0.8, **options}
        if "weights" in options:
            options["weights"] = rng.random((len(X), options["weights"]))
        if "Y" in options:
            options["Y"] = rng.normal(size=(options["Y"], 6))
        before = pair_tasks(client)
        actual = itl.kernel_sum(da.from_array(X, chunks=(400, 6)), **options)
        assert pair_tasks(client) >= before + 10
        np.testing.assert_allclose(actual, itl.kernel_sum(X, **options), rtol=1e-9)

    @pytest.mark.parametrize(
        ("shape", "robust"), [("scalar", False), ("full", False), ("diagonal", True)]
    )
    def test_selection_equals_that_in_memory(self, client, rng, shape, robust):
        X = rng.normal(size=(1100, 4))
        X[:, 0] = X[:, 0].round(1) if robust else X[:, 0]
        before = pair_tasks(client)
        actual = itl.select_bandwidth(da.from_array(X, chunks=300), shape=shape, robust=robust)
        assert pair_tasks(client) > before
        expected = itl.select_bandwidth(X, shape=shape, robust=robust)
        np.testing.assert_allclose(actual.bandwidth, expected.bandwidth, rtol=1e-6, atol=1e-7)

    def test_it_listens_on_this_machine_alone(self, client):
        assert listening_hosts() == {"127.0.0.1"}

    @pytest.mark.parametrize(
        "options",
        [{}, {"bounds": [(0, None)] + [None] * 4, "log_scale": [False] * 4 + [True]}],
        ids=["plain", "bounded"],
    )
    def test_densities_equal_those_in_memory(self, client, rng, options):
        X, Y = rng.random((2, 1100, 5))
        kde = itl.KernelDensity(0.3, **options).fit(X, sample_weight=rng.random(len(X)))
        before = pair_tasks(client)
        actual = kde.score_samples(da.from_array(Y, chunks=400))
        assert pair_tasks(client) >= before + 9
        np.testing.assert_allclose(actual, kde.score_samples(Y), rtol=1e-9)

    def test_an_xarray_goes_to_the_cluster_only_if_it_is_chunked(self, client, rng):
        X, before = xr.DataArray(rng.normal(size=(600, 6))), pair_tasks(client)
        here = itl.kernel_sum(X, bandwidth=1.0)
        assert pair_tasks(client) == before
        np.testing.assert_allclose(itl.kernel_sum(X.chunk(200), bandwidth=1.0), here, rtol=1e-9)
        assert pair_tasks(client) > before

    def test_tasks_on_every_thread_can_use_the_cluster(self, client, rng):
        X = rng.normal(size=(600, 4))

        def select():
            return itl.select_bandwidth(da.from_array(X, chunks=200), robust=False).bandwidth

        before = pair_tasks(client)
        futures = [client.submit(select, workers=[name], pure=False) for name in client.nthreads()]
        for future in futures:
            expected = itl.select_bandwidth(X, robust=False).bandwidth
            np.testing.assert_allclose(future.result(timeout=60), expected, rtol=1e-9)
        assert pair_tasks(client) > before

    def test_ctrl_c_cancels_the_work_while_its_traceback_lives(self, client, monkeypatch):
        X, before = da.random.default_rng(0).normal(size=(300_000, 8)), pair_tasks(client)
        # It comes with the first result.
        monkeypatch.setattr("tqdm.auto.tqdm.update", lambda *_: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt) as kept:  # As a notebook keeps it.
            itl.kernel_sum(X, bandwidth=1.0, method="exact", progress=True)
        while client.run_on_scheduler(waiting_tasks):
            time.sleep(0.05)
        assert pair_tasks(client) - before < 95  # Half of the pairs of 19 blocks.
        assert kept.tb

    def test_a_worker_killed_half_way_changes_nothing(self, client, rng):
        X = rng.normal(size=(70_000, 8))
        victim = next(iter(client.run(os.getpid).values()))
        before, done_at_death = pair_tasks(client), []

        def kill_half_way():
            while (done := pair_tasks(client) - before) < 12:
                time.sleep(0.005)
            os.kill(victim, signal.SIGKILL)
            done_at_death.append(done)

        killer = threading.Thread(target=kill_half_way, daemon=True)
        killer.start()
        actual = itl.kernel_sum(da.from_array(X, chunks=(20_000, 8)), bandwidth=0.7)
        killer.join(timeout=60)
        assert done_at_death[0] < 36  # Eight blocks make 36 pairs.
        expected = itl.kernel_sum(X, X[::11], bandwidth=0.7)
        np.testing.assert_allclose(actual[::11], expected, rtol=1e-9)
