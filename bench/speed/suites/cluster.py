"""Two one-thread Dask workers on this machine, beside two local threads."""

from functools import partial

import numpy as np

import itlkit as itl
from itlkit.bench import Case


def cases():
    import dask.array as da
    from distributed import Client, LocalCluster

    X = np.random.default_rng(0).normal(size=(200_000, 8))
    local = partial(itl.kernel_sum, X, bandwidth=0.5, n_threads=2)
    local_ports = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    workers = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", **local_ports)
    with workers, Client(workers):
        held = da.concatenate([da.from_array(part).persist() for part in np.split(X, 8)])
        ours = partial(itl.kernel_sum, held, bandwidth=0.5)
        yield Case("two workers, 200000 x 8", ours, {"two threads": lambda: local}, 0.7)
