"""Runs a statistical test on fresh draws until most of them have passed or failed."""

import functools


def in_most_draws(draws):
    """The test takes `rng`, and its assertions must hold in over half of so many draws.

    That fails by chance under once in 10,000 runs if a single draw fails under 0.5% of the time
    with 3 draws, 2% with 5, 4% with 7, 12% with 15, and 22% with 41.
    """

    def decorate(test):
        @functools.wraps(test)
        def repeated(*args, **kwargs):
            passes = failures = 0
            while 2 * passes < draws:
                try:
                    test(*args, **kwargs)
                    passes += 1
                except AssertionError:
                    failures += 1
                    if 2 * failures > draws:
                        raise

        return repeated

    return decorate
