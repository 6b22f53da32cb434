import os
import signal
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("agg")
# A shell starts background jobs with SIGINT ignored, and the tests of Ctrl-C would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

SEED = int(os.environ.get("ITLKIT_SEED", 20270101))


def pytest_configure(config):
    # The workers inherit these. Threads that spin while they wait would hold up the other workers.
    if config.getoption("numprocesses", None):
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def pytest_report_header():
    return f"ITLKIT_SEED={SEED}"


@pytest.fixture
def rng():
    """Every test passes for any seed. Set ITLKIT_SEED to try another."""
    return np.random.default_rng(SEED)


@pytest.fixture(scope="module")
def data_dir():
    """The folder of public data sets, with density/, classification/ and signals/ inside."""
    if not os.environ.get("ITLKIT_DATA"):
        pytest.skip("ITLKIT_DATA does not name the folder of public data sets")
    return Path(os.environ["ITLKIT_DATA"])
