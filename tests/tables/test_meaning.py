"""What a table means, to every function: names, levels, gaps, times and labels."""

import datetime as dt
import pickle

import matplotlib.dates as mdates
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import entropy
from sklearn.feature_selection import SelectKBest

import itlkit as itl

DAY = np.timedelta64(1, "D")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture
def frame(rng):
    return pd.DataFrame(
        {"a": rng.normal(size=200), "b": rng.normal(50, 5, 200)}, 2 * np.arange(200)
    )


class TestNames:
    @pytest.mark.parametrize("names", [["a", "b"], [0, 1]])
    @pytest.mark.parametrize(
        "compare",
        [
            itl.cs_divergence,
            itl.correntropy,
            itl.two_sample_test,
            lambda X, Y: itl.kernel_sum(X, Y, bandwidth=[1, 3]),
        ],
    )
    def test_two_frames_are_paired_by_name_or_refused(self, compare, names, frame):
        X = frame.set_axis(names, axis=1)
        assert_array_equal(compare(X, (X + 1)[names[::-1]]), compare(X, X + 1))
        assert_array_equal(compare(X, (X + 1).to_numpy()), compare(X, X + 1))
        with pytest.raises(ValueError, match=r"columns \['a', 'b'\].*got \['a', 'c'\]"):
            compare(frame, frame.rename(columns={"b": "c"}))

    def test_series_are_paired_by_position_whatever_their_names_and_indexes(self, frame):
        x, y = frame.a, (frame.a + frame.b).sort_values()
        for measure in (itl.correntropy, itl.mutual_information, itl.cs_divergence):
            assert measure(x, y.rename("other")) == measure(x.to_numpy(), y.to_numpy())

    @pytest.mark.parametrize(
        "call",
        [
            lambda X, width: itl.kernel_sum(X, bandwidth=width),
            lambda X, width: itl.KernelDensity(width).fit(X).score(X),
            lambda X, width: itl.quadratic_mutual_information(X.a, X.b, width),
            lambda X, width: itl.select_bandwidth(X, init=width).history[0],
            itl.loo_log_likelihood,
            itl.information_potential,
        ],
    )
    def test_widths_are_paired_by_name(self, call, frame):
        for width in (pd.Series({"b": 3, "a": 0.5}), {"b": 3, "a": 0.5}):
            assert_array_equal(call(frame, width), call(frame, [0.5, 3]))
        for width in (pd.Series({"c": 3, "a": 0.5}), {"c": 3, "a": 0.5}):
            with pytest.raises(ValueError, match=r"columns \['a', 'b'\]"):
                call(frame, width)

    def test_a_matrix_and_a_mask_are_paired_by_name(self, frame):
        matrix = pd.DataFrame([[1, 0], [2, 3.0]], ["a", "b"], ["a", "b"])
        expected = itl.loo_gradient(frame, matrix.to_numpy())
        assert_array_equal(itl.loo_gradient(frame, matrix.iloc[::-1, ::-1])[["a", "b"]], expected)
        kde = itl.KernelDensity(log_scale=pd.Series({"b": True, "a": False})).fit(frame)
        assert kde.log_scale_.tolist() == [False, True]

    @pytest.mark.parametrize("names", [["a", "b"], [0, 1]])
    def test_an_estimator_refuses_another_order(self, names, frame):
        X = frame.set_axis(names, axis=1)
        with pytest.raises(ValueError, match="same order"):
            itl.KernelDensity(1.0).fit(X).score_samples(X[names[::-1]])


class TestLevels:
    def test_a_float32_copy_has_the_same_levels(self, rng):
        X = np.c_[rng.normal(size=300), rng.choice([0.1, 0.7], 300)]
        kde = itl.KernelDensity().fit(X)
        assert_allclose(kde.score_samples(X.astype(np.float32)), kde.score_samples(X), atol=1e-4)
        assert itl.KernelDensity().fit(X[:, 1]).cdf(np.float32(0.7)) == 1
        tenths = rng.integers(9, size=(2000, 2)) / 10
        assert itl.two_sample_test(tenths, tenths.astype(np.float32)).pvalue > 0.99

    def test_strings_are_refused_where_the_levels_were_numbers(self, frame):
        X = frame.assign(b=np.arange(200) % 2)
        with pytest.raises(TypeError, match="numbers in column 'b'; got text"):
            itl.KernelDensity().fit(X).score_samples(X.astype({"b": str}))

    @pytest.mark.parametrize(
        "spoil",
        [
            lambda cells: list(map(str, cells)),
            lambda cells: ["?", *cells[1:]],
            lambda cells: ["n/a"] * 120 + [f"{cell:,.2f}" for cell in 1000 * cells[120:]],
        ],
        ids=["strings", "one mark", "mostly marks"],
    )
    @pytest.mark.parametrize(
        "call",
        [
            lambda X, **options: itl.mutual_information(X, X.a, **options),
            lambda X, **options: itl.two_sample_test(X, X, **options),
            lambda X, **options: itl.KernelDensity(**options).fit(X),
            itl.shannon_entropy,
        ],
    )
    def test_numbers_as_text_are_refused_unless_they_are_called_levels(self, call, spoil, frame):
        X = frame.assign(b=spoil(frame.b.to_numpy()))
        for options in ({}, {"discrete": False}):
            with pytest.raises(ValueError, match=r"numbers as text in column 'b'.*discrete"):
                call(X, **options)
        call(X, discrete=["b"])
        call(X.astype({"b": "category"}))

    def test_classes_may_be_numerals(self, frame):
        labels = (frame.a > 0).astype(int)
        selector = SelectKBest(itl.mutual_information_scores, k=1)
        expected = selector.fit(frame, labels).scores_
        assert_array_equal(selector.fit(frame, labels.astype(str)).scores_, expected)
        with pytest.raises(ValueError, match="numbers as text"):
            itl.mutual_information_scores(frame, frame.a.astype(str))

    def test_a_constant_column_fits_beside_named_levels(self, frame):
        X = frame.assign(zip=np.arange(200) % 5, site=7.0)
        found = itl.KernelDensity(discrete=["zip"]).fit(X).score_samples(X)
        assert_array_equal(
            found, itl.KernelDensity().fit(X.astype({"zip": "category"})).score_samples(X)
        )

    def test_levels_have_the_entropy_of_their_shares(self, rng):
        codes, x = rng.integers(5, size=2000), rng.normal(size=2000)
        X = pd.DataFrame({"word": np.array(list("abcde"))[codes], "x": x + 50 * codes})
        of_levels = entropy(np.bincount(codes))
        assert itl.shannon_entropy(X.word) == pytest.approx(of_levels)
        assert itl.shannon_entropy(X.assign(x=X.word)) == pytest.approx(of_levels)
        assert itl.shannon_entropy(X) == pytest.approx(of_levels + itl.shannon_entropy(x), abs=0.04)


class TestGaps:
    DROPPING = (
        itl.renyi_entropy,
        itl.shannon_entropy,
        lambda X, **o: itl.select_bandwidth(X, **o).bandwidth,
        lambda X, **o: itl.loo_log_likelihood(X, 1.0, **o),
        lambda X, **o: np.nansum(itl.kernel_sum(X, bandwidth=1.0, weights=X.a, **o)),
        lambda X, **o: itl.correntropy(X.a, X.b - 50, 4.0, **o),
        lambda X, **o: itl.cs_divergence(X, [[0, 50], [1, 55]], **o),
        lambda X, **o: itl.quadratic_mutual_information(X.a, X.a + X.b, 1.0, **o),
        lambda X, **o: itl.independence_test(X.a, X.b, **o),
        lambda X, **o: itl.KernelDensity(adaptive=False, **o).fit(X).score(X),
    )

    @pytest.mark.parametrize("call", DROPPING)
    def test_omitting_is_dropping_and_over_a_tenth_warns(self, call, frame):
        few, many = (frame.assign(b=frame.b.mask(np.arange(200) < k)) for k in (20, 21))
        assert_allclose(call(few, nan_policy="omit"), call(few.dropna()), rtol=1e-12)
        with pytest.warns(UserWarning, match=r"drops 21 of 200 rows.* 21, are in column") as caught:
            call(many, nan_policy="omit")
        assert caught[0].filename == __file__

    def test_pairs_of_columns_keep_their_rows_without_a_warning(self, frame):
        X = frame.assign(c=frame.a.where(frame.a > 1))
        matrix = itl.mutual_information_matrix(X, nan_policy="omit")
        assert matrix.a.b == itl.mutual_information(X.a, X.b)

    def test_a_row_with_a_gap_gets_nan(self):
        sums = itl.kernel_sum([0, 0], [np.inf, *[0] * 9], bandwidth=1.0, nan_policy="omit")
        assert_array_equal(sums, [np.nan, *[2] * 9])


class TestTimes:
    @pytest.fixture
    def days(self, rng):
        return 19_000 + np.round(24 * rng.gamma(4, 10, 300)) / 24

    @pytest.fixture
    def dates(self, days):
        return np.rint(24 * days).astype(int).astype("datetime64[h]").astype("datetime64[us]")

    def test_quantiles_and_samples_are_dates(self, days, dates):
        kde, plain = itl.KernelDensity(2.0).fit(dates), itl.KernelDensity(2.0).fit(days)
        since = lambda found: (found - np.datetime64(0, "D")) / DAY  # noqa: E731
        assert since(kde.quantile(0.3)) == pytest.approx(plain.quantile(0.3), abs=1e-9)
        assert_allclose(since(kde.sample(5, 0)), plain.sample(5, 0), rtol=0, atol=1e-9)
        assert_allclose(since(kde.modes()), plain.modes(), rtol=0, atol=1e-4)
        assert_array_equal(kde.data_[:, 0], np.sort(dates))
        assert_allclose(kde.cdf(kde.quantile([0.3, 0.8])), [0.3, 0.8])
        for date in (dt.date(2022, 2, 17), pd.Timestamp("2022-02-17"), np.datetime64("2022-02-17")):
            assert kde.cdf(date) == pytest.approx(plain.cdf(19_040))

    def test_widths_and_bounds_may_be_times(self, days, dates):
        expected = itl.KernelDensity(0.5, bounds=(19_000, None)).fit(days).score(days)
        for width in (dt.timedelta(hours=12), [pd.Timedelta("12h")], np.array([12], "m8[h]")):
            kde = itl.KernelDensity(width, bounds=(dt.date(2022, 1, 8), None)).fit(dates)
            assert kde.score(dates) == pytest.approx(expected)
        assert itl.select_bandwidth(dates, resolution=np.timedelta64(6, "h")).step == 0.25
        with pytest.raises(ValueError, match="has 2022-"):
            itl.KernelDensity(bounds=(dt.date(2030, 1, 1), None)).fit(dates)

    @pytest.mark.parametrize(("zone", "day"), [(None, "2022-01-31"), ("Asia/Tokyo", "2022-02-01")])
    def test_axes_show_dates(self, zone, day, days, dates, rng):
        at = pd.Series(dates, name="at").dt.tz_localize("UTC").dt.tz_convert(zone)
        for ax in (
            itl.plot.density(at),
            itl.plot.density(pd.DataFrame({"at": at, "word": rng.choice(["a", "b"], 300)})),
            itl.plot.density(pd.DataFrame({"at": at, "x": rng.normal(size=300)}), bandwidth=3.0),
            itl.plot.regression(at, days),
        ):
            ax.figure.canvas.draw()
            assert ax.get_xlim()[0] < mdates.date2num(np.sort(dates)[150]) < ax.get_xlim()[1]
            assert ax.get_xlabel() == "at"
            assert ax.format_xdata(mdates.date2num(dt.datetime(2022, 1, 31, 20))).startswith(day)

    def test_axes_show_durations_in_a_unit_that_suits_them(self, rng):
        waits = (40 + 40 * rng.random(200)).astype(int).astype("timedelta64[ms]")
        for axis in (
            itl.plot.density(waits).xaxis,
            itl.plot.regression(np.arange(200), waits).yaxis,
        ):
            axis.figure.canvas.draw()
            assert "60 ms" in [label.get_text() for label in axis.get_ticklabels()]
        ax = itl.plot.density(np.r_[waits, 30 * waits], log_scale=True)
        ax.figure.canvas.draw()
        assert {"100 ms", "1 s"} <= {label.get_text() for label in ax.get_xticklabels()}


class TestLabels:
    @pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame, pa.table])
    def test_samples_and_modes_are_frames_like_the_data(self, library, rng):
        at = rng.integers(1.7e15, 1.8e15, 200).astype("datetime64[us]")
        source = pa.table(
            {
                "x": rng.normal(size=200),
                "flag": rng.random(200) < 0.5,
                "word": rng.choice(["a", "b", "c"], 200),
                "code": 10 * rng.integers(2, size=200),
                "at": pa.array(at, pa.timestamp("us", "Europe/Paris")),
                "wait": at[::-1] - at.min(),
            }
        )
        X = {pd.DataFrame: source.to_pandas(), pl.DataFrame: pl.from_arrow(source)}.get(
            library, source
        )
        kde = pickle.loads(pickle.dumps(itl.KernelDensity().fit(X)))
        for rows in (kde.sample(0), kde.sample(20, 0)):
            assert type(rows) is type(X)
            assert rows.schema == X.schema if hasattr(X, "schema") else rows.dtypes.equals(X.dtypes)
        assert np.isfinite(kde.score_samples(rows)).all()
        assert type(itl.KernelDensity().fit(library({"x": rng.normal(size=50)})).modes()) is type(X)

    def test_categories_come_back_as_categories(self, frame):
        X = frame.assign(a=pd.Categorical(np.arange(200) % 3), b=pd.cut(frame.b, 3))
        kde = itl.KernelDensity().fit(X)
        assert kde.sample(5, 0).dtypes.astype(str).tolist() == ["category"] * 2
        assert kde.score_samples(kde.sample(5, 0)).min() >= kde.score_samples(X).min() - 3

    def test_results_for_pandas_have_its_names_and_index(self, frame):
        assert itl.mutual_information_scores(frame, frame.b).idxmax() == "b"
        sums = itl.kernel_sum(frame, frame[5:9], bandwidth=1.0, weights=frame)
        assert sums.index.equals(frame.index[5:9])
        assert sums.columns.equals(frame.columns)
        assert itl.kernel_sum(frame.a, bandwidth=1.0).index.equals(frame.index)
        assert itl.select_bandwidth(frame).names == ("a", "b")
        nested = pd.concat({"first": frame, "second": frame}, axis=1)
        assert itl.mutual_information_matrix(nested)["second"].shape == (4, 2)


class TestRepeats:
    def test_whole_weights_are_repeated_rows(self, frame, rng):
        X = frame.assign(word=rng.choice(["a", "b", "c"], 200))
        counts = rng.integers(4, size=200)
        repeated = X.loc[X.index.repeat(counts)]
        weighted = itl.KernelDensity().fit(X, sample_weight=counts)
        assert_allclose(
            weighted.score_samples(X), itl.KernelDensity().fit(repeated).score_samples(X)
        )
        assert_allclose(
            weighted.bandwidth_[:2], itl.select_bandwidth(repeated[["a", "b"]]).bandwidth
        )

    def test_copies_leave_the_bandwidth_as_it_is(self, frame):
        nine_times = itl.select_bandwidth(pd.concat([frame] * 9)).bandwidth
        assert_allclose(nine_times, itl.select_bandwidth(frame).bandwidth)
