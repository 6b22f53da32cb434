"""The automatic mode: how wide the kernel is, and how hard the rows beyond it pull.

A row far from the fit is a gross error, or one that the network has yet to learn. Gross errors do
not depend on the inputs, so their pulls cancel once the batch's mean pull is taken off, and their
outputs are like any others. The kernel narrows, and that centred pull fades, as far as the outputs
bear this out. docs/methods/torch.md has the formulas.

Batches are matrices with a sample in each row. Nothing here takes a gradient or reads a value back
from the device. The constants were set on made functions, on scikit-learn's digits and breast
cancer data, and on real tables from R.
"""

import math

import torch
from torch import Tensor

_MEDIAN_ROWS = 64  # So many give the medians, of a batch with more than twice as many.
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
_WIDTH_PER_MEDIAN = 2.7  # 1.8 deviations of normal noise: 92% as efficient as squared error.
_FIRST_SPREADS = 1.3  # At first the median error counts as at least so many of the targets'.
_MARGIN_ROWS = 8  # With so few rows, an output's own width is doubled for the medians' noise.

_TAIL_REACH = 3.0  # In widths. Beyond it the tail is flat, as in Huber's loss.
_FIRST_TAIL = 2.0  # The slope of the gradient of MSELoss.
_LEAST_TAIL = 0.02  # Of that.
_TAIL_FADING = 6  # The power of the openness: the tail goes well before the wide kernel.
_FEW_FAR, _MANY_FAR = 0.12, 0.18  # Between these shares of far rows, its noise outgrows its use.

_LEAST_OPENNESS = 0.1
_FASTEST_RATE = 0.005  # Of the openness, in very large batches.
_HALF_RATE_ROWS = 192

# For class indices, in units of the error of an output that lies exactly on a wrong class.
_WIDTH_PER_SQUARED_MISS = 1.1
_LEAST_CLASS_WIDTH = 0.2  # A firmly contradicted label then has no pull.
_FULL_DISSENT = 0.1  # Squared error leaves 0.07 where a fifth of two classes' labels are wrong.
_MOST_WIDENING = 5.0


def _some_rows(*batches: Tensor) -> list[Tensor]:
    """Return the same rows of each. Golden steps, unlike even ones, follow no period in them."""
    rows, device = batches[0].shape[0], batches[0].device
    if rows <= 2 * _MEDIAN_ROWS:
        return list(batches)
    end = _GOLDEN_RATIO * (_MEDIAN_ROWS - 1)
    steps = torch.linspace(0, end, _MEDIAN_ROWS, dtype=torch.float32, device=device)
    picks = (steps.frac() * rows).long()
    return [batch.index_select(0, picks) for batch in batches]


def _lower_medians(values: Tensor, dim: int) -> Tensor:
    """Return the medians of the values that are not NaN. Of none, the median is not finite."""
    # `nanmedian` needs no sort, but has no deterministic form on CUDA, and older MPS lacks it.
    if values.device.type in ("cpu", "cuda") and not torch.are_deterministic_algorithms_enabled():
        return values.nanmedian(dim, keepdim=True).values
    middle = ((values == values).sum(dim, keepdim=True) - 1).clamp_min(0) // 2
    return values.nan_to_num(math.inf, math.inf, -math.inf).sort(dim).values.gather(dim, middle)


def medians(values: Tensor) -> Tensor:
    """Return each column's median, as one row."""
    return _lower_medians(_some_rows(values)[0], 0)


def _median_sizes(values: Tensor) -> Tensor:
    """Return the median along dimension 1 of the absolute values that are not 0, or else 0."""
    sizes = torch.threshold(values.abs(), 0, math.nan)
    return _lower_medians(sizes, 1).nan_to_num(0, 0)[:, 0]


def followed(width: Tensor, wanted: Tensor, momentum: float) -> Tensor:
    """Return the next running width. Logarithms are averaged, so a wild batch is soon forgotten."""
    if momentum == 0:
        return width.where(width > 0, wanted)
    return (width ** (1 - momentum) * wanted**momentum).where(width > 0, wanted)


def wanted_widths(errors: Tensor, targets: Tensor, openness: Tensor) -> tuple[Tensor, Tensor]:
    """Return the width that each output calls for, and the spread of its targets.

    Ties are left out, or targets that are mostly zero would have no spread.
    """
    errors, targets = _some_rows(errors, targets)
    sizes, spreads = _median_sizes(torch.stack([errors, targets - medians(targets)]))
    return _WIDTH_PER_MEDIAN * sizes.maximum(_FIRST_SPREADS * openness * spreads), spreads


def own_widths(width: Tensor, wanted: Tensor, spreads: Tensor, rows: int) -> Tensor:
    """Return the running width, or less for an output whose targets are smaller."""
    margin = 1 + _MARGIN_ROWS / rows
    return (margin * wanted).clamp_max(width).where(spreads > 0, width)


def centred_tail(
    z: Tensor, far: Tensor, outputs: Tensor, openness: Tensor
) -> tuple[Tensor, Tensor]:
    """Return what is added to the pull of each error z, both in widths, and the batch's lean.

    `far` is 1 less the kernel. The lean is how far the far rows' outputs lie from the others', in
    standard deviations of the outputs. It is 0 if the network cannot tell those rows apart, and
    negative if it has begun to move them towards their targets.
    """
    pulls = z.clamp(-_TAIL_REACH, _TAIL_REACH).mul_(far)
    centred = pulls - pulls.mean(0)
    # A constant output has no lean.
    moments = ((centred * outputs).sum(0) / outputs.std(0, correction=0)).nan_to_num(0, 0, 0)
    lean = (moments.sum() if z.shape[1] > 1 else moments[0]) / torch.linalg.vector_norm(pulls, 1)
    slope = _FIRST_TAIL / (_MANY_FAR - _FEW_FAR)
    weight = torch.rsub(far.mean(0), slope * _MANY_FAR, alpha=slope).clamp(0, _FIRST_TAIL)
    return centred.mul_(weight * (openness**_TAIL_FADING + _LEAST_TAIL)), lean


def next_earned(earned: Tensor, lean: Tensor, rows: int) -> Tensor:
    """Return `earned` after a batch. The openness is its distance from 1."""
    rate = _FASTEST_RATE * rows / (rows + _HALF_RATE_ROWS)
    return earned.add(lean - earned + (1 - _LEAST_OPENNESS), alpha=rate).clamp(0, 2)


def wanted_class_width(errors: Tensor, masses: Tensor) -> Tensor:
    """Return the width that the errors from targets of ±1 call for. `masses` weighs the rows.

    It is narrow only while confident outputs contradict their labels. Clean labels, however hard
    to learn, seldom do.
    """
    classes = max(errors.shape[1], 2)
    gap = 2 * math.sqrt(min(errors.shape[1], 2))
    guess = gap * math.sqrt((classes - 1) / (2 * classes))  # If the outputs know nothing.
    lengths = torch.linalg.vector_norm(errors, dim=1, keepdim=True)
    parts = torch.cat([lengths, lengths.clamp(guess, gap) - guess], 1)
    misfit, dissent = (masses * parts.square()).sum(0) / masses.sum()
    full, slope = _FULL_DISSENT * (gap - guess) ** 2, _WIDTH_PER_SQUARED_MISS / gap
    least = gap * _LEAST_CLASS_WIDTH / slope
    evidence = torch.clamp(dissent, full / _MOST_WIDENING, full)
    return (slope * full) * torch.clamp_min(misfit, least) / evidence
