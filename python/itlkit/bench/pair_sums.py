"""Kernel sums and eq. 10 beside the NumPy reference."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import reference
from .._bandwidth.likelihood import fixed_point_step
from .._engine.sums import kernel_sum
from .harness import Case


def beside_reference(
    name: str,
    function: Callable[..., object],
    *arguments: Any,
    method: str = "auto",
    target: float | None = None,
    **options: Any,
) -> Case:
    """Time one of the library's functions beside its namesake in `itlkit.reference`."""
    plain = partial(getattr(reference, function.__name__), *arguments, **options)
    ours = partial(function, *arguments, method=method, **options)
    return Case(name, ours, {"NumPy": lambda: plain}, target)


def cases() -> Iterator[Case]:
    rng = np.random.default_rng(0)
    for rows, columns in ((5000, 1), (5000, 3), (2000, 16)):
        X, name = rng.normal(size=(rows, columns)), f"n={rows}, d={columns}"
        yield beside_reference(
            f"exact self-sums, {name}", kernel_sum, X, bandwidth=1, method="exact"
        )
    X = rng.normal(size=10_000)
    yield beside_reference("fast self-sums, n=10000, d=1", kernel_sum, X, bandwidth=0.2)
    for rows, target in ((200, 10), (2000, 20)):
        name = f"one exact pass of eq. 10, n={rows}"
        yield beside_reference(name, fixed_point_step, X[:rows], 0.3, method="exact", target=target)
