"""Drawn rows look like the recorded ones."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import itlkit as itl
from rates import in_most_draws


def drawn_like(X, rng, count=20_000, **options):
    return itl.KernelDensity(**options).fit(X).sample(count, rng)


def loans(rng, n):
    age = rng.gamma(9, 4.5, n)
    return pd.DataFrame(
        {
            "age": np.where(rng.random(n) < 0.3, 5 * np.rint(age / 5), np.rint(age)).astype(int),
            "cards": rng.choice(5, n, p=[0.004, 0.5, 0.3, 0.15, 0.046]).astype(np.uint8),
            "term": rng.choice([6, 12, 24, 36, 48, 60], n, p=[0.02, 0.1, 0.14, 0.2, 0.1, 0.44]),
            "price": (0.01 + age * rng.exponential(30, n)).round(2),
        }
    )


@pytest.mark.slow
@in_most_draws(3)
def test_steps_small_counts_and_heaps_come_back(rng):
    frame = loans(rng, 2000)
    drawn = drawn_like(frame, rng)
    assert drawn.dtypes.equals(frame.dtypes)
    assert (drawn.cards == 0).mean() == pytest.approx((frame.cards == 0).mean(), abs=0.003)
    assert (drawn.term == 60).mean() == pytest.approx((frame.term == 60).mean(), abs=0.02)
    assert drawn.term.isin(frame.term).mean() > 0.995
    assert (drawn.age % 5 == 0).mean() == pytest.approx((frame.age % 5 == 0).mean(), abs=0.06)
    assert drawn.price.min() > 0
    assert drawn.price.equals(drawn.price.round(2))
    assert drawn.price.isin(frame.price).mean() < 0.1
    assert drawn.age.corr(drawn.price) == pytest.approx(frame.age.corr(frame.price), abs=0.07)


@pytest.mark.parametrize("columns", [1, 2])
@pytest.mark.parametrize(
    ("step", "offset"), [(1, 0), (0.25, 0), (25, 1e9), (1, 0.5), (1 / 3, 0), (1e-9, 0), (np.pi, 1)]
)
def test_values_lie_on_their_steps(rng, columns, step, offset):
    X = rng.normal(0, 30, (200, columns)).round() * step + offset
    places = (drawn_like(X, rng, 2000) - offset) / step
    assert np.abs(places - places.round()).max() < 1e-6
    assert len(np.unique(places.round())) > len(np.unique(X))


def test_unrounded_values_are_new_and_amounts_are_positive(rng):
    X = rng.gamma(0.7, size=(100, 2))
    drawn = drawn_like(X.repeat(3, axis=0), rng)
    assert not np.isin(drawn, X).any()
    assert drawn.min() > 0


def test_rounding_stays_within_the_bounds(rng):
    drawn = drawn_like(rng.integers(-8, 9, (300, 2)), rng, bounds=(-8.9, 8.9))
    assert (drawn.min(), drawn.max()) == (-8, 8)


@pytest.mark.parametrize("library", ["pandas", "nullable", "polars", "pyarrow"])
def test_a_frame_keeps_its_types(rng, library):
    cells = {
        "byte": rng.integers(256, size=100).astype(np.uint8),
        "single": rng.normal(size=100).round(1).astype(np.float32),
        "two": rng.integers(2, size=100).astype(float),
        "grade": rng.choice(["low", "high"], 100).tolist(),
        "at": np.datetime64("2024-01-01", "us") + rng.integers(10**6, size=100).astype("m8[s]"),
    }
    order = ["low", "high"]
    frame = {
        "pandas": lambda: pd.DataFrame(cells).astype({"grade": pd.CategoricalDtype(order, True)}),
        "nullable": lambda: pd.DataFrame(cells).convert_dtypes(),
        "polars": lambda: pl.DataFrame(cells).cast({"grade": pl.Enum(order)}),
        "pyarrow": lambda: pa.table(cells),
    }[library]()
    drawn = drawn_like(frame, rng, 1000)
    assert (
        drawn.schema == frame.schema
        if hasattr(frame, "schema")
        else drawn.dtypes.equals(frame.dtypes)
    )
    assert np.all(np.asarray(drawn["at"]) == np.asarray(drawn["at"]).astype("datetime64[s]"))
    tenths = np.asarray(drawn["single"], np.float64) * 10
    assert np.abs(tenths - tenths.round()).max() < 1e-4
