"""Times itlkit and its peers side by side, and prints the ratios."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

Call = Callable[[], object]

_ROUNDS = 3
_BATCH_SECONDS = 0.002
_TURN_SECONDS = 0.1
_LONG_CALL_SECONDS = 2.0


@dataclass(frozen=True)
class Case:
    """One piece of work, done by itlkit and by each peer.

    Each peer is a function that does the imports and the set-up, and returns the call to time.
    `target` is the wanted ratio of the fastest peer's time to ours. `remark`, given the value that
    each call returned (ours under "itlkit"), describes their agreement. Peers too slow for the
    whole work may do `peer_share` of it, and their times are scaled up.
    """

    name: str
    ours: Call
    peers: Mapping[str, Callable[[], Call]]
    target: float | None = None
    remark: Callable[[Mapping[str, object]], str] | None = None
    peer_share: float = 1.0


@dataclass(frozen=True)
class Result:
    """The best time of each contender, in seconds."""

    case: Case
    ours: float
    peers: Mapping[str, float]
    remark: str

    @property
    def ratio(self) -> float:
        """The fastest peer's time over ours."""
        return min(self.peers.values(), default=math.nan) / self.ours


def _time_batch(call: Call, repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def _take_turn(call: Call, best: float) -> float:
    """Improve on `best` for a tenth of a second, which outlasts another pool's spinning threads."""
    end = time.perf_counter() + _TURN_SECONDS
    while time.perf_counter() < end:
        best = min(best, _time_batch(call, math.ceil(_BATCH_SECONDS / best)))
    return best


def measure(calls: Mapping[str, Call]) -> tuple[dict[str, float], dict[str, object]]:
    """Return each call's best time and its value. The calls take turns, so they share any noise."""
    best, values = {}, {}
    for name, call in calls.items():
        start = time.perf_counter()
        values[name] = call()
        best[name] = time.perf_counter() - start
    for turn in range(_ROUNDS):
        for name, call in calls.items():
            # The first call may have compiled something, so even a long one is timed once more.
            if turn == 0 or best[name] < _LONG_CALL_SECONDS:
                best[name] = _take_turn(call, best[name])
    return best, values


def format_seconds(seconds: float) -> str:
    """Write a duration with three digits and a fitting unit."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def _line(work: str, ours: str, ratio: str, verdict: str | None, peers: str) -> str:
    column = "" if verdict is None else f"{verdict:<13} "
    return f"{work:<52} {ours:>9} {ratio:>8}  {column}{peers}".rstrip()


def _row(result: Result, targets: bool) -> str:
    ranked = sorted(result.peers.items(), key=lambda peer: peer[1])
    peers = ", ".join(f"{name} {format_seconds(seconds)}" for name, seconds in ranked)
    if result.case.peer_share < 1:
        peers += f" (scaled up from {result.case.peer_share:.2%} of the work)"
    ratio = f"{result.ratio:.3g}x" if result.ratio < 999 else f"{result.ratio:,.0f}x"
    target = result.case.target
    verdict = f"{target:.3g}x {'met' if result.ratio >= target else 'MISSED'}" if target else ""
    if not ranked:
        ratio, verdict = "", ""
    remark = f" [{result.remark}]" if result.remark else ""
    ours = format_seconds(result.ours)
    return _line(result.case.name, ours, ratio, verdict if targets else None, peers + remark)


def run_cases(cases: Iterable[Case], *, targets: bool = False) -> list[Result]:
    """Time each case and print its row at once. A peer that is not installed is named.

    `targets` adds a column for developers: whether each case meets its target.
    """
    print(_line("work", "itlkit", "ratio", "target" if targets else None, "beside"), flush=True)
    results, missing = [], set()
    for case in cases:
        calls = {"itlkit": case.ours}
        for name, prepare in case.peers.items():
            try:
                calls[name] = prepare()
            except ModuleNotFoundError:
                missing.add(name)
        seconds, values = measure(calls)
        ours = seconds.pop("itlkit")
        peers = {name: spent / case.peer_share for name, spent in seconds.items()}
        results.append(Result(case, ours, peers, case.remark(values) if case.remark else ""))
        print(_row(results[-1], targets), flush=True)
    if missing:
        print(f"Not installed, and left out: {', '.join(sorted(missing))}")
    return results
