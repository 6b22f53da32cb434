"""The Z-EDM loss and its gradient, beside the NumPy reference."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import reference
from .._zedm.loss import zedm_loss
from .harness import Case


def beside_reference(
    function: Callable[..., object], errors: Any, label: str, target: float = 1.0
) -> Case:
    """Time one of the functions of errors. The reference is given them as float64."""
    slow = getattr(reference, function.__name__)
    return Case(
        f"{function.__name__}, {label}",
        partial(function, errors, 2.0),
        {"NumPy": lambda: lambda: slow(np.asarray(errors, dtype=np.float64), 2.0)},
        target,
    )


def cases() -> Iterator[Case]:
    """Yield the loss on few and on many rows, for one output and for ten."""
    rng = np.random.default_rng(0)
    for rows, target in ((100, 2.0), (1_000_000, 4.0)):
        for shape in ((rows,), (rows, 3), (rows, 10)):
            label = " x ".join(f"{size:,}" for size in shape)
            yield beside_reference(zedm_loss, rng.normal(size=shape), label, target)
