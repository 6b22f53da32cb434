"""Times itlkit beside its peers: prints a table for each suite, and draws one chart."""

import argparse
import importlib
from pathlib import Path

import matplotlib.pyplot as plt

import itlkit as itl
from itlkit.bench import Result, run_cases

HERE = Path(__file__).parent
SUITES = sorted(path.stem for path in (HERE / "suites").glob("*.py"))


def draw(results: list[Result], path: Path) -> None:
    results = [result for result in results if result.peers]
    rows = range(len(results))
    figure, axes = plt.subplots(figsize=(10, 1 + 0.25 * len(results)), layout="constrained")
    axes.barh(rows, [result.ratio for result in results])
    targets = [result.case.target or float("nan") for result in results]
    axes.plot(targets, rows, "k|", markersize=12, label="target")
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_yticks(rows, [result.case.name for result in results], fontsize=8)
    axes.set(xscale="log", xlabel="fastest peer's time / itlkit's time", ylim=(len(results), -1))
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)
    print(f"Saved {path}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--match", default="", help="only the cases whose name contains this")
    parser.add_argument("--chart", type=Path, default=HERE.parent / "results" / "speed.png")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suite: {', '.join(sorted(unknown))}")
    itl.show_config()
    results = []
    for suite in arguments.suites or SUITES:
        print(f"\n{suite}")
        cases = importlib.import_module(f"bench.speed.suites.{suite}").cases()
        chosen = (case for case in cases if arguments.match in case.name)
        results += run_cases(chosen, targets=True)
    draw(results, arguments.chart)


if __name__ == "__main__":
    main()
