"""The automatic width: what the errors call for, divided by the share that has been earned.

A minority of rows that the network has yet to fit looks like gross errors, and a narrow kernel
would give it up for good. What tells them apart is that a network which is still catching up has
errors that line up with its outputs. So the share starts small, and grows only with the batches in
which they do not. With two classes, it grows instead while confident outputs contradict their
labels. `python -m bench.accuracy.torch_losses` measures what the constants do.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from ._reading import ClassReading, Number, Reading, has_two_classes, may_be_labels

# What the errors call for is the largest of these multiples:
ERROR_DEVIATIONS = 2.7  # 98% as efficient as squared error on normal noise.
OFFSETS = 2.0  # Of the median error. At 3, a third of the rows to one side would hold it wide.
# Of the targets' or the outputs' deviation. Otherwise the rows that are fitted exactly, such as
# zeros, shrink the width until the others are lost.
SPREADS = 0.6

_FIRST_SHARE = 0.02  # Codes such as 9999 stay out of reach even then.
_MOST_EARNING = 0.025  # Of what is left, by a large batch without any correlation.
_HALF_EARNING_ROWS = 96  # Fewer rows are weaker evidence.
_CATCHING_UP = 0.15  # The correlation from which a batch earns least.
_LEAST_EARNING = 0.0003  # Not 0, since weight decay keeps a correlation up.

# For two classes, in units of the error of a wrong class. They were set on tables of the R packages
# datasets, MASS, AER and ISLR, on digits, and on made boundaries that are slow to learn.
_LEAST_LABEL_WIDTH = 0.2  # A firmly contradicted label has no pull. Less harms clean tables.
_WORST_CLASS = 1.25  # Times the square of its mean miss, so a class left behind still pulls.
_LEAST_LABEL_SHARE = 0.25
_FULL_DISSENT = 0.025  # Squared error leaves 0.018 where a fifth of the labels are wrong.
_LABEL_EARNING = 0.1  # Faster than a network learns labels by heart.
# Targets that are all equal may be labels without their rare class, so they narrow it slowly.
_LEAST_KEPT = 0.95


class State(NamedTuple):
    width: Number  # 0 before the first batch.
    earned: Number


class Arithmetic(NamedTuple):
    """What the rule needs beyond operators, so that it is written once for floats and tensors."""

    where: Callable[[Number, Number, Number], Number]
    at_least: Callable[[Number, Number], Number]
    within: Callable[[Number, float, float], Number]
    towards: Callable[[Number, Number, float], Number]


FLOATS = Arithmetic(
    lambda condition, yes, no: yes if condition else no,
    max,
    lambda value, low, high: low if value < low else high if value > high else value,
    lambda start, end, share: start + share * (end - start),
)
TENSORS = Arithmetic(torch.where, torch.clamp_min, torch.clamp, torch.lerp)


def _followed(
    started: Number, old: Number, new: Number, momentum: float, how: Arithmetic
) -> Number:
    """Average the logarithms, so that one wild batch is soon forgotten."""
    return how.where(started, old ** (1 - momentum) * new**momentum, new)


def _for_labels(
    earned: Number, gap: Number, worst: Number, dissent: Number, how: Arithmetic
) -> State:
    """Return what the errors of two classes call for, and the share that is then earned.

    Clean labels, however hard to learn, seldom contradict a confident output, and earn nothing.
    """
    wanted = _WORST_CLASS * gap * how.at_least(worst * worst, _LEAST_LABEL_WIDTH / _WORST_CLASS)
    share = how.towards(earned, dissent / _FULL_DISSENT, _LABEL_EARNING)
    return State(wanted, how.within(share, _LEAST_LABEL_SHARE, 1.0))


def after_errors(
    state: State,
    batch: Reading,
    shape: tuple[int, int],
    sees_offset: bool,
    unit: float,
    momentum: float,
    how: Arithmetic,
) -> State:
    """Return the state after a batch of real targets. The width is `unit` times the rule's."""
    where, at_least, within, _ = how
    rows, outputs = shape
    earned = within(state.earned, _FIRST_SHARE, 1.0)
    started, size, left = state.width > 0, state.width * earned, 1 - earned
    # The medians of a few rows have logarithms that are too low on average.
    correction = 1 + 2 / rows
    wanted = correction * ERROR_DEVIATIONS * batch.error_deviation
    if sees_offset:
        wanted = at_least(wanted, correction * OFFSETS * abs(batch.offset))
    wanted = at_least(wanted, (SPREADS + left) * batch.target_deviation)
    # Without a width yet, wild outputs have not been weighed down.
    wanted = where(started, at_least(wanted, SPREADS * batch.output_deviation), wanted)
    rate = _MOST_EARNING * rows / (rows + _HALF_EARNING_ROWS)
    earning = at_least(rate - rate / _CATCHING_UP * abs(batch.correlation), _LEAST_EARNING)
    share = earned + earning * left
    # A tensor's value must not be looked at, but a float's can spare the work.
    if may_be_labels(rows, outputs, sees_offset) and (
        how is TENSORS or batch.one_value or batch.two_values
    ):
        labels = _for_labels(earned, batch.gap, batch.worst, batch.dissent, how)
        wanted = where(batch.one_value, at_least(wanted, _LEAST_KEPT / unit * size), wanted)
        wanted = where(batch.two_values, labels.width, wanted)
        share = where(batch.two_values, labels.earned, share)
    width = _followed(started, size, wanted if unit == 1 else unit * wanted, momentum, how) / share
    sound = (width > 0) & (batch.misfit > 0) & (width + batch.total < math.inf)
    return State(where(sound, width, state.width), where(sound, share, state.earned))


def after_classes(
    state: State, batch: ClassReading, outputs: int, momentum: float, how: Arithmetic
) -> State:
    """Return the state after a batch of class indices.

    Among three or more classes, wrong labels scatter and the right one stands out. The width can
    then stay above half the error of a wrong class, and there is nothing to earn.
    """
    started = state.width > 0
    if has_two_classes(outputs):
        earned = how.within(state.earned, _FIRST_SHARE, 1.0)
        wanted, share = _for_labels(earned, 2 * math.sqrt(outputs), batch.size, batch.dissent, how)
        width = _followed(started, state.width * earned, wanted, momentum, how) / share
    else:
        wanted, share = how.at_least((1.5 + 1.5 / outputs) * batch.size, math.sqrt(2)), 1.0
        width = _followed(started, state.width, wanted, momentum, how)
    sound = width + batch.total < math.inf
    return State(how.where(sound, width, state.width), how.where(sound, share, state.earned))
