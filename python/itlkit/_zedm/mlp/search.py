"""Chooses the classifier's bandwidth and regularisation, and calibrates it, on held-out rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.validation import FloatArray
from .calibration import Calibration, calibrate
from .candidates import Candidate
from .folds import deal
from .memory import training_bytes
from .network import Inputs, Job, Labels, network_scores, parameter_count, run_jobs
from .table import Table


class Findings(NamedTuple):
    chosen: Candidate
    calibration: Calibration = Calibration()
    folds: Labels | None = None  # The fold that held each row out, or -1.
    networks: Sequence[FloatArray] = ()  # What the best candidate learnt without each fold.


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
_MOST_TRIAL_BYTES = 2**30  # Of the trials that run side by side.


class _Trials(NamedTuple):
    """Short runs on the `sampled` rows, each without one of the folds."""

    jobs: Sequence[Job]  # For flexible and for stiff candidates.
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
        # Adam's moments start at zero, and a sparse network's mostly stay so, in untouched memory.
        job = self.jobs[candidate.stiff]
        state = np.zeros(job.state.shape)
        state[:2] = job.state[:2]
        job = job._replace(weights=weights / weights.max(), state=state)
        return candidate.applied_to(job, float(self.table.counts[trains].sum()))

    def run(self, trials: Sequence[tuple[Candidate, int]]) -> list[FloatArray]:
        """Return the parameters that each candidate learns without its fold."""
        learned, together = [], max(1, _MOST_TRIAL_BYTES // training_bytes(self.jobs[0]))
        for first in range(0, len(trials), together):
            jobs = [self._job(*trial) for trial in trials[first : first + together]]
            run_jobs(jobs, self.threads, "Choosing settings" if self.verbose else None)
            learned += [job.state[0].copy() for job in jobs]
        return learned

    def scores(self, parameters: FloatArray, inputs: Inputs) -> FloatArray:
        job = self.jobs[0]
        return network_scores(job.sizes, job.activation, parameters, inputs, None, self.threads)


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


def search_bytes(job: Job, candidates: int) -> int:
    """Return the least memory of a search: a trial, the starting state and the trials' results."""
    trials = candidates * (1 if len(job.labels) > _HALVING_ROWS else _FOLDS)
    return training_bytes(job) + 8 * (4 + trials) * parameter_count(job.sizes)


def search(
    jobs: Sequence[Job], table: Table, candidates: Sequence[Candidate], threads: int, verbose: bool
) -> Findings:
    """Try each candidate on held-out folds, and return the settings that do best.

    `jobs` are the trials of the flexible and of the stiff candidates.
    """
    job, rng = jobs[0], np.random.default_rng([jobs[0].seed, 1])
    parts, judges = (2, 1) if len(table.labels) > _HALVING_ROWS else (_FOLDS, _FOLDS)
    table, folds, evidence, stand_ins = deal(table, parts, rng, threads)
    jobs = [each._replace(inputs=table.inputs, labels=table.labels) for each in jobs]
    rows = len(folds)
    sampled = _sample(rows, max(_LEAST_SUBSAMPLE, rows * job.epochs // _WHOLE_TABLE_EPOCHS), rng)
    trials = _Trials(jobs, table, folds, sampled, threads, verbose)
    judging = sampled & _sample(rows, 2 * _MOST_JUDGING_ROWS, rng) & (table.weights > 0)
    held = [np.flatnonzero(judging & (folds == fold)) for fold in range(judges)]
    trainable = all(table.weights[trials.trains_without(fold)].any() for fold in range(parts))
    if sum(map(len, held)) < _LEAST_ROWS or not (trainable and all(map(len, held))):
        return Findings(candidates[0])

    learned = trials.run([(candidate, fold) for candidate in candidates for fold in range(judges)])
    networks = [learned[first : first + judges] for first in range(0, len(learned), judges)]
    inputs = [table.inputs[part] for part in held]
    judged = np.concatenate(held)
    labels, weights = table.labels[judged], table.weights[judged]
    weights = weights / weights.sum() * evidence[judged].sum()
    results = [
        calibrate(np.concatenate(list(map(trials.scores, own, inputs))), labels, weights)
        for own in networks
    ]
    losses = np.array([loss for loss, _ in results])
    if job.is_sparse:
        losses += [0 if candidate.stiff else _SPARSE_HANDICAP for candidate in candidates]
    best = int(losses.argmin())

    others = trials.run([(candidates[best], fold) for fold in range(judges, parts)])
    chosen = _between(candidates, losses)
    return Findings(chosen, results[best][1], folds[stand_ins], networks[best] + others)


def _sample(rows: int, most: int, rng: np.random.Generator) -> NDArray[np.bool_]:
    return np.ones(rows, dtype=bool) if rows <= most else rng.permutation(rows) < most
