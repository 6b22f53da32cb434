"""Chooses the classifier's bandwidth and regularisation, and calibrates it, on held-out rows."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from .calibration import Calibration, calibrate
from .candidates import Candidate
from .folds import deal
from .memory import state_bytes, training_bytes
from .network import (
    Job,
    Labels,
    as_single,
    initial_state,
    network_scores,
    parameter_count,
    run_jobs,
)
from .table import Table


class Findings(NamedTuple):
    chosen: Candidate
    calibration: Calibration = Calibration()
    # Each row's scores under the best candidate, trained without it; NaN if it was never held out.
    scores: NDArray[np.float32] | None = None
    evidence: float = 0.0  # The independent observations in the table.


_FOLDS = 3
_LEAST_ROWS = 20
_HALVING_ROWS = 3_000  # Above this there are two folds, and one of them judges the candidates.
_MOST_JUDGING_ROWS = 30_000
# A short fit gets a search in proportion: on all rows from this many epochs on, but on no fewer
# than this many rows.
_WHOLE_TABLE_EPOCHS = 20
_LEAST_SUBSAMPLE = 12_000
# In nats. A flexible trial stops before it overfits rare sparse columns, and its run does not.
_SPARSE_HANDICAP = 3.0
# Trials run side by side while their states fit in the first size. Up to four of a larger network
# do so, within the second.
_USUAL_TRIAL_BYTES, _LARGE_TRIALS, _MOST_TRIAL_BYTES = 2**27, 4, 2**30
_BLOCK_CELLS = 2**20  # Of the rows that are copied, and of their scores.


class _Trials(NamedTuple):
    """Short runs on the `sampled` rows, each without one of the folds."""

    jobs: Sequence[Job]  # For flexible and for stiff candidates.
    start: FloatArray  # The parameters that all begin with.
    table: Table
    folds: Labels
    sampled: NDArray[np.bool_]
    threads: int
    verbose: bool

    def trains_without(self, fold: int) -> NDArray[np.bool_]:
        return self.sampled & np.not_equal(self.folds, fold)

    def _job(self, candidate: Candidate, fold: int) -> Job:
        trains = self.trains_without(fold)
        weights = self.table.weights * trains
        job = self.jobs[candidate.stiff]
        state = initial_state(self.start, job.solver)
        job = job._replace(weights=weights / weights.max(), state=state)
        return candidate.applied_to(job, float(self.table.counts[trains].sum()))

    def run(self, trials: Sequence[tuple[Candidate, int]]) -> Iterator[FloatArray]:
        """Yield the parameters that each candidate learns without its fold."""
        large = min(_LARGE_TRIALS, _MOST_TRIAL_BYTES // training_bytes(self.jobs[0]))
        together = max(1, large, _USUAL_TRIAL_BYTES // state_bytes(self.jobs[0]))
        for first in range(0, len(trials), together):
            jobs = [self._job(*trial) for trial in trials[first : first + together]]
            run_jobs(jobs, self.threads, "Choosing settings" if self.verbose else None)
            while jobs:
                yield jobs.pop(0).state[0].copy()

    def scores(self, parameters: FloatArray, rows: Labels) -> FloatArray:
        job, inputs = self.jobs[0], self.table.inputs[rows]
        return network_scores(job.sizes, job.activation, parameters, inputs, None, self.threads)

    def score_fold(self, parameters: FloatArray, fold: int, out: NDArray[np.float32]) -> None:
        job, rows = self.jobs[0], np.flatnonzero(self.folds == fold)
        step = max(1, _BLOCK_CELLS // (job.sizes[-1] + (0 if job.is_sparse else job.sizes[0])))
        for block in np.split(rows, range(step, len(rows), step)) if len(rows) else []:
            out[block] = as_single(self.scores(parameters, block))


def _between(candidates: Sequence[Candidate], losses: FloatArray) -> Candidate:
    """Return the settings at the mean place on the best candidate's ladder, by held-out likelihood.

    On few rows the best candidate is often best by luck, and a place between near equals is safer.
    """
    stiff = candidates[int(losses.argmin())].stiff
    own = np.flatnonzero([candidate.stiff == stiff for candidate in candidates])
    place = round(float(np.average(own, weights=np.exp(losses.min() - losses[own]))), 1)
    ends = np.transpose([candidates[rung][:3] for rung in own.tolist()])
    bandwidth, alpha, noise = (float(np.interp(place, own, values)) for values in ends)
    return Candidate(bandwidth, alpha, noise, stiff)


def search_bytes(job: Job) -> int:
    """Return the least memory of a search: a trial, its start and result, and the rows' scores."""
    return (
        training_bytes(job) + 16 * parameter_count(job.sizes) + 8 * len(job.labels) * job.sizes[-1]
    )


def search(
    jobs: Sequence[Job],
    start: FloatArray,
    table: Table,
    candidates: Sequence[Candidate],
    threads: int,
    verbose: bool,
) -> Findings:
    """Try each candidate on held-out folds, and return the settings that do best.

    `jobs` are the trials of the flexible and of the stiff candidates, which begin at `start`.
    """
    job, rng = jobs[0], np.random.default_rng([jobs[0].seed, 1])
    parts, judges = (2, 1) if len(table.labels) > _HALVING_ROWS else (_FOLDS, _FOLDS)
    table, folds, evidence, stand_ins = deal(table, parts, rng, threads)
    jobs = [each._replace(inputs=table.inputs, labels=table.labels) for each in jobs]
    rows = len(folds)
    sampled = _sample(rows, max(_LEAST_SUBSAMPLE, rows * job.epochs // _WHOLE_TABLE_EPOCHS), rng)
    trials = _Trials(jobs, start, table, folds, sampled, threads, verbose)
    judging = sampled & _sample(rows, 2 * _MOST_JUDGING_ROWS, rng) & (table.weights > 0)
    held = [np.flatnonzero(judging & (folds == fold)) for fold in range(judges)]
    trainable = all(table.weights[trials.trains_without(fold)].any() for fold in range(parts))
    scores = np.full((rows, job.sizes[-1]), np.nan, np.float32)
    if sum(map(len, held)) < _LEAST_ROWS or not (trainable and all(map(len, held))):
        return Findings(candidates[0], Calibration(), scores[stand_ins], evidence.sum())

    learned = trials.run([(candidate, fold) for candidate in candidates for fold in range(judges)])
    judged = np.concatenate(held)
    labels, weights = table.labels[judged], table.weights[judged]
    weights = weights / weights.sum() * evidence[judged].sum()
    losses: list[float] = []
    for candidate in candidates:  # A network can be large, so each goes once it has been judged.
        own = []
        for part in held:
            parameters = next(learned)
            own.append(trials.scores(parameters, part))
        loss, calibration = calibrate(own_scores := np.concatenate(own), labels, weights)
        loss += _SPARSE_HANDICAP * (job.is_sparse and not candidate.stiff)
        if not losses or loss < min(losses):
            best, best_calibration = candidate, calibration
            scores[judged] = as_single(own_scores)
            best_parameters = [parameters] if judges < parts else []
        losses.append(loss)

    # Where one half judged, the best candidate also scores the other, and any rows left over.
    others = trials.run([(best, fold) for fold in range(judges, parts)])
    for fold, parameters in enumerate([*best_parameters, *others]):
        trials.score_fold(parameters, fold, scores)
    chosen = _between(candidates, np.array(losses))
    return Findings(chosen, best_calibration, scores[stand_ins], evidence.sum())


def _sample(rows: int, most: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    return np.ones(rows, dtype=bool) if rows <= most else rng.permutation(rows) < most
