"""Ending the interpreter while another thread is in a call."""

import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.process

# Python clears this object after it has begun to end the threads that ask for the GIL. Its wait
# gives them the time to ask.
SLOW_EXIT = """
import sys, threading, time, types, numpy as np, itlkit as itl
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.4)
sys.modules["slow"] = types.ModuleType("slow")
sys.modules["slow"].slow = Slow()
X = np.random.default_rng(0).normal(size=(400_000, 8))
def long_sum(**options):
    itl.kernel_sum(X, bandwidth=1.0, method="exact", **options)
"""

# A bar that keeps the thread in Python code, called from the core.
SLOW_BAR = "import tqdm.auto; tqdm.auto.tqdm.update = lambda *_: time.sleep(0.2)"
TRAINING = "itl.ZEDMClassifier(max_iter=10**9, alpha=0, input_noise=0, bandwidth=1, verbose=True)"
CALLS = {
    "a long call": ("", "long_sum(n_threads=1)"),
    "a parallel region": ("", "long_sum(n_threads=2)"),
    "short calls": ("", "itl.kernel_sum(X[:2000], bandwidth=1.0, n_threads=1)"),
    "a filter": ("shared = itl.filters.RLS(300)", "shared.run(X[:500, 0], X[:500, 1])"),
    "a progress bar": (SLOW_BAR, "long_sum(n_threads=2, progress=True)"),
    "training": (f"{SLOW_BAR}; model = {TRAINING}", "model.fit(X[:900], X[:900, 0] > 0)"),
}


@pytest.mark.parametrize("name", CALLS)
def test_daemon_threads_in_a_call_do_not_abort_the_exit(name):
    setup, call = CALLS[name]
    script = f"""{SLOW_EXIT}
{setup}
def work():
    while True:
        {call}
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.5)
"""
    ended = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert ended.returncode == 0, ended.stderr
    assert "Traceback" not in ended.stderr


def test_ctrl_c_under_joblib_threads_ends_as_an_interrupt():
    script = f"""{SLOW_EXIT}
from joblib import Parallel, delayed
def work():
    print(end="!", flush=True)
    long_sum(n_threads=1)
Parallel(2, prefer="threads")(delayed(work)() for _ in range(2))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.read(2) == b"!!"
            time.sleep(0.3)
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=60) == -signal.SIGINT
        finally:
            child.kill()
