"""Refuses work that cannot fit: the system would grant the memory, and then kill the process."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from .network import Job, parameter_count

# A container's own limit, under versions 2 and 1 of control groups.
_LIMIT_FILES = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# Arrays of the parameters' size: those of a solver's state, and those that it works in.
_STATE_ARRAYS = {"adam": 4, "adaptive_rate": 1}
_WORK_ARRAYS = {"adam": 6, "adaptive_rate": 5}
_TILE_VALUES = 128  # A unit's outputs and their gradients, for 32 rows.


@cache
def memory_limit() -> float:
    """Return the bytes of memory that the machine, or the container, has."""
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file in _LIMIT_FILES:
        with suppress(OSError, ValueError):  # No limit is written "max".
            limits.append(int(Path(file).read_text()))
    return min(limit for limit in limits if limit > 0)


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raise a MemoryError if that many bytes are more than there are."""
    if needed > memory_limit():
        raise MemoryError(
            f"{what} needs {needed / 2**30:,.1f} GiB of memory, and there are "
            f"{memory_limit() / 2**30:,.1f} GiB: {remedy}"
        )


def training_bytes(job: Job) -> int:
    """Return the least memory that the job takes, with its state."""
    count = parameter_count(job.sizes)
    # Weights on sparse inputs are trained in place.
    copied = count - job.is_sparse * job.sizes[0] * job.sizes[1]
    arrays = _STATE_ARRAYS[job.solver] * count + _WORK_ARRAYS[job.solver] * copied
    return 8 * (arrays + _TILE_VALUES * sum(job.sizes[1:]))
