"""The single width that `KernelDensity` uses or reports."""

from typing import Any

import numpy as np

from .._bandwidth.result import BandwidthFit
from .._bandwidth.rules import rule_of_thumb
from .._bandwidth.selection import Request, run_selection
from .._base.validation import FloatArray, as_matrix
from .._engine.width import as_result, as_width


def choose_width(
    bandwidth: Any, rows: FloatArray, request: Request, source: object
) -> tuple[FloatArray, BandwidthFit | None]:
    """Return a width in the core's form. `rows` has shape (n,) if X had."""
    if not isinstance(bandwidth, str):
        return as_width(bandwidth, as_matrix(rows).shape[1]), None
    if bandwidth != "auto":
        shape = "scalar" if rows.ndim == 1 else request.shape
        weights = None if request.weights is None else np.asarray(request.weights)
        return rule_of_thumb(bandwidth, as_matrix(rows), weights, shape, source), None
    selection = run_selection(rows, request, named_as=source).fit
    return np.asarray(selection.bandwidth), selection


def report_width(
    rows: FloatArray, request: Request
) -> tuple[float | FloatArray, BandwidthFit | None]:
    """Select a width for the columns of numbers that vary. The others get a width of 0."""
    varying = as_matrix(rows).max(axis=0) > as_matrix(rows).min(axis=0)
    if not varying.any():
        return as_result(np.zeros(rows.shape[1:])), None
    if not varying.all():
        rows = rows[:, varying]
        request.bounds = None if request.bounds is None else np.asarray(request.bounds)[varying]
    found, selection = choose_width("auto", rows, request, None)
    width = np.zeros((len(varying),) * found.ndim)
    width[np.ix_(*[varying] * found.ndim)] = found
    return as_result(width), selection
