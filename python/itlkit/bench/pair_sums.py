"""Kernel sums and the choice of a bandwidth, beside the NumPy reference."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from .. import reference
from .._bandwidth.selection import select_bandwidth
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
    """Yield exact and near-linear sums, and the choice of a bandwidth."""
    rng = np.random.default_rng(0)
    for rows, columns in ((5000, 1), (2000, 16)):
        X, name = rng.normal(size=(rows, columns)), f"kernel_sum, exact, {rows:,} x {columns}"
        yield beside_reference(name, kernel_sum, X, bandwidth=1, method="exact")
    x = rng.normal(size=1_000_000)
    yield beside_reference("kernel_sum, 5,000 x 1", kernel_sum, x[:5000], bandwidth=0.2)
    for rows in (5000, len(x)):
        yield Case(f"select_bandwidth, {rows:,} x 1", partial(select_bandwidth, x[:rows]), {})
