"""The result of a bandwidth selection."""

from dataclasses import dataclass

import numpy as np

from .._base.public import public
from .._base.saving import Saved, unchanged
from .._base.validation import FloatArray

_MOST_ATOMS_SHOWN = 4


def _short(value: float | FloatArray) -> str:
    text = np.array2string(
        np.asarray(value), separator=", ", formatter={"float_kind": "{:.4g}".format}, threshold=36
    )
    return " ".join(text.split())


@public()
@dataclass(frozen=True, eq=False, repr=False)
class BandwidthFit(Saved):
    """The result of `select_bandwidth`.

    `step`, `heap_step`, `min_bandwidth` and `atoms` have an entry for each column, or are that one
    entry if X has shape (n,). They and the two counts are 0 or empty where no guard acted.

    Attributes
    ----------
    bandwidth : float, or array of shape (d,) or (d, d)
        The kernel's standard deviation, one per column, or the lower Cholesky factor of its
        covariance.
    log_likelihood : float
        The criterion at that width, with whatever guards acted.
    n_iter : int
        Passes over the pairs in the climb that reached the result.
    converged : bool
    history : array
        That climb's starting width, then each one that it moved to, along the first axis.
    n_passes : int
        All passes over the pairs, with those that looked for another maximum.
    step : float or array
        The step to which some or all of the values were rounded.
    heap_step : float or array
        A coarser step on whose multiples the values heap, or to which some were rounded instead.
    min_bandwidth : float or array
        The narrowest width allowed, below which ties would show as spikes.
    atoms : tuple
        Values, such as exact zeros, whose excess rows were left out of the criterion.
    n_merged : int
        Rows that were taken for copies of another, and so are left out together with it.
    n_set_aside : int
        Rows too isolated to have a say in the width.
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

    _migrations = (unchanged,)

    def __setstate__(self, saved: object) -> None:
        if isinstance(saved, dict) and "bandwidth" in saved:  # Format 1 has the bare fields.
            self._migrate(saved, 1)
        else:
            super().__setstate__(saved)

    def __repr__(self) -> str:
        parts = [
            f"bandwidth={_short(self.bandwidth)}",
            f"log_likelihood={self.log_likelihood:.6g}",
            f"n_iter={self.n_iter}",
            f"converged={self.converged}",
        ]
        for name in ("step", "heap_step", "min_bandwidth"):
            if np.any(getattr(self, name)):
                parts.append(f"{name}={_short(getattr(self, name))}")
        if any(np.size(entry) for entry in self.atoms):
            parts.append(f"atoms={_listed(self.atoms)}")
        parts += [
            f"{name}={n}" for name in ("n_merged", "n_set_aside") if (n := getattr(self, name))
        ]
        return f"BandwidthFit({', '.join(parts)})"


def _listed(atoms: tuple[float, ...] | tuple[tuple[float, ...], ...]) -> str:
    entries = [_listed(entry) if isinstance(entry, tuple) else f"{entry:.6g}" for entry in atoms]
    if len(entries) > _MOST_ATOMS_SHOWN and not isinstance(atoms[0], tuple):
        entries[_MOST_ATOMS_SHOWN:] = [f"... {len(atoms)} in all"]
    return f"[{', '.join(entries)}]"
