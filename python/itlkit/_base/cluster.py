"""Sends the blocks of an exact pair sum to the user's Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .containers import is_lazy
from .options import Options
from .validation import FloatArray

if TYPE_CHECKING:
    from .._native.engine import BlockSums, Query

# Two such blocks take a thread about 0.2 s, against a millisecond or two to schedule them.
_BLOCK_ROWS = 16_384
_LEAST_BLOCK_ROWS = 512
_FEWEST_BLOCKS, _MOST_BLOCKS = 8, 128

_Block = tuple[FloatArray, FloatArray | None]
_Task = tuple[slice, slice, Any]  # The targets' rows, the sources' rows, and the future.


def gathered(options: Options, *arrays: Any) -> tuple[Options, tuple[Any, ...]]:
    """Compute any Dask collections among `arrays`, and point the options at their cluster.

    Without a ``distributed.Client`` there is no cluster, and the sums use this machine's threads.
    """
    if "dask" not in sys.modules or not any(map(is_lazy, arrays)):
        return options, arrays
    arrays = sys.modules["dask"].compute(*arrays, traverse=False)
    try:
        client = sys.modules["distributed"].get_client()
    except (KeyError, ValueError):
        return options, arrays
    return options._replace(remote=partial(_sums_on, client)), arrays


def _cuts(rows: int) -> list[slice]:
    """Cut by the row count alone, so that the result is the same on any cluster."""
    count = min(max(-(-rows // _BLOCK_ROWS), _FEWEST_BLOCKS), _MOST_BLOCKS)
    size = max(-(-rows // count), _LEAST_BLOCK_ROWS)
    return [slice(start, start + size) for start in range(0, rows, size)]


def _block(points: FloatArray, weights: FloatArray | None) -> _Block:
    return points, weights


def _pair_block(
    sources: _Block, targets: _Block | None, query: "Query", mutual: bool
) -> "BlockSums":
    """Runs on a worker, which finds the build of the core that suits its own CPU."""
    rows, weights = targets or (None, None)
    return _native.engine.pair_block(*sources, rows, weights, query, mutual=mutual)


def _freeing_the_thread() -> AbstractContextManager[object]:
    """A task that waits for other tasks must give up its place, or they may never start."""
    distributed = sys.modules["distributed"]
    try:
        distributed.get_worker()
    except ValueError:
        return nullcontext()
    seceded: AbstractContextManager[object] = distributed.worker_client()
    return seceded


def _sums_on(
    client: Any,
    sources: FloatArray,
    weights: FloatArray | None,
    targets: FloatArray | None,
    query: "Query",
    progress: Callable[[float], None] | None,
) -> FloatArray:
    """The core's `pair_sums`, with each pair of blocks as one task."""
    submit = partial(client.submit, pure=False)
    held: list[Any] = []

    # As tasks, not scattered data, so that the scheduler can restore what a lost worker held.
    def blocks(points: FloatArray, masses: FloatArray | None) -> Iterator[tuple[slice, Any]]:
        for cut in _cuts(len(points)):
            held.append(submit(_block, points[cut], None if masses is None else masses[cut]))
            yield cut, held[-1]

    def pairs() -> Iterator[_Task]:
        mutual = targets is None
        source_blocks = list(blocks(sources, weights))
        target_blocks = source_blocks if targets is None else blocks(targets, None)
        for i, (rows, target) in enumerate(target_blocks):
            for columns, source in source_blocks[i if mutual else 0 :]:
                own = source is target
                task = (source, None if own else target, query, mutual and not own)
                yield rows, columns, submit(_pair_block, *task)

    outputs = len(query["terms"]) * (1 if weights is None else weights.shape[1])
    sums = np.zeros((len(sources if targets is None else targets), outputs), order="F")
    with _freeing_the_thread():
        try:
            _add_up(deque(pairs()), sums, progress)
        except BaseException:
            # A traceback keeps the futures alive. The pairs are cancelled with their blocks.
            client.cancel(held)
            raise
    return sums


def _add_up(
    tasks: deque[_Task], sums: FloatArray, progress: Callable[[float], None] | None
) -> None:
    total = len(tasks)
    while tasks:  # In a fixed order; dropping each future frees its result on the cluster.
        rows, columns, future = tasks.popleft()
        part = future.result()
        with np.errstate(over="ignore", invalid="ignore"):  # The core redoes such rows.
            sums[rows] += part["at_targets"]
            if part["at_sources"] is not None:
                sums[columns] += part["at_sources"]
        if progress:
            progress(1 - len(tasks) / total)
