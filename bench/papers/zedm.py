"""Reproduces the Z-EDM paper: prints Tables 2 and 3 beside the published ones, draws Figs. 2 to 5.

python bench/papers/zedm.py [FOLDER] [--quick]
"""

import argparse
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed, dump, effective_n_jobs, parallel_config
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import StandardScaler, scale
from tqdm import tqdm

import itlkit as itl
import zedm_report as report
from zedm_data import FOLDER_HELP, Data, load_all
from zedm_published import BANDWIDTHS, LOSSES
from zedm_report import CURVE_BANDWIDTHS, CURVE_EPOCHS, HIDDEN, SWEPT_BANDWIDTHS

Array = NDArray[Any]
Setting = tuple[str, float]  # A loss and a bandwidth.

FIRST_RATE = 0.1
EPOCH_GRID = np.round(10 * 2 ** np.arange(0, 8.1, 0.5)).astype(int)  # 10 to 2,560
FIRST_TUNING_SEED = 1_000_000  # Beyond the seed of any reported split.
# Tuning splits for each reported one. A half of new thyroid has only about four wrong rows, so it
# needs more than the usual eighth to tell epoch counts apart.
TUNING_SHARES = {"new_thyroid": 1 / 2}


def network(hidden: int, setting: Setting, seed: int, rate: float = FIRST_RATE) -> Any:
    return itl.ZEDMClassifier(
        hidden,
        loss=setting[0],
        bandwidth=setting[1],
        solver="adaptive_rate",
        activation="tanh",
        learning_rate_init=rate,
        tol=None,
        scale_inputs=False,
        warm_start=True,
        random_state=seed,
        n_threads=1,
    )


def errors_along(model: Any, train: Data, test: Data, epochs: Sequence[int]) -> Iterator[float]:
    """Yield the percentage of wrong test rows after each of a rising series of epoch counts."""
    for more in np.diff(epochs, prepend=0):
        model.max_iter = more
        yield 100 * np.mean(model.fit(*train).predict(test[0]) != test[1])


def two_way_errors(
    data: Data, settings: list[Setting], epochs: Array, seed: int, stratified: bool
) -> Array:
    """Train on each half and test on the other. Both arrays are (setting, hidden, stage)."""
    X, y = data
    errors = np.zeros(epochs.shape)
    splitter = (StratifiedKFold if stratified else KFold)(2, shuffle=True, random_state=seed)
    for half, (train, test) in enumerate(splitter.split(X, y)):
        scaled = StandardScaler().fit(X[train]).transform(X)
        halves = (scaled[train], y[train]), (scaled[test], y[test])
        for s, h in np.ndindex(epochs.shape[:2]):
            model = network(HIDDEN[h], settings[s], 2 * seed + half)
            errors[s, h] += list(errors_along(model, *halves, epochs[s, h]))
    return errors / 2


def training_curves(data: Data, seed: int) -> Array:
    """Return the training errors of Fig. 2, as (eq. 3 or eq. 6, bandwidth, stage)."""
    whole = scale(data[0]), data[1]
    outputs = len(np.unique(data[1]))
    curves = np.empty((2, len(CURVE_BANDWIDTHS), len(CURVE_EPOCHS)))
    for position, h in enumerate(CURVE_BANDWIDTHS):
        # Eq. 3's gradient is the loss's times this constant, which the first rate can carry.
        constant = 1 / (h ** (outputs + 2) * math.sqrt(2 * math.pi))
        for form, factor in enumerate((constant, 1.0)):
            model = network(HIDDEN[-1], ("zedm", h), seed, FIRST_RATE * factor)
            curves[form, position] = list(errors_along(model, whole, whole, CURVE_EPOCHS))
    return curves


def timed(function: Callable[..., Array], *arguments: Any) -> tuple[Array, float]:
    start = time.thread_time()
    return function(*arguments), time.thread_time() - start


class Runner:
    """Runs a function once for each data set and seed, through joblib, and adds up the CPU time."""

    cpu_seconds = 0.0

    def __call__(
        self, title: str, function: Callable[..., Array], calls: dict[str, list[tuple[Any, ...]]]
    ) -> dict[str, Array]:
        tasks = [(name, arguments) for name in calls for arguments in calls[name]]
        results = Parallel(return_as="generator", batch_size=1)(
            delayed(timed)(function, *arguments) for _, arguments in tasks
        )
        values: dict[str, list[Array]] = {name: [] for name in calls}
        for (value, seconds), (name, _) in zip(
            tqdm(results, title, len(tasks)), tasks, strict=True
        ):
            values[name].append(value)
            self.cpu_seconds += seconds
        return {name: np.array(arrays) for name, arrays in values.items()}


def experiment(data: dict[str, Data], splits: int, quick: bool, stratified: bool) -> dict[str, Any]:
    run = Runner()
    settings = {
        name: [(loss, BANDWIDTHS[name]) for loss in LOSSES]
        + [("zedm", h) for h in SWEPT_BANDWIDTHS.get(name, ())]
        for name in data
    }

    def calls(
        epochs: dict[str, Array], seeds: dict[str, range]
    ) -> dict[str, list[tuple[Any, ...]]]:
        return {
            name: [
                (data[name], settings[name], epochs[name], seed, stratified) for seed in seeds[name]
            ]
            for name in data
        }

    grid = EPOCH_GRID[:11:2] if quick else EPOCH_GRID
    grids = {name: np.tile(grid, (len(settings[name]), len(HIDDEN), 1)) for name in data}
    counts = {name: math.ceil(splits * TUNING_SHARES.get(name, 1 / 8)) for name in data}
    tuning_seeds = {
        name: range(FIRST_TUNING_SEED, FIRST_TUNING_SEED + counts[name]) for name in data
    }
    tuning = run("Choosing epochs", two_way_errors, calls(grids, tuning_seeds))
    # Neighbouring sizes want about the same epochs, so averaging over five steadies the choice.
    epochs = {
        name: grid[uniform_filter1d(errors.mean(0), 5, axis=1).argmin(2, keepdims=True)]
        for name, errors in tuning.items()
    }
    errors = run(
        "Tables 2 and 3", two_way_errors, calls(epochs, dict.fromkeys(data, range(splits)))
    )
    curve_calls = {
        name: [(data[name], seed) for seed in range(splits)]
        for name in ("olive", "ctg")
        if name in data
    }
    return {
        "epochs": {name: chosen[..., 0] for name, chosen in epochs.items()},
        "errors": {name: values[..., 0] for name, values in errors.items()},
        "curves": run("Fig. 2", training_curves, curve_calls) if curve_calls else {},
        "cpu_seconds": run.cpu_seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help=FOLDER_HELP)
    parser.add_argument("--quick", action="store_true", help="3 splits and at most 320 epochs")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these data sets alone")
    parser.add_argument("--unstratified", action="store_true", help="split regardless of class")
    parser.add_argument("--jobs", type=int, default=-1, help="processes (default: one a core)")
    parser.add_argument("--dask", action="store_true", help="run on a local Dask cluster")
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "results")
    arguments = parser.parse_args()
    data = load_all(arguments.folder, parser)
    if unknown := set(arguments.only or ()) - set(data):
        parser.error(f"{', '.join(sorted(unknown))} is not among {', '.join(data)}")
    data = {name: data[name] for name in arguments.only or data}

    start = time.perf_counter()
    with ExitStack() as stack:
        if arguments.dask:
            from distributed import Client, LocalCluster

            cluster = LocalCluster(
                n_workers=effective_n_jobs(arguments.jobs),
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                worker_dashboard_address="127.0.0.1:0",
            )
            stack.enter_context(Client(stack.enter_context(cluster)))
        stack.enter_context(
            parallel_config("dask" if arguments.dask else "loky", n_jobs=arguments.jobs)
        )
        results = experiment(
            data, 3 if arguments.quick else 100, arguments.quick, not arguments.unstratified
        )

    arguments.output.mkdir(parents=True, exist_ok=True)
    dump(results, arguments.output / "zedm_results.joblib")
    report.print_tables(results["errors"], results["epochs"])
    report.draw_figures(results["errors"], results["curves"], arguments.output)
    elapsed = time.perf_counter() - start
    print(f"Took {elapsed:.0f} s, with {results['cpu_seconds']:.0f} s of CPU time in the fits")


if __name__ == "__main__":
    main()
