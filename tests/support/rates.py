"""Tests of promises that hold for most random draws, and not for all."""

import functools

from scipy.stats import binom

FALSE_FAILURES = 1e-5


def usually(rate=0.95, draws=20):
    """Make a test that takes `rng` check that its assertions hold in this share of its draws.

    It fails if more draws fail than that rate explains: by default, over 7 of 20.
    """
    allowed = int(binom.isf(FALSE_FAILURES, draws, 1 - rate))
    assert 2 * allowed < draws, "too few draws to tell this rate from a coin's"

    def repeat(test):
        @functools.wraps(test)
        def repeated(**arguments):
            failures = []
            for done in range(1, draws + 1):
                try:
                    test(**arguments)
                except AssertionError as error:
                    failures.append(error)
                if len(failures) > allowed:
                    raise AssertionError(f"{len(failures)} of {done} draws failed") from failures[0]
                if done - len(failures) >= draws - allowed:
                    return

        return repeated

    return repeat
