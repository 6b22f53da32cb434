"""The result of a bandwidth selection."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base.public import public
from .._base.saving import Fields, Saved
from .._base.validation import FloatArray

_MOST_ATOMS_SHOWN = 4


def _short(value: float | FloatArray) -> str:
    text = np.array2string(
        np.asarray(value), separator=", ", formatter={"float_kind": "{:.4g}".format}, threshold=36
    )
    return " ".join(text.split())


def _add_few_rows(fields: Fields) -> Fields:
    return {**fields, "few_rows": False}


def _add_names(fields: Fields) -> Fields:
    return {**fields, "names": None}


@public()
@dataclass(frozen=True, eq=False, repr=False)
class BandwidthFit(Saved):
    """The result of `select_bandwidth`.

    `step`, `heap_step`, `min_bandwidth` and `atoms` have an entry for each column, or are that one
    entry if X has shape (n,). They and the two counts are 0 or empty where nothing was found.

    Attributes
    ----------
    bandwidth : float, or array of shape (d,) or (d, d)
        The kernel's standard deviation, one per column, or the lower Cholesky factor of its
        covariance.
    log_likelihood : float
        The mean leave-one-out log density at that width. If `n_merged` or `n_set_aside` is not 0,
        it includes the corrections for those rows, and differs from `loo_log_likelihood`.
    n_iter : int
        Passes over the pairs in the search that reached the result.
    converged : bool
    history : array
        That search's starting width, then each one that it moved to, along the first axis.
    n_passes : int
        All passes over the pairs, with those that looked for another maximum.
    step : float or array
        The step to which some or all of the values were rounded.
    heap_step : float or array
        A coarser step on whose multiples the values heap, or to which some were rounded instead.
    min_bandwidth : float or array
        The narrowest width allowed, below which repeated values would show as spikes.
    atoms : tuple
        Values, such as exact zeros, whose excess rows were left out of the criterion.
    n_merged : int
        Rows that were taken for copies of another, and so are left out together with it.
    n_set_aside : int
        Rows too isolated to influence the width.
    few_rows : bool
        Whether the width was drawn towards a rule of thumb, as it is below 200 separate rows.
    names : tuple or None
        The names of the columns, in the order of the widths, if X had any.
    """

    bandwidth: float | FloatArray
    log_likelihood: float
    n_iter: int
    converged: bool
    history: FloatArray
    n_passes: int
    step: float | FloatArray
    heap_step: float | FloatArray
    min_bandwidth: float | FloatArray
    atoms: tuple[float, ...] | tuple[tuple[float, ...], ...]
    n_merged: int
    n_set_aside: int
    few_rows: bool
    names: tuple[Any, ...] | None = None

    _migrations = (_add_few_rows, _add_names)

    def __setstate__(self, saved: object) -> None:
        if isinstance(saved, dict) and "bandwidth" in saved:  # Format 1 has the bare fields.
            self._migrate(saved, 1)
        else:
            super().__setstate__(saved)

    def __repr__(self) -> str:
        guarded = self.n_merged > 0 or self.n_set_aside > 0
        summary = (
            f"BandwidthFit(bandwidth={_short(self.bandwidth)}, "
            f"{'guarded_' * guarded}log_likelihood={self.log_likelihood:.6g}, "
            f"n_iter={self.n_iter}, converged={self.converged})"
        )
        return "\n- ".join([summary, *self._findings()])

    def _findings(self) -> Iterator[str]:
        if self.names and len(self.names) > 1:
            yield f"The columns are {_short(np.array(list(map(str, self.names))))}."
        if np.any(self.step):
            yield f"Some or all values are rounded to steps of {_short(self.step)}."
        if np.any(self.heap_step):
            yield f"They gather at steps of {_short(self.heap_step)}."
        if np.any(self.min_bandwidth):
            yield f"Below a width of {_short(self.min_bandwidth)}, ties would show as spikes."
        if any(np.size(entry) for entry in self.atoms):
            yield f"Spikes at single values do not set the width: {_listed(self.atoms)}."
        if self.n_merged:
            yield f"Repeated rows are scored with their originals ({self.n_merged:,} of them)."
        if self.n_set_aside:
            yield f"Isolated rows do not set the width ({self.n_set_aside:,} of them)."
        if self.few_rows:
            yield "The rows are few, so the width leans towards a rule of thumb."
        if self.n_merged or self.n_set_aside:
            yield (
                "Every row stays in the data. The likelihood above includes these guards; "
                "loo_log_likelihood gives the plain one."
            )


def _listed(atoms: tuple[float, ...] | tuple[tuple[float, ...], ...]) -> str:
    entries = [_listed(entry) if isinstance(entry, tuple) else f"{entry:.6g}" for entry in atoms]
    if len(entries) > _MOST_ATOMS_SHOWN and not isinstance(atoms[0], tuple):
        entries[_MOST_ATOMS_SHOWN:] = [f"... {len(atoms)} in all"]
    return f"[{', '.join(entries)}]"
