"""The measures and the tests, beside the NumPy reference where it does the same work."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from .._measures.dependence.information import mutual_information, mutual_information_matrix
from .._measures.dependence.significance import independence_test, two_sample_test
from .._measures.functions import cs_divergence, shannon_entropy
from .harness import Case
from .pair_sums import beside_reference


def cases() -> Iterator[Case]:
    """Yield two kernel measures, mutual information and the two tests."""
    rng = np.random.default_rng(0)
    table = rng.normal(size=(10_000, 20))
    x, y = table[:, 0], table[:, 0] ** 2 + table[:, 1]
    few = x[:500], y[:500]
    yield beside_reference("shannon_entropy, 500 x 1", shannon_entropy, few[0], bandwidth=0.3)
    yield beside_reference("cs_divergence, 500 x 1 each", cs_divergence, *few, bandwidth=0.3)
    yield Case("mutual_information, 500 rows", partial(mutual_information, *few), {})
    yield Case(
        "mutual_information_matrix, 10,000 x 20", partial(mutual_information_matrix, table), {}
    )
    yield Case("independence_test, 10,000 rows", partial(independence_test, x, y), {})
    yield Case("two_sample_test, 10,000 x 1 each", partial(two_sample_test, x, y), {})
