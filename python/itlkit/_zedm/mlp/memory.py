"""Refuses work that cannot fit: the system would grant the memory, and then kill the process."""

import math
import os
from contextlib import suppress
from functools import cache

from ..._base.cgroups import memory_quota
from .network import Job, parameter_count

# Arrays of the parameters' size: those of a solver's state, and those that it works in.
_STATE_ARRAYS = {"adam": 4, "adaptive_rate": 1}
_WORK_ARRAYS = {"adam": 6, "adaptive_rate": 5}
_TILE_VALUES = 128  # A unit's outputs and their gradients, for 32 rows.


@cache
def memory_limit() -> float:
    """Return the bytes of memory that the machine, or this process's control group, has."""
    limits = [memory_quota() or math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    return min(limit for limit in limits if limit > 0)


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raise a MemoryError if that many bytes are more than there are."""
    if needed > memory_limit():
        raise MemoryError(
            f"{what} needs {needed / 2**30:,.1f} GiB of memory, and there are "
            f"{memory_limit() / 2**30:,.1f} GiB: {remedy}"
        )


def state_bytes(job: Job) -> int:
    """Return the size of the job's state."""
    return 8 * _STATE_ARRAYS[job.solver] * parameter_count(job.sizes)


def training_bytes(job: Job) -> int:
    """Return the least memory that the job takes, with its state."""
    # Weights on sparse inputs are trained in place.
    copied = parameter_count(job.sizes) - job.is_sparse * job.sizes[0] * job.sizes[1]
    work = _WORK_ARRAYS[job.solver] * copied + _TILE_VALUES * sum(job.sizes[1:])
    return state_bytes(job) + 8 * work
