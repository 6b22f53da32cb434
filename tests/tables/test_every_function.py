"""One list of containers and kinds of column, over everything that takes a table.

Each pair gives the result of the clean array, or an error that names the column and the remedy.
"""

import inspect
from decimal import Decimal
from functools import cache

import dask
import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import itlkit as itl

ROWS, GAP = 30, 3
STEPS = np.arange(ROWS)
PLAIN = np.sin(STEPS**2.0)
WHOLE, CODES = STEPS * 7 % 23 + 1, STEPS**2 % 5 // 2 + STEPS % 2
TARGET = PLAIN + CODES + 0.1 * np.cos(STEPS**3.0)
WORDS = np.array(["ash", "elm", "fir", "oak"])[CODES]
HOURS = (6 * WHOLE + 24 * 19_000).astype("datetime64[h]").astype("datetime64[us]")

# The column, and the numbers that it stands for.
KINDS = {
    "floats": (pa.array(WHOLE / 4), WHOLE / 4),
    "integers": (pa.array(WHOLE), WHOLE),
    "decimals": (pa.array([Decimal(int(k)) / 4 for k in WHOLE]), WHOLE / 4),
    "flags": (pa.array(CODES > 1), CODES > 1),
    "categories of numbers": (pa.array(10 * CODES).dictionary_encode(), 10 * CODES),
    "categories of strings": (pa.array(WORDS).dictionary_encode(), CODES),
    "strings": (pa.array(WORDS), CODES),
    "dates": (pa.array((WHOLE + 19_000).astype("datetime64[D]")), WHOLE + 19_000),
    "times": (pa.array(HOURS), WHOLE / 4 + 19_000),
    "times in a zone": (pa.array(HOURS, pa.timestamp("us", "Asia/Tokyo")), WHOLE / 4 + 19_000),
    "durations": (pa.array(HOURS - np.datetime64(19_000, "D")), WHOLE / 4),
}


def as_rows(table):
    return [list(row.values()) for row in table.to_pylist()]


def as_polars(table):
    """Its categories can only be strings."""
    odd = table["odd"]
    if pa.types.is_dictionary(odd.type) and odd.type.value_type != pa.string():
        table = table.drop_columns("odd").append_column("odd", odd.cast(odd.type.value_type))
    return pl.from_arrow(table)


def as_dask(table):
    with dask.config.set({"dataframe.convert-string": False}):  # Or it spells out every object.
        return dd.from_pandas(table.to_pandas(), npartitions=2)


CONTAINERS = {
    "NumPy": lambda table: np.array(as_rows(table), dtype=object),
    "lists": as_rows,
    "pandas": lambda table: table.to_pandas().set_axis(STEPS[::-1]),
    "pandas on Arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": as_polars,
    "lazy Polars": lambda table: as_polars(table).lazy(),
    "Arrow": lambda table: table,
    "Arrow batch": lambda table: table.to_batches()[0],
    "Dask": as_dask,
}
UNNAMED = ("NumPy", "lists")
WITHOUT_NUMERIC_CATEGORIES = (*UNNAMED, "Polars", "lazy Polars")


@cache
def held(container, kind, with_gap=False, alone=False):
    column = KINDS[kind][0]
    if with_gap:
        column = column.take(pa.array(STEPS, mask=STEPS == GAP))
    return CONTAINERS[container](pa.table(({} if alone else {"plain": PLAIN}) | {"odd": column}))


def clean(kind, alone=False):
    return np.column_stack([PLAIN, KINDS[kind][1]][alone:]).astype(float)


def heights(plot, *arguments, **options):
    """The heights of what was drawn first."""
    ax = plt.gca()  # A new figure would take most of the time.
    if plot is itl.plot.dependence:
        image = plot(*arguments, ax=ax, **options).images[-1]
        image.colorbar.remove()
        return image.get_array().filled(0)
    before = len(ax.lines)
    return plot(*arguments, ax=ax, **options).lines[before].get_ydata()


def fitted(model, answer, y=TARGET):
    return lambda X, **options: getattr(model(**options).fit(X, y), answer)(X)


def small_network(**options):
    fixed = {"bandwidth": 1.0, "alpha": 0.0, "input_noise": 0.0}
    return itl.ZEDMClassifier(3, max_iter=2, random_state=0, **fixed, **options)


# Functions of distances, which have no use for levels.
OF_NUMBERS = {
    "kernel_sum": lambda X, **o: itl.kernel_sum(X, X, bandwidth=1.0, **o),
    "loo_log_likelihood": lambda X, **o: itl.loo_log_likelihood(X, 1.0, **o),
    "loo_gradient": lambda X, **o: itl.loo_gradient(X, 1.0, **o),
    "fixed_point_step": lambda X, **o: itl.fixed_point_step(X, [1, 2], **o),
    "select_bandwidth": lambda X, **o: itl.select_bandwidth(X, **o).bandwidth,
    "information_potential": itl.information_potential,
    "renyi_entropy": itl.renyi_entropy,
    "correntropy": lambda X, **o: itl.correntropy(X, X, **o),
    "cs_divergence": lambda X, **o: itl.cs_divergence(X, X, **o),
    "quadratic_mutual_information": lambda X, **o: itl.quadratic_mutual_information(X, TARGET, **o),
    "KernelDensity of one width": fitted(lambda **o: itl.KernelDensity(1.0, **o), "score_samples"),
    "plot.criterion": lambda X, **o: heights(itl.plot.criterion, X, **o),
}
OF_TABLES = {
    "shannon_entropy": itl.shannon_entropy,
    "mutual_information": lambda X, **o: itl.mutual_information(X, TARGET, **o),
    "mutual_information_scores": lambda X, **o: itl.mutual_information_scores(X, TARGET, **o),
    "mutual_information_matrix": itl.mutual_information_matrix,
    "transfer_entropy": lambda X, **o: itl.transfer_entropy(X, np.roll(TARGET, 1), **o),
    "independence_test": lambda X, **o: itl.independence_test(X, TARGET, **o),
    "two_sample_test": lambda X, **o: itl.two_sample_test(X, X, **o),
    "drift_report": lambda X, **o: itl.drift_report(X, X, **o).pvalue,
    "InformationSelector": lambda X, **o: itl.InformationSelector(2, **o).fit(X, TARGET).gains_,
    "KernelDensity": fitted(itl.KernelDensity, "score_samples"),
    "OutlierDetector": fitted(itl.OutlierDetector, "score_samples"),
    "KernelRegressor": fitted(itl.KernelRegressor, "predict"),
    "CorrentropyRegressor": fitted(itl.CorrentropyRegressor, "predict"),
    "ZEDMClassifier": fitted(small_network, "predict_proba", TARGET > 1),
    "plot.density": lambda X, **o: heights(itl.plot.density, X, **o),
    "plot.dependence": lambda X, **o: heights(itl.plot.dependence, X, **o),
    "plot.regression": lambda X, **o: heights(itl.plot.regression, X, TARGET, **o),
}
FUNCTIONS = OF_NUMBERS | OF_TABLES
OF_ONE_COLUMN = ("plot.density", "plot.regression")


@pytest.fixture(autouse=True)
def _on_this_thread():
    with dask.config.set(scheduler="synchronous"):
        yield
    plt.close("all")


def cases(name, kind, with_gap):
    """Yield each container's name, its table, and whether the column counts as levels there."""
    for container in CONTAINERS:
        is_lost = kind == "categories of numbers" and container in WITHOUT_NUMERIC_CATEGORIES
        has_levels = name in OF_TABLES and kind.startswith(("categ", "strings")) and not is_lost
        yield container, held(container, kind, with_gap, name in OF_ONE_COLUMN), has_levels


@cache
def expected(name, kind, has_levels, with_gap):
    X = clean(kind, name in OF_ONE_COLUMN)
    options = {"discrete": [X.shape[1] - 1]} if has_levels else {}
    if with_gap:
        X[GAP, -1], options["nan_policy"] = np.nan, "omit"
    return np.asarray(FUNCTIONS[name](X, **options))


def label(name, container):
    return "'odd'" if container not in UNNAMED else "0" if name in OF_ONE_COLUMN else "1"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_gives_the_result_of_the_clean_array(name, kind):
    for container, X, has_levels in cases(name, kind, False):
        if name in OF_NUMBERS and "strings" in kind:
            with pytest.raises(TypeError, match=f"column {label(name, container)}.*leave it out"):
                FUNCTIONS[name](X)
            continue
        found = np.asarray(FUNCTIONS[name](X))
        assert_allclose(
            found, expected(name, kind, has_levels, False), 1e-9, 1e-12, True, container
        )


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        (name, kind)
        for name in FUNCTIONS
        for kind in KINDS
        if name in OF_TABLES or "strings" not in kind
    ],
)
def test_a_gap_is_named_or_omitted(name, kind):
    for container, X, has_levels in cases(name, kind, True):
        place = f"row {GAP}, column {label(name, container)}"
        with pytest.raises(ValueError, match=f"missing value .* {place}.*nan_policy='omit'"):
            FUNCTIONS[name](X, nan_policy="raise")
        if container == "pandas":
            found = np.asarray(FUNCTIONS[name](X, nan_policy="omit"))
            assert_allclose(found, expected(name, kind, has_levels, True), 1e-9, 1e-12)


def test_the_list_has_everything_that_takes_a_table():
    members = {name: getattr(itl, name) for name in itl.__all__}
    members |= {f"plot.{name}": getattr(itl.plot, name) for name in itl.plot.__all__}
    for name, member in members.items():
        if not (inspect.isfunction(member) or hasattr(member, "fit")):
            continue
        parameters = inspect.signature(member).parameters
        if hasattr(member, "fit") or parameters.keys() & {"X", "x", "source", "estimate", "before"}:
            assert name in FUNCTIONS
            assert parameters.keys() & {"nan_policy", "options"}, name
