"""Chooses the classifier's bandwidth and regularisation, and calibrates it, on held-out rows."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..._base.validation import FloatArray
from .network import Job, Labels, Table, network_scores, run_jobs


class Candidate(NamedTuple):
    bandwidth: float
    alpha: float
    input_noise: float

    def applied_to(self, job: Job, observations: float) -> Job:
        """Return the job with these settings; `alpha` weighs against the sum of the losses."""
        return job._replace(
            bandwidth=self.bandwidth, penalty=self.alpha / observations, noise=self.input_noise
        )


class Calibration(NamedTuple):
    """Probabilities are (1 − floor) softmax(sharpness · scores) + floor / classes."""

    sharpness: float = 2.0  # (1 + tanh z) / 2 is logistic(2 z).
    floor: float = 0.0


class _Fold(NamedTuple):
    job: Job
    observations: float
    held_out: FloatArray


# From trusting every label and every detail to trusting few. On thirteen data sets, with and
# without wrong labels, such a diagonal did as well as a grid of three bandwidths by six strengths.
_LADDER = (
    Candidate(3.5, 0.1, 0.02),
    Candidate(2.5, 1.0, 0.085),
    Candidate(1.9, 2.0, 0.17),
    Candidate(1.55, 3.0, 0.3),
    Candidate(1.4, 4.0, 0.47),
    Candidate(1.3, 4.0, 0.75),
)
# The paper's solver starts with ‖e‖² near the number of outputs; these multiply its root.
_PAPER_BANDWIDTHS = (4.0, 1.6, 0.8)

_FOLDS = 3
_LEAST_ROWS = 20
_ONE_FOLD_ROWS = 3_000
_MOST_HELD_OUT = 10_000
# A short fit gets a search in proportion: on all rows from this many epochs on, but on no fewer
# than this many rows.
_WHOLE_TABLE_EPOCHS = 20
_LEAST_SUBSAMPLE = 12_000
# A row seen this often will be seen again, so it belongs on both sides of a split. Other rows are
# held out whole: the twins that a bootstrap leaves would reward learning by heart.
_COMMON_COUNT = 8
_MOST_STATE_BYTES = 2**28
_SHARPNESSES = 2.0 ** np.arange(-1, 3.6, 0.5)
_FLOORS = np.array([0.0, 0.01, 0.03, 0.1, 0.2, 0.3, 0.45, 0.7])


def candidates_for(solver: str, outputs: int, fixed: dict[str, float]) -> list[Candidate]:
    """Return the distinct candidates that have the `fixed` values, the most trusting first."""
    ladder: Sequence[Candidate] = _LADDER
    if solver == "adaptive_rate":
        ladder = [Candidate(width * math.sqrt(outputs), 0.0, 0.0) for width in _PAPER_BANDWIDTHS]
    return list(dict.fromkeys(candidate._replace(**fixed) for candidate in ladder))


def softmax(scores: FloatArray) -> FloatArray:
    """Return class probabilities along the last axis; one score is the log-odds of two classes."""
    if scores.shape[-1] == 1:
        scores = np.concatenate([np.minimum(-scores, 0), np.minimum(scores, 0)], axis=-1)
    else:
        scores = scores - scores.max(axis=-1, keepdims=True)
    odds: FloatArray = np.exp(scores, out=scores)
    odds /= np.einsum("...k->...", odds)[..., None]
    return odds


def _held_out_shares(table: Table, rng: np.random.Generator) -> FloatArray:
    """Return the share of each row that each fold holds out."""
    rows = len(table.labels)
    parts = max(_FOLDS, rows // _MOST_HELD_OUT)
    folds = np.arange(1 if rows > _ONE_FOLD_ROWS else _FOLDS)
    # The rows are sorted by label, so dealing them in rounds is stratified. Each round starts at
    # a random fold, or on a grid of inputs a fold could take all of one level.
    starts = rng.integers(parts, size=rows // parts + 1).repeat(parts)[:rows]
    shares: FloatArray = ((np.arange(rows) + starts) % parts == folds[:, None]).astype(np.float64)
    # A factor that all of a class's counts share is that class's weight, and no sign of recurrence.
    sizes = np.bincount(table.labels)
    factors = np.zeros_like(sizes)
    np.gcd.at(factors, table.labels, np.minimum(table.counts, 2**62).astype(np.int64))
    common = table.counts >= _COMMON_COUNT * np.where(sizes > 1, factors, 1)[table.labels]
    shares[:, common] = 1 / parts
    # A class too small to reach every fold only trains.
    rare = (sizes < _FOLDS)[table.labels]
    shares[:, rare & ~common] = 0
    return shares


def _held_out_scores(
    candidates: Sequence[Candidate], folds: Sequence[_Fold], threads: int, verbose: bool
) -> Iterator[FloatArray]:
    """Train all candidates on all folds at once, and yield each one's scores, fold after fold."""
    trials = [
        [
            candidate.applied_to(job._replace(state=job.state.copy()), observations)
            for job, observations, _ in folds
        ]
        for candidate in candidates
    ]
    run_jobs(list(chain(*trials)), threads, "Choosing settings" if verbose else None)
    for jobs in trials:
        yield np.concatenate(
            [
                network_scores(
                    job.sizes, job.activation, job.state[0], fold.held_out, None, threads
                )
                for job, fold in zip(jobs, folds, strict=True)
            ]
        )


def _calibrate(
    scores: FloatArray, labels: Labels, weights: FloatArray
) -> tuple[float, Calibration]:
    """Return the least log loss of held-out scores over all calibrations, and that calibration.

    The floor keeps a few wrong labels from deciding the matter.
    """
    classes = max(2, scores.shape[1])
    floors = np.maximum(_FLOORS, 0.5 / len(labels))[:, None, None]
    own = np.arange(len(labels)), labels
    right = np.array([softmax(sharpness * scores)[own] for sharpness in _SHARPNESSES])
    losses = -np.einsum("fsn,n->fs", np.log((1 - floors) * right + floors / classes), weights)
    floor, sharpness = np.unravel_index(losses.argmin(), losses.shape)
    return float(losses.min()), Calibration(float(_SHARPNESSES[sharpness]), floors[floor].item())


def _between(candidates: Sequence[Candidate], losses: FloatArray) -> Candidate:
    """Return the settings at the candidates' mean place, weighted by their held-out likelihoods.

    On few rows the best candidate is often best by luck, and a place between near equals is safer.
    """
    odds = np.exp(losses.min() - losses)
    places = np.arange(len(candidates))
    place = round(float(np.average(places, weights=odds)), 1)
    return Candidate(*(float(np.interp(place, places, ends)) for ends in np.transpose(candidates)))


def search(
    job: Job, table: Table, candidates: Sequence[Candidate], threads: int, verbose: bool
) -> tuple[Candidate, Calibration]:
    """Train a copy of `job` for each candidate and fold, and return the settings that do best."""
    rows, rng = len(table.labels), np.random.default_rng([job.seed, 1])
    affordable = max(_LEAST_SUBSAMPLE, rows * job.epochs // _WHOLE_TABLE_EPOCHS)
    if affordable < rows:
        kept = np.sort(rng.choice(rows, affordable, replace=False))
        table = Table(*(column[kept] for column in table))  # type: ignore[arg-type]
        job = job._replace(inputs=table.inputs, labels=table.labels)
    shares = _held_out_shares(table, rng)
    held, trained = shares * table.weights, (1 - shares) * table.weights
    if np.count_nonzero(held) < _LEAST_ROWS or not (held.any(1) & trained.any(1)).all():
        return candidates[0], Calibration()

    folds = [
        _Fold(
            job._replace(weights=trained[fold] / trained[fold].max()),
            float(((1 - shares[fold]) * table.counts).sum()),
            table.inputs[held[fold] > 0],
        )
        for fold in range(len(shares))
    ]
    labels, weights = table.labels[np.nonzero(held)[1]], held[held > 0]
    together = max(1, _MOST_STATE_BYTES // (len(folds) * job.state.nbytes))
    results = [
        _calibrate(scores, labels, weights)
        for first in range(0, len(candidates), together)
        for scores in _held_out_scores(
            candidates[first : first + together], folds, threads, verbose
        )
    ]
    losses = np.array([loss for loss, _ in results]) / weights.mean()
    return _between(candidates, losses), results[losses.argmin()][1]
