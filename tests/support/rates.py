"""Tests of promises that hold for most random draws, and not for all. Each test takes `rng`."""

import functools

from scipy.stats import binom

FALSE_FAILURES = 1e-5


def usually(rate=0.95, draws=20):
    """Check that a test's assertions hold in this share of its draws.

    It fails if more draws fail than that rate explains: by default, over 7 of 20.
    """
    allowed = int(binom.isf(FALSE_FAILURES, draws, 1 - rate))
    assert 2 * allowed < draws, "too few draws to tell this rate from a coin's"
    return _repeated(draws, allowed)


def in_most_draws(draws):
    """Check that they hold in over half of so many draws, for tests that are too slow for 20.

    That fails by chance under once in 10,000 runs if a single draw fails under 0.5% of the time
    with 3 draws, 2% with 5, 4% with 7, 12% with 15, and 22% with 41.
    """
    return _repeated(draws, draws // 2)


def _repeated(draws, allowed):
    def repeat(test):
        @functools.wraps(test)
        def repeated(*positional, **arguments):
            failures = []
            for done in range(1, draws + 1):
                try:
                    test(*positional, **arguments)
                except AssertionError as error:
                    failures.append(error)
                if len(failures) > allowed:
                    raise AssertionError(f"{len(failures)} of {done} draws failed") from failures[0]
                if done - len(failures) >= draws - allowed:
                    return

        return repeated

    return repeat
