"""Importing, choosing an instruction set, and the bundled benchmark harness."""

import importlib.metadata
import os
import platform
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import sklearn.exceptions

import itlkit as itl
from itlkit import _native
from itlkit.bench import Case, harness, run_cases

EMULATOR = shutil.which("qemu-x86_64-static")


def run(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.run(
        command, env={**os.environ, **environment}, capture_output=True, text=True, timeout=300
    )


def test_every_public_name_exists():
    assert [name for name in itl.__all__ if not hasattr(itl, name)] == []
    assert set(itl.__all__) <= set(dir(itl))
    assert not hasattr(itl, "kernel_density")


def test_both_names_filter_every_warning_about_convergence(rng):
    assert itl.ConvergenceWarning is sklearn.exceptions.ConvergenceWarning
    X = rng.standard_cauchy((300, 2))
    with pytest.warns(itl.ConvergenceWarning) as selecting:
        itl.select_bandwidth(X[:, 0], max_iter=1)
    with pytest.warns(itl.ConvergenceWarning) as regressing:
        itl.CorrentropyRegressor(max_iter=1).fit(X[:, :1], X[:, 1])
    assert selecting[0].filename == regressing[0].filename == __file__


@pytest.mark.process
def test_the_import_and_the_cores_benchmarks_need_numpy_alone():
    others = ["sklearn", "scipy", "torch", "dask", "matplotlib", "pandas", "narwhals", "tqdm"]
    script = f"""
import sys
sys.modules.update(dict.fromkeys({others}))
import itlkit
from itlkit.bench import measures, pair_sums, streams, zedm
for topic in (measures, pair_sums, streams, zedm):
    case = next(topic.cases())
    case.ours(), case.peers["NumPy"]()()
print(round(itlkit.select_bandwidth([0, 1], robust=False).bandwidth, 6))
"""
    result = run(script)
    assert result.stdout == "1.0\n", result.stderr


@pytest.mark.process
@pytest.mark.parametrize("name", _native.available_sets)
def test_an_instruction_set_can_be_forced(name):
    assert f"set: {name}\n" in run("import itlkit; itlkit.show_config()", ITLKIT_ISA=name).stdout


@pytest.mark.process
def test_an_unknown_instruction_set_is_refused():
    assert "ITLKIT_ISA must be one of" in run("import itlkit", ITLKIT_ISA="avx9000").stderr


@pytest.mark.process
@pytest.mark.parametrize(
    "order", ["itlkit, sklearn.cluster, torch", "torch, sklearn.cluster, itlkit"]
)
def test_either_import_order_with_other_openmp_users(order):
    pytest.importorskip("torch")
    script = f"""
import {order}, numpy as np
X = np.random.default_rng(0).normal(size=(3000, 4))
before = itlkit.kernel_sum(X, bandwidth=1.0, n_threads=2)
sklearn.cluster.KMeans(3, n_init=1).fit(X)
theirs = torch.cdist(*[torch.from_numpy(X)] * 2).square().div(-2).exp().sum(1).numpy()
after = itlkit.kernel_sum(X, bandwidth=1.0, n_threads=2)
print(np.array_equal(before, after), np.allclose(after, theirs))
"""
    result = run(script)
    assert result.stdout == "True True\n", result.stderr


def test_the_core_loads_with_an_openmp_runtime_older_than_version_5():
    """The loader refuses a module that names a version of the symbols which the runtime lacks."""
    assert b"OMP_5." not in Path(_native.core.__file__).read_bytes()


@pytest.mark.process
@pytest.mark.skipif(not EMULATOR or platform.machine() != "x86_64", reason="needs QEMU, on x86-64")
@pytest.mark.parametrize("hidden", [None, "abm", "movbe", "f16c", "fma", "bmi2", "popcnt", "cx16"])
def test_avx2_is_chosen_only_with_every_feature_of_its_level(hidden):
    """QEMU calls LZCNT abm."""
    script = "import cpu; print(cpu.runnable)"
    model = f"Haswell,-{hidden}" if hidden else "Haswell"
    command = [EMULATOR, "-cpu", model, sys.executable, "-S", "-c", script]
    found = subprocess.check_output(command, cwd=Path(_native.cpu.__file__).parent, text=True)
    assert found.split() == (["baseline"] if hidden else ["baseline", "x86-64-v3"])


def test_an_installation_carries_the_notices_of_the_code_compiled_into_it():
    home = Path(itl.__file__).parents[1]
    found = list(importlib.metadata.distributions(name="itlkit", path=[str(home)]))
    if not found:
        pytest.skip("itlkit is not installed from a wheel")
    notices = [file.read_text("utf-8") for file in found[0].files if "licenses" in file.parts]
    for words in ("Mozilla Public License Version 2.0", "Wenzel Jakob", "libeigen", "MIT License"):
        assert any(words in notice for notice in notices), words


def test_the_harness_names_a_missing_peer_and_leaves_it_out(capsys):
    def absent():
        raise ModuleNotFoundError

    (result,) = run_cases([Case("work", int, {"here": lambda: float, "absent": absent})])
    assert list(result.peers) == ["here"]
    assert "left out: absent" in capsys.readouterr().out


def test_the_harness_shows_targets_only_when_asked(capsys):
    cases = [Case("work", int, {"peer": lambda: float}, target=1e9)]
    run_cases(cases)
    assert not re.search("target|MISSED", capsys.readouterr().out)
    run_cases(cases, targets=True)
    assert "1e+09x MISSED" in capsys.readouterr().out


@pytest.mark.slow
def test_the_users_benchmark_prints_times_and_ratios_only(capsys, monkeypatch):
    monkeypatch.setattr(harness, "_ROUNDS", 0)
    runpy.run_module("itlkit.bench", run_name="__main__")
    rows = capsys.readouterr().out.partition("beside\n")[2].splitlines()
    time = r"[\d.]+ [mun]?s"
    row = rf".{{52}} +{time}( +[\d.,]+x  NumPy {time})?"
    assert len(rows) > 20
    assert [text for text in rows if not re.fullmatch(row, text)] == []
