"""Turns the estimate's draws into values as the rows were recorded.

A column's value is either a fresh draw, rounded to the column's step, or a repeat of one that the
rows have. With the fresh share ε, the estimate's mass M on a value's step, and that value's share S
of the other rows, a row has the likelihood ε M + (1 - ε) S, which ε maximises. So plain rounding
keeps the estimate's smooth shares, while heaps, small counts and uneven steps get those of the
rows. Draws move to that distribution by rank, which keeps their dependence.
"""

from typing import NamedTuple

import numpy as np

from .._base.options import Options
from .._base.validation import FloatArray
from .bisection import least_reaching
from .estimate import Estimate
from .training import Training

# A step is a whole number over one of these. Seconds in days also give thirds, twelfths and so on.
_DENOMINATORS = sorted([*10.0 ** np.arange(23), 864e2, 864e5])
_STEP_ERROR, _LARGEST_STEP_ERROR = 1e-6, 0.03
_DRAWS_PER_ROW, _DRAWS = 10, (5000, 100_000)  # By which the estimate's shares are measured.
_DRAWS_PER_KNOT = 16  # Of the distribution function from which a step's mass is taken.


class Lattice(NamedTuple):
    """The values origin + (first + stride k) / denominator, for whole k."""

    origin: float
    first: float
    stride: float
    denominator: float

    @property
    def step(self) -> float:
        return self.stride / self.denominator

    def places(self, values: FloatArray) -> FloatArray:
        return ((values - self.origin) * self.denominator - self.first) / self.stride

    def values(self, places: FloatArray) -> FloatArray:
        return self.origin + (self.first + self.stride * places) / self.denominator


def lattice_of(values: FloatArray) -> Lattice | None:
    """Return the coarsest lattice that holds these distinct, ascending values."""
    if len(values) < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        precision = 6e-8 if np.array_equal(values.astype(np.float32), values) else 1e-15
        guesses = [(0.0, own, error) for error in (1e-15, precision) for own in _DENOMINATORS]
        guesses.append((values[0], 1 / np.diff(values).min(), 1e-15))
        largest, few = np.abs(values).max(), values[:: -(-len(values) // 32)]
        for origin, denominator, error in guesses:
            allowed = _STEP_ERROR + error * largest * denominator
            for chosen in (few, values):
                scaled = (chosen - origin) * denominator
                whole = np.rint(scaled)
                fits = allowed < _LARGEST_STEP_ERROR and np.abs(scaled - whole).max() <= allowed
                if not (fits and np.diff(whole).astype(bool).mean() > 0.5):
                    break
            else:
                stride = np.gcd.reduce((whole - whole[0]).astype(np.int64))
                return Lattice(origin, whole[0], float(stride), denominator)
    return None


class Recording:
    """A rising map from a column's draws to recorded values. Atoms stay as they are."""

    def __init__(self, values: FloatArray, atoms: FloatArray, bounds: FloatArray) -> None:
        self._values, self._atoms, self._bounds = values, atoms, bounds
        self.lattice = lattice_of(values)
        # A column without negative values gets none, and without zeros no zero.
        self._limits = np.array([max(bounds[0], values[0] / 2), bounds[1]])
        if values[0] < 0:
            self._limits[0] = bounds[0]
        self._knots: tuple[FloatArray, FloatArray] | None = None

    def match_repeats(self, counts: FloatArray, masses: FloatArray, draws: FloatArray) -> None:
        """Take each value's separate observations and weight, and some of the estimate's draws."""
        free = ~np.isin(self._values, self._atoms)
        draws = np.sort(draws[~np.isin(draws, self._atoms)])
        if len(draws) < 2 * _DRAWS_PER_KNOT or not (counts[free] > 1).any():
            return
        values, shares = self._values[free], masses[free] / masses[free].sum()
        below = np.linspace(0, 1, len(draws))
        coarse = np.linspace(0, len(draws) - 1, len(draws) // _DRAWS_PER_KNOT).astype(int)
        half = self.lattice.step / 2 if self.lattice else 0
        edges = np.interp([values - half, values + half], draws[coarse], below[coarse])
        repeats = shares * _chances_of_repeat(
            shares, edges[1] - edges[0], shares * (1 - 1 / counts[free])
        )
        # The target's distribution function at the draws, and on both sides of each jump.
        running = np.append(0, np.cumsum(repeats))
        recorded = np.concatenate([values[repeats > 0], draws, values[repeats > 0]])

        def target(at: FloatArray, side: str) -> FloatArray:
            fresh = (1 - running[-1]) * np.interp(at, draws, below)
            return np.asarray(fresh + running[np.searchsorted(values, at, side)])  # type: ignore[call-overload]

        jumps = np.count_nonzero(repeats > 0)
        reached = np.append(target(recorded[:jumps], "left"), target(recorded[jumps:], "right"))
        order = np.lexsort((reached, recorded))
        # No draw may pass an atom, so each stretch between two keeps its mass.
        atoms = self._atoms
        reached = np.interp(
            reached[order],
            np.r_[0, target(atoms, "left"), 1],
            np.r_[0, np.interp(atoms, draws, below), 1],
        )
        self._knots = np.interp(reached, below, draws), recorded[order]

    def rounding_alone(self) -> "Recording":
        """Return it without the moves by rank, which could carry a narrow range off its place."""
        return Recording(self._values, self._atoms, self._bounds)

    def recorded(self, draws: FloatArray) -> FloatArray:
        values = draws if self._knots is None else np.interp(draws, *self._knots)
        if self.lattice is None:
            values = np.clip(values, *self._limits)
        else:
            values = self._rounded(values, self.lattice)
        if not len(self._atoms):
            return values
        walls = np.r_[-np.inf, self._atoms, np.inf]
        low = walls[np.searchsorted(self._atoms, draws, "right")]
        return np.asarray(np.clip(values, low, walls[1 + np.searchsorted(self._atoms, draws)]))

    def highest_draws(self, values: FloatArray) -> FloatArray:
        """Return the highest draws that are recorded as at most these values."""
        above = least_reaching(lambda draws: self.recorded(draws) > values, values.shape)
        return np.nextafter(above, -np.inf)

    def _rounded(self, values: FloatArray, lattice: Lattice) -> FloatArray:
        """A step that the rows have gives their very value, which may have a rounding error."""
        with np.errstate(over="ignore"):
            known, (low, high) = np.rint(lattice.places(self._values)), lattice.places(self._limits)
            places = np.rint(lattice.places(values))
            places = places.clip(min(np.ceil(low), known[0]), max(np.floor(high), known[-1]))
            near = np.searchsorted(known, places).clip(max=len(known) - 1)
            return np.where(known[near] == places, self._values[near], lattice.values(places))


def _chances_of_repeat(shares: FloatArray, fresh: FloatArray, repeat: FloatArray) -> FloatArray:
    """Return each value's chance of being a repeat, at the likeliest share of fresh draws."""
    fresh, low, high = np.maximum(fresh, 1e-300), 0.0, 1.0
    tied = repeat > 0
    chances = np.zeros(len(shares))
    shares, fresh, repeat = shares[tied], fresh[tied], repeat[tied]
    for _ in range(24):  # The log likelihood is concave, and rises if the posterior tops the prior.
        prior = (low + high) / 2
        posterior = prior * repeat / (prior * repeat + (1 - prior) * fresh)
        low, high = (prior, high) if shares @ posterior > prior else (low, prior)
    chances[tied] = posterior if low > 0 else 0
    return chances


def read_recordings(
    estimate: Estimate, training: Training, bounds: FloatArray | None, options: Options
) -> dict[int, Recording]:
    """Return a recording for each column of numbers. Copies of a row are no repeats of a value."""
    if not estimate.is_adaptive:
        return {}
    rows, all_counts, separate, masses = training.distinct(options)
    recordings, draws = {}, None
    for column in np.flatnonzero(~training.columns.discrete).tolist():
        present = np.isfinite(rows[:, column])
        values, places = np.unique(rows[present, column], return_inverse=True)
        ends = np.array([-np.inf, np.inf]) if bounds is None else bounds[column]
        recording = recordings[column] = Recording(values, estimate.atoms(column), ends)
        # In a single column, only steps make ties by chance.
        is_alone = rows.shape[1] == 1 and recording.lattice is not None
        counts, own_masses = (
            np.asarray(np.bincount(places, amounts[present]), np.float64)
            for amounts in (all_counts if is_alone else separate, masses)
        )
        if counts.max() > 1:
            if draws is None:
                count = int(np.clip(_DRAWS_PER_ROW * all_counts.sum(), *_DRAWS))
                draws = estimate.sample(count, np.random.default_rng(0), options)
            recording.match_repeats(counts, own_masses, draws[:, column])
    return recordings
