"""Sends the blocks of an exact pair sum to the user's Dask cluster."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from . import _native
from ._options import Options
from ._validation import FloatArray

# Two such blocks take a thread about 0.2 s, against a millisecond or two to schedule them.
_BLOCK_ROWS = 16_384
_LEAST_BLOCK_ROWS = 512
_FEWEST_BLOCKS, _MOST_BLOCKS = 8, 128

_Block = tuple[FloatArray, FloatArray | None]


def gathered(options: Options, *arrays: Any) -> tuple[Options, tuple[Any, ...]]:
    """Compute any Dask collections among `arrays`, and point the options at their cluster.

    Without a ``distributed.Client`` there is no cluster, and the sums use this machine's threads.
    """
    if "dask" not in sys.modules or not any(hasattr(type(a), "__dask_graph__") for a in arrays):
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
    sources: _Block, targets: _Block | None, *query: Any
) -> tuple[FloatArray, FloatArray | None]:
    """Runs on a worker, which finds the build of the core that suits its own CPU."""
    return _native.engine.pair_block(*sources, *(targets or (None, None)), *query)


def _sums_on(
    client: Any,
    sources: FloatArray,
    weights: FloatArray | None,
    targets: FloatArray | None,
    widths: Sequence[float],
    terms: Sequence[Sequence[int]],
    leave_one_out: bool,
    progress: Callable[[float], None] | None,
) -> FloatArray:
    """The core's `pair_sums`, with each pair of blocks as one task."""
    submit = partial(client.submit, pure=False)

    # As tasks, not scattered data, so that the scheduler can restore what a lost worker held.
    def blocks(points: FloatArray, masses: FloatArray | None) -> list[tuple[slice, Any]]:
        return [
            (cut, submit(_block, points[cut], None if masses is None else masses[cut]))
            for cut in _cuts(len(points))
        ]

    mutual = targets is None
    source_blocks = blocks(sources, weights)
    target_blocks = source_blocks if targets is None else blocks(targets, None)
    tasks: deque[tuple[slice, slice, Any]] = deque()
    for i, (rows, target) in enumerate(target_blocks):
        for columns, source in source_blocks[i if mutual else 0 :]:
            own = source is target
            query = (widths, terms, leave_one_out and own, mutual and not own)
            tasks.append(
                (rows, columns, submit(_pair_block, source, None if own else target, *query))
            )

    outputs = len(terms) * (1 if weights is None else weights.shape[1])
    sums = np.zeros((len(sources if targets is None else targets), outputs), order="F")
    total = len(tasks)
    while tasks:  # In a fixed order; dropping each future frees its result on the cluster.
        rows, columns, future = tasks.popleft()
        at_targets, at_sources = future.result()
        with np.errstate(over="ignore", invalid="ignore"):  # The core redoes such rows.
            sums[rows] += at_targets
            if at_sources is not None:
                sums[columns] += at_sources
        if progress:
            progress(1 - len(tasks) / total)
    return sums
