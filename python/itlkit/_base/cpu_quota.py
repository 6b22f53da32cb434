"""A container's share of the CPUs, which OpenMP does not see."""

import math
import os
from pathlib import Path, PurePosixPath

from .. import _native

_GROUPS = Path("/sys/fs/cgroup")


def limit_threads() -> None:
    """Keep the default thread count within the quota, unless the user has set one."""
    if not os.environ.get("OMP_NUM_THREADS") and (cpus := cpu_quota()):
        _native.core.limit_default_threads(cpus)


def cpu_quota() -> int | None:
    """Return the least quota of this process's control groups and their parents, in whole CPUs."""
    limits = []
    for line in _read(Path("/proc/self/cgroup")).splitlines():
        _, controllers, group = line.split(":", 2)
        path = PurePosixPath(group.lstrip("/"))
        for level in (path, *path.parents):
            if not controllers:  # Version 2 of control groups.
                limits.append(_read(_GROUPS / level / "cpu.max").split())
            elif "cpu" in controllers.split(","):
                files = ("cpu.cfs_quota_us", "cpu.cfs_period_us")
                limits.append([_read(_GROUPS / "cpu" / level / name) for name in files])
    # No limit is written "max" or "-1".
    pairs = [pair for pair in limits if len(pair) == 2 and all(map(str.isdigit, pair))]
    return min((math.ceil(int(quota) / int(period)) for quota, period in pairs), default=None)


def _read(path: Path) -> str:
    """Other systems lack these files, and a container sees only some of them."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""
