"""The statistics of one batch that the running width follows.

The core finds them for CPU tensors. Everywhere else they are PyTorch operations of fixed shapes,
so nothing is read back from the device, and a compiler sees them whole.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._native import torch_losses
from ._tensors import Arrays, Cells, columns_of

Number = Any  # A float, or a tensor without dimensions.

# A batch of up to twice as many rows is read whole, and a larger one in even steps.
_MOMENT_ROWS = 2048  # A correlation is then within 0.03.
_MEDIAN_ROWS = 128  # A median is then within 13%, and the medians take most of the time.
_CLASS_ROWS = 512  # Wrong labels split the errors in two, which makes their median less sure.
DEVIATION_PER_MEDIAN_DISTANCE = 1.482602
_LEAST_LABEL_ROWS = 8  # Fewer real targets often have two values by chance.


class Reading(NamedTuple):
    """From `misfit` to `correlation`: the output with the largest `misfit` that has a weight."""

    total: Number  # A sum of absolute errors. It identifies the batch, and shows a NaN.
    misfit: Number  # The sum of the absolute errors, each cut off at the kernel's width.
    offset: Number  # The errors' median.
    error_deviation: Number  # From the median distance to the median, without ties.
    target_deviation: Number  # Likewise.
    output_deviation: Number  # The standard deviation, with rows weighed by their errors' kernel.
    correlation: Number  # Of the outputs with the errors, weighed likewise.
    # One or two outputs whose targets take just two values have labels. A row's miss is then the
    # size of its error over the gap, and above 1/2 its output is on the wrong side.
    one_value: Number = False
    two_values: Number = False
    gap: Number = 0.0  # Between the two values.
    worst: Number = 0.0  # The largest mean miss of a class, after adding to each a row of 1/2.
    dissent: Number = 0.0  # The mean square of the part of each miss that lies from 1/2 to 1.


class ClassReading(NamedTuple):
    """Of the error vectors of the samples that count."""

    total: Number  # The sum of their lengths.
    size: Number  # Their median length. For two classes, `worst` of a `Reading`.
    dissent: Number = 0.0  # For two classes, as in a `Reading`.


def has_two_classes(outputs: int) -> bool:
    return outputs <= 2


def may_be_labels(rows: int, outputs: int, sees_offset: bool) -> bool:
    """Say whether real targets count as labels if they take two values."""
    return sees_offset and has_two_classes(outputs) and rows >= _LEAST_LABEL_ROWS


def row_step(rows: int, least: int) -> int:
    """Return an odd step, which keeps clear of alternating rows and of an image's columns."""
    return 2 * (rows // (2 * least)) + 1


def sample_rows(values: Tensor, least: int) -> Tensor:
    """Return evenly spaced samples as the rows of a matrix."""
    if values.ndim < 3:
        matrix = values.reshape(-1, 1) if values.ndim < 2 else values
        return matrix[:: row_step(matrix.shape[0], least)]
    return gather_rows(values, least)


def gather_rows(values: Tensor, least: int) -> Tensor:
    """Return a copy of the same. Unlike a slice, it needs no new graph for another step."""
    cube = values.reshape(*values.shape[:2], -1)
    places = cube.shape[2]
    rows = cube.shape[0] * places
    step = row_step(rows, least)
    picks = step * torch.arange((rows + step - 1) // step, device=values.device)
    return cube[picks // places, :, picks % places]


def _pick(ranked: Tensor, skipped: Tensor) -> Tensor:
    """Return the upper median of each sorted row, without its first `skipped` values."""
    # `nanmedian` waits for a CUDA device, and has no deterministic form there.
    return ranked.gather(-1, (skipped + ranked.shape[-1]) // 2)[..., 0]


def robust_spreads(values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return each row's median, the distances to it, and the median of those that are not 0."""
    # An index in a tensor spares a compiler from fixing the number of rows.
    middle = torch.full((1,), (values.shape[-1] - 1) // 2, device=values.device)
    centres = values.sort(-1).values.index_select(-1, middle)
    distances = (values - centres).abs().sort(-1).values
    ties = (distances[..., :-1] == 0).sum(-1, keepdim=True)
    return centres, distances, _pick(distances, ties)


def _read_misses(misses: Tensor, members: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return `worst`, `dissent` and the number of marks. `members` marks each class's rows."""
    misses, counts = misses * members, members.sum(1)
    worst = ((misses.sum(1) + 0.5) / (counts + 1)).max()
    marks, beyond = counts.sum(), misses.clamp(0.5, 1).flatten() - 0.5
    return worst, beyond.dot(beyond) / marks, marks


def read_in_core(arrays: Arrays, reach: float, sees_offset: bool, weights: Cells | None) -> Reading:
    """Return the reading in floats. `reach` is the kernel's width, or infinite."""
    shape = arrays[0].shape
    columns, places = shape[1] if len(shape) > 1 else 1, math.prod(shape[2:])
    rows = arrays[0].size // columns
    step = row_step(rows, _MOMENT_ROWS)
    few = row_step(-(-rows // step), _MEDIAN_ROWS)
    seeks_labels = may_be_labels(rows, columns, sees_offset)
    found = torch_losses.read_batch(
        *arrays, columns, places, step, few, reach, sees_offset, seeks_labels, weights
    )
    return Reading._make(found)


def read_in_torch(
    outputs: Tensor, targets: Tensor, reach: Tensor, sees_offset: bool, weights: Tensor | None
) -> Reading:
    """Return the same in tensors of the dtype of `reach`."""
    columns = columns_of(outputs)
    seeks_labels = may_be_labels(outputs.numel() // columns, columns, sees_offset)
    outputs, targets = (sample_rows(t.detach(), _MOMENT_ROWS) for t in (outputs, targets))
    cells = torch.stack([targets - outputs, targets, outputs]).to(reach.dtype)
    step = row_step(cells.shape[1], _MEDIAN_ROWS)
    errors = cells[0, ::step] if weights is None else cells[0, ::step] * (weights > 0)
    sizes = errors.abs()
    # An offset drops out of the differences between rows.
    misfits = sizes if sees_offset else (errors - errors.flip(0)).abs()
    misfit, worst = misfits.minimum(reach).sum(0).max(0, keepdim=True)
    column = cells.index_select(2, worst)[:, :, 0]
    total = sizes.sum() + torch.linalg.vector_norm(column[0], 1)

    centres, _, typical = robust_spreads(column[:2, ::step])
    deviations = DEVIATION_PER_MEDIAN_DISTANCE * typical

    pair = column[::2] - torch.stack([centres[0], column[2, :1]])
    shares = torch.softmax(-0.5 * (pair[0] / reach).square(), 0)
    pair = pair - (shares * pair).sum(1, keepdim=True)
    products = ((shares * pair)[:, None] * pair).sum(2)
    spreads = products.diagonal().sqrt()
    correlation = (products[0, 1] / spreads.prod()).nan_to_num(0, 0, 0)
    found = Reading(
        total, misfit[0], centres[0, 0], deviations[0], deviations[1], spreads[1], correlation
    )
    if not seeks_labels:
        return found
    ends = torch.stack(cells[1, ::step].aminmax())
    members, gap = cells[1, ::step] == ends[:, None, None], ends[1] - ends[0]
    largest, dissent, marks = _read_misses(sizes / gap, members)
    one, two = marks == members.numel(), marks == sizes.numel()
    return found._replace(one_value=one, two_values=two, gap=gap, worst=largest, dissent=dissent)


def read_classes(
    errors: Tensor, classes: Tensor, counted: Tensor, dtype: torch.dtype
) -> ClassReading:
    """Return the reading in tensors of this dtype. The other arguments have a dimension 1."""
    lengths = torch.linalg.vector_norm(sample_rows(errors.detach(), _CLASS_ROWS), dim=1).to(dtype)
    kept, columns = sample_rows(counted, _CLASS_ROWS)[:, 0], errors.shape[1]
    if has_two_classes(columns):
        both = torch.arange(2, device=errors.device)[:, None]
        members = (both == sample_rows(classes, _CLASS_ROWS).T) & kept
        worst, dissent, _ = _read_misses(lengths / (2 * columns**0.5), members)
        return ClassReading(lengths.sum(), worst, dissent)
    # NaN sorts first in this order, and is left if no sample counts.
    ranked = lengths.where(kept, math.nan).sort(descending=True).values
    return ClassReading(lengths.sum(), _pick(ranked, ranked[:-1].isnan().sum(0, keepdim=True)))


def read_classes_in_core(
    outputs: Cells, classes: Cells, ignore_index: int, weights: Cells | None
) -> tuple[Cells, Cells | None, float, ClassReading]:
    """Return the errors, the rows' weights and their sum, and the reading in floats.

    The sum is NaN if an index is out of range.
    """
    step, threads = row_step(classes.size, _CLASS_ROWS), torch.get_num_threads()
    columns = outputs.size // classes.size
    errors, masses, mass, total, size, dissent = torch_losses.read_classes(
        outputs, classes, columns, ignore_index, weights, step, threads
    )
    return errors, masses, mass, ClassReading(total, size, dissent)
