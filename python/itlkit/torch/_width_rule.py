"""The automatic width: what the errors call for, divided by the share that has been earned.

A minority of rows that the network has yet to fit looks like gross errors, and a narrow kernel
would give it up for good. What tells them apart is that a network which is still catching up has
errors that line up with its outputs. So the share starts small, and grows only with the batches in
which they do not. `python -m bench.accuracy.torch_losses` measures what the constants do.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch

from ._reading import Number, Reading

# What the errors call for is the largest of these multiples:
_ERROR_DEVIATIONS = 2.7  # 98% as efficient as squared error on normal noise.
_OFFSETS = 2.0  # Of the median error. At 3, a third of the rows to one side would hold it wide.
# Of the targets' or the outputs' deviation. Otherwise the rows that are fitted exactly, such as
# zeros, shrink the width until the others are lost.
_SPREADS = 0.6

_FIRST_SHARE = 0.02  # Codes such as 9999 stay out of reach even then.
_MOST_EARNING = 0.025  # Of what is left, by a large batch without any correlation.
_HALF_EARNING_ROWS = 96  # Fewer rows are weaker evidence.
_CATCHING_UP = 0.15  # The correlation from which a batch earns least.
_LEAST_EARNING = 0.0003  # Not 0, since weight decay keeps a correlation up.


class State(NamedTuple):
    width: Number  # 0 before the first batch.
    earned: Number


class Arithmetic(NamedTuple):
    """What the rule needs beyond operators, so that it is written once for floats and tensors."""

    where: Callable[[Number, Number, Number], Number]
    at_least: Callable[[Number, Number], Number]


FLOATS = Arithmetic(lambda condition, yes, no: yes if condition else no, max)
TENSORS = Arithmetic(torch.where, torch.clamp_min)


def is_width(width: Number) -> Number:
    return (width > 0) & (width < math.inf)


def _follow(old: Number, new: Number, momentum: float, how: Arithmetic) -> Number:
    """Average the logarithms, so that one wild batch is soon forgotten."""
    return how.where(is_width(old), old ** (1 - momentum) * new**momentum, new)


def after_errors(
    state: State,
    batch: Reading,
    rows: int,
    sees_offset: bool,
    unit: float,
    momentum: float,
    how: Arithmetic,
) -> State:
    """Return the state after a batch of real targets. The width is `unit` times the rule's."""
    where, at_least = how
    started = is_width(state.width)
    earned = at_least(where(state.earned <= 1, state.earned, 0.0), _FIRST_SHARE)
    wanted = _ERROR_DEVIATIONS * batch.error_deviation
    if sees_offset:
        wanted = at_least(wanted, _OFFSETS * abs(batch.offset))
    # The medians of a few rows have logarithms that are too low on average.
    wanted = wanted * (1 + 2 / rows)
    wanted = at_least(wanted, (_SPREADS + 1 - earned) * batch.target_deviation)
    # Without a width yet, wild outputs have not been weighed down.
    wanted = at_least(wanted, where(started, _SPREADS * batch.output_deviation, 0.0))
    rate = _MOST_EARNING * rows / (rows + _HALF_EARNING_ROWS)
    earning = at_least((1 - abs(batch.correlation) / _CATCHING_UP) * rate, _LEAST_EARNING)
    share = earned + earning * (1 - earned)
    width = _follow(state.width * earned, unit * wanted, momentum, how) / share
    sound = is_width(width) & is_width(batch.total) & (batch.misfit > 0)
    return State(where(sound, width, state.width), where(sound, share, state.earned))


def after_classes(
    state: State, total: Number, median: Number, outputs: int, momentum: float, how: Arithmetic
) -> State:
    """Return the state after a batch of class indices, from the lengths of its error vectors.

    The width stays above half the error of a wrong class, so no row is given up, and there is
    nothing to earn.
    """
    wanted = how.at_least((1.5 + 1.5 / outputs) * median, math.sqrt(min(outputs, 2)))
    width = _follow(state.width, wanted, momentum, how)
    sound = is_width(width) & (total < math.inf)
    return State(how.where(sound, width, state.width), how.where(sound, 1.0, state.earned))
