"""The settings among which the search chooses."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .network import Job
from .table import Table


class Candidate(NamedTuple):
    bandwidth: float
    alpha: float
    input_noise: float
    stiff: bool = False  # Whether it is from a stiff ladder, and so trains briefly.

    def with_values(self, fixed: dict[str, Any]) -> "Candidate":
        return self._replace(**fixed)

    def applied_to(self, job: Job, observations: float) -> Job:
        """Return the job with these settings; `alpha` weighs against the sum of the losses."""
        return job._replace(
            bandwidth=self.bandwidth, penalty=self.alpha / observations, noise=self.input_noise
        )


Rungs = Sequence[tuple[float, float, float]]

# From trusting every label and every detail to trusting few. On thirteen data sets, with and
# without wrong labels, such a diagonal did as well as a grid of three bandwidths by six strengths.
_FLEXIBLE: Rungs = (
    (3.5, 0.1, 0.02),
    (2.5, 1.0, 0.085),
    (1.7, 2.5, 0.23),
    (1.4, 4.0, 0.47),
    (1.3, 4.0, 0.75),
)
# Where the signal is weak, the best network is nearly linear, which takes far stronger penalties.
# Here `alpha` is a share of `_chance_gradient`: at 1, random labels would teach nothing. These
# were chosen on the tuning tables of bench/accuracy/real_classes.py and sparse_classes.py.
_STIFF: Rungs = ((1.3, 0.05, 0.0), (1.2, 0.12, 0.1), (2.0, 0.33, 0.1))
# Wrong labels need the sceptical end as much in a sparse table as in a full one.
_SPARSE_FLEXIBLE: Rungs = ((3.5, 0.2, 0.1), (2.5, 1.0, 0.3), (1.5, 2.0, 0.55), _FLEXIBLE[-1])
_SPARSE_STIFF: Rungs = (
    (3.0, 0.025, 1.2),  # Long texts gain from much noise, and one-hot columns lose by it.
    (3.0, 0.06, 0.3),
    (2.5, 0.14, 0.3),
    (2.5, 0.3, 0.4),
    (2.5, 0.6, 0.5),
)
# The paper's solver starts with ‖e‖² near the number of outputs; these multiply its root.
_PAPER_BANDWIDTHS = (4.0, 1.6, 0.8)
_MOST_ALPHA = 1e50


def _chance_gradient(table: Table) -> float:
    """Return the size of the gradient that random labels would give a linear model's weights."""
    shares, inputs = table.weights / table.weights.sum(), table.inputs
    if isinstance(inputs, np.ndarray):
        squares = np.einsum("ij,ij,i->", inputs, inputs, shares)
    else:
        squares = np.einsum(
            "i,i,i->", inputs.data, inputs.data, shares.repeat(np.diff(inputs.indptr))
        )
    return math.sqrt(max(0.0, 2 * table.impurity() * float(squares) * float(table.counts.sum())))


def flexible_candidates(job: Job, fixed: dict[str, float], copies: float) -> list[Candidate]:
    """Return the distinct ones that have the `fixed` values, the most trusting first.

    The sum of the losses counts each independent row `copies` times, so the penalty does too.
    """
    rungs = _SPARSE_FLEXIBLE if job.is_sparse else _FLEXIBLE
    if job.solver == "adaptive_rate":
        rungs = [(width * math.sqrt(job.sizes[-1]), 0.0, 0.0) for width in _PAPER_BANDWIDTHS]
    ladder = (
        Candidate(width, min(alpha * copies, _MOST_ALPHA), noise) for width, alpha, noise in rungs
    )
    return list(dict.fromkeys(candidate.with_values(fixed) for candidate in ladder))


def stiff_candidates(
    job: Job, table: Table, fixed: dict[str, float], copies: float
) -> list[Candidate]:
    """Return those that have the `fixed` values: none unless the penalty is free."""
    if job.solver != "adam" or "alpha" in fixed:
        return []
    unit = min(_chance_gradient(table) * math.sqrt(copies), _MOST_ALPHA)
    return [
        Candidate(bandwidth, unit * share, noise, True).with_values(fixed)
        for bandwidth, share, noise in (_SPARSE_STIFF if job.is_sparse else _STIFF)
    ]
