"""The limits that Linux's control groups set on this process, as in a container or a batch job."""

import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

from .. import _native

_GROUPS = Path("/sys/fs/cgroup")


def limit_threads() -> None:
    """Keep the default thread count within the quota, which OpenMP does not see."""
    if not os.environ.get("OMP_NUM_THREADS") and (cpus := cpu_quota()):
        _native.core.limit_default_threads(cpus)


def cpu_quota() -> int | None:
    """Return the least quota of processor time, in whole CPUs."""
    limits = _limits("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return min((math.ceil(quota / period) for quota, period in limits), default=None)


def memory_quota() -> int | None:
    """Return the least limit on memory, in bytes."""
    limits = _limits("memory", ["memory.limit_in_bytes"], ["memory.max"])
    return min((limit for [limit] in limits), default=None)


def _limits(controller: str, v1: Sequence[str], v2: Sequence[str]) -> Iterator[list[int]]:
    """Yield the numbers in that version's files, for each group or parent that has a limit."""
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root, files = (_GROUPS / controller, v1) if controllers else (_GROUPS, v2)
        path = PurePosixPath(group.lstrip("/"))
        for level in (path, *path.parents):
            words = " ".join(_read(root / level / name) for name in files).split(" ")
            if all(map(str.isdigit, words)):  # No limit is written "max" or "-1".
                yield [int(word) for word in words]


def _read(path: Path) -> str:
    """Other systems lack these files, and a container sees only some of them."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
