"""Each output's own width, as a share of the running one.

The running width follows the output with the largest errors. A smaller output gets what its own
column of the batch calls for, with a margin for the few rows that are read. Nothing is kept between
batches, so the state has the same size for any number of outputs.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from .._native import torch_losses
from ._reading import DEVIATION_PER_MEDIAN_DISTANCE, Number, gather_rows, robust_spreads, row_step
from ._tensors import Arrays, Cells
from ._width_rule import ERROR_DEVIATIONS, OFFSETS, SPREADS

_SCALE_ROWS = 32  # Each output needs four medians, which take most of the time.
# The margin is 1 + this / m, for m targets that differ from their median. It is two or three
# standard errors of a deviation, so outputs of one size keep one width, as constant ones do.
_DOUBT = 16.0
_LEAST_SCALE = 1e-9  # Its square is far within the range of float32.


class ScaleRule(NamedTuple):
    """An output calls for the largest of the first four multiples, as in the width's rule."""

    errors: float  # Of their median distance to their median.
    offset: float  # Of the errors' median.
    targets: Number  # As for the errors.
    outputs: float  # Of their standard deviation.
    doubt: float = _DOUBT
    least: float = _LEAST_SCALE


def _rule(earned: Number, sees_offset: bool) -> ScaleRule:
    return ScaleRule(
        ERROR_DEVIATIONS * DEVIATION_PER_MEDIAN_DISTANCE,
        OFFSETS if sees_offset else 0.0,
        (SPREADS + 1 - earned) * DEVIATION_PER_MEDIAN_DISTANCE,
        SPREADS,
    )


def scales_in_core(arrays: Arrays, width: float, earned: float, sees_offset: bool) -> Cells | None:
    """Return the scales, or None if all are 1."""
    shape = arrays[0].shape
    step = row_step(arrays[0].size // shape[1], _SCALE_ROWS)
    size, rule = width * earned, _rule(earned, sees_offset)
    return torch_losses.output_scales(*arrays, shape[1], math.prod(shape[2:]), step, size, *rule)


def scales_in_torch(
    outputs: Tensor, targets: Tensor, width: Tensor, earned: Tensor, sees_offset: bool
) -> Tensor:
    """Return the same as a tensor in the outputs' dtype."""
    size, rule = width * earned, _rule(earned, sees_offset)
    outputs, targets = (gather_rows(t.detach(), _SCALE_ROWS).T for t in (outputs, targets))
    cells = torch.stack([targets - outputs, targets, outputs]).to(size.dtype)
    centres, distances, typical = robust_spreads(cells[:2])
    floors = [
        rule.errors * typical[0],
        rule.offset * centres[0, :, 0].abs(),
        rule.targets * typical[1],
        rule.outputs * cells[2].std(1, correction=0),
    ]
    margin = 1 + rule.doubt / (distances[1] != 0).sum(1, dtype=size.dtype)
    scales = torch.stack(floors).amax(0) * margin / size
    return scales.nan_to_num(1).clamp(rule.least, 1).to(outputs.dtype)


def along_outputs(values: Tensor, batch: Tensor) -> Tensor:
    """Return one value for each output, in a shape that broadcasts against the batch."""
    return values.reshape((-1, *[1] * (batch.ndim - 2)) if batch.ndim > 1 else ())
