"""The statistics of one batch that the running width follows.

The core finds them for CPU tensors. Everywhere else they are PyTorch operations of fixed shapes,
so nothing is read back from the device, and a compiler sees them whole.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._native import torch_losses
from ._tensors import Arrays, Cells

Number = Any  # A float, or a tensor without dimensions.

# A batch of up to twice as many rows is read whole, and a larger one in even steps.
_MOMENT_ROWS = 2048  # A correlation is then within 0.03.
_MEDIAN_ROWS = 128  # A median is then within 13%, and the medians take most of the time.
_CLASS_ROWS = 512  # Wrong labels split the errors in two, which makes their median less sure.
_DEVIATION_PER_MEDIAN_DISTANCE = 1.482602


class Reading(NamedTuple):
    """All but `total` describe the output with the largest `misfit`, of those with a weight."""

    total: Number  # A sum of absolute errors. It identifies the batch, and shows a NaN.
    misfit: Number  # The sum of the absolute errors, each cut off at the kernel's width.
    offset: Number  # The errors' median.
    error_deviation: Number  # From the median distance to the median, without ties.
    target_deviation: Number  # Likewise.
    output_deviation: Number  # The standard deviation, with rows weighed by their errors' kernel.
    correlation: Number  # Of the outputs with the errors, weighed likewise.


def _step(rows: int, least: int) -> int:
    """Return an odd step, which keeps clear of alternating rows and of an image's columns."""
    return 2 * (rows // (2 * least)) + 1


def _sample(values: Tensor, least: int) -> Tensor:
    """Return evenly spaced samples as the rows of a matrix."""
    if values.ndim < 3:
        matrix = values.reshape(-1, 1) if values.ndim < 2 else values
        return matrix[:: _step(matrix.shape[0], least)]
    cube = values.flatten(2)
    places = cube.shape[2]
    rows = cube.shape[0] * places
    picks = torch.arange(0, rows, _step(rows, least), device=values.device)
    return cube[picks // places, :, picks % places]


def _medians(values: Tensor, kept: Tensor) -> Tensor:
    """Return the upper median of each row's kept values, or 0 if it has none."""
    # `nanmedian` waits for a CUDA device, and has no deterministic form there.
    ranked = values.masked_fill(~kept, math.inf).sort(1).values
    counts = kept.sum(1, keepdim=True)
    return ranked.gather(1, counts // 2).masked_fill(counts == 0, 0)[:, 0]


def read_in_core(arrays: Arrays, reach: float, sees_offset: bool, weights: Cells | None) -> Reading:
    """Return the reading in floats. `reach` is the kernel's width, or infinite."""
    shape = arrays[0].shape
    columns, places = shape[1] if len(shape) > 1 else 1, math.prod(shape[2:])
    rows = arrays[0].size // columns
    step = _step(rows, _MOMENT_ROWS)
    steps = step, _step(-(-rows // step), _MEDIAN_ROWS)
    return Reading._make(
        torch_losses.read_batch(*arrays, columns, places, *steps, reach, sees_offset, weights)
    )


def read_in_torch(
    outputs: Tensor, targets: Tensor, reach: Tensor, sees_offset: bool, weights: Tensor | None
) -> Reading:
    """Return the same in tensors of the dtype of `reach`."""
    outputs, targets = (_sample(t.detach(), _MOMENT_ROWS) for t in (outputs, targets))
    cells = torch.stack([targets - outputs, targets, outputs]).to(reach.dtype)
    step = _step(cells.shape[1], _MEDIAN_ROWS)
    errors = cells[0, ::step] if weights is None else cells[0, ::step] * (weights > 0)
    # An offset drops out of the differences between rows.
    sizes = errors if sees_offset else errors - errors.flip(0)
    misfit, worst = sizes.abs().minimum(reach).sum(0).max(0, keepdim=True)
    column = cells.index_select(2, worst)[:, :, 0]
    total = errors.abs().sum() + column[0].abs().sum()

    few = column[:2, ::step]
    # An index in a tensor spares a compiler from fixing the number of rows.
    middle = torch.full((1,), (few.shape[1] - 1) // 2, device=few.device)
    centres = few.sort(1).values.index_select(1, middle)[:, 0]
    distances = (few - centres[:, None]).abs()
    deviations = _DEVIATION_PER_MEDIAN_DISTANCE * _medians(distances, distances > 0)

    pair = torch.stack([column[0] - centres[0], column[2] - column[2, 0]])
    shares = torch.softmax(-0.5 * (pair[0] / reach).square(), 0)
    pair = pair - (shares * pair).sum(1, keepdim=True)
    weighed = shares * pair
    spreads = (weighed * pair).sum(1).sqrt()
    both = spreads[0] * spreads[1]
    correlation = torch.where(both > 0, (weighed[0] * pair[1]).sum() / both, 0)
    return Reading(
        total, misfit[0], centres[0], deviations[0], deviations[1], spreads[1], correlation
    )


def read_classes(errors: Tensor, counted: Tensor) -> tuple[Tensor, Tensor]:
    """Return the total and the lower median of the lengths of the counted error vectors."""
    lengths = torch.linalg.vector_norm(_sample(errors.detach(), _CLASS_ROWS), dim=1)
    kept = _sample(counted, _CLASS_ROWS).T
    return lengths.sum(), -_medians(-lengths[None], kept)[0].where(kept.any(), math.nan)


def read_classes_in_core(
    outputs: Cells, classes: Cells, ignore_index: int, weights: Cells | None
) -> tuple[Cells, Cells | None, float, float, float]:
    """Return the errors, the rows' weights and their sum, and then the same in floats.

    The sum is NaN if an index is out of range.
    """
    step, threads = _step(classes.size, _CLASS_ROWS), torch.get_num_threads()
    columns = outputs.size // classes.size
    return torch_losses.read_classes(
        outputs, classes, columns, ignore_index, weights, step, threads
    )
