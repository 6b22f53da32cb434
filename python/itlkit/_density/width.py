"""The single width that `KernelDensity` uses or reports."""

from typing import Any

import numpy as np

from .._bandwidth.result import BandwidthFit
from .._bandwidth.rules import rule_of_thumb
from .._bandwidth.selection import Request, run_selection
from .._base.columns import Columns
from .._base.table import Table
from .._base.validation import FloatArray
from .._engine.width import as_result, as_width


def choose_width(
    bandwidth: Any, table: Table, request: Request
) -> tuple[FloatArray, BandwidthFit | None]:
    """Return a width in the core's form."""
    if not isinstance(bandwidth, str):
        return as_width(bandwidth, table.columns), None
    if bandwidth != "auto":
        shape = "scalar" if table.is_vector else request.shape
        weights = None if request.weights is None else np.asarray(request.weights)
        return rule_of_thumb(bandwidth, table.values, weights, shape, table.columns), None
    selection = run_selection(table, request).fit
    return np.asarray(selection.bandwidth), selection


def report_width(table: Table, request: Request) -> tuple[float | FloatArray, BandwidthFit | None]:
    """Select a width for the columns of numbers that vary. The others get a width of 0."""
    varying = table.values.max(axis=0) > table.values.min(axis=0)
    if not varying.any():
        return as_result(np.zeros(table.shaped.shape[1:])), None
    names = table.columns.take(np.flatnonzero(varying).tolist()).names
    table = table._replace(
        values=table.values[:, varying], columns=Columns(int(varying.sum()), names)
    )
    request.bounds = None if request.bounds is None else np.asarray(request.bounds)[varying]
    found, selection = choose_width("auto", table, request)
    width = np.zeros((len(varying),) * found.ndim)
    width[np.ix_(*[varying] * found.ndim)] = found
    return as_result(width), selection
