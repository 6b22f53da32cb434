"""Entropies, correntropy, divergence and mutual information of samples, in nats.

Use `renyi_entropy` or `shannon_entropy` for one sample, `cs_divergence` to compare two samples'
distributions, `quadratic_mutual_information` for the dependence between paired rows, and
`correntropy` for how closely paired rows agree. Shannon's mutual information is in `dependence`.
"""

import math
from typing import Any

import numpy as np

from .. import _native
from .._bandwidth.likelihood import loo_log_likelihood
from .._base.columns import beside
from .._base.options import Options, as_options
from .._base.public import public
from .._base.table import (
    Table,
    check_same_rows,
    read_cells,
    read_like,
    read_numbers,
    with_levels,
    with_policy,
    without_gaps,
)
from .._base.validation import (
    FloatArray,
    as_choice,
    as_number,
    as_threads,
    is_auto,
    says_auto,
)
from .._engine.ordering import sorted_if_one_column
from .._engine.width import as_width
from . import quadratic, shannon, widths
from .quadratic import EngineSums
from .width_factors import divergence_factor


def _sample(table: Table, nan_policy: str) -> FloatArray:
    """Return complete rows whose order does not matter."""
    return sorted_if_one_column(without_gaps(table, nan_policy=nan_policy)[0].values, None)[0]


def _renyi(X: Any, alpha: float, bandwidth: Any, nan_policy: str, options: Options) -> float:
    table = read_numbers(X, "X", nan_policy)
    rows, sums = _sample(table, nan_policy), EngineSums(options)
    if is_auto(bandwidth):
        width = widths.entropy_width(widths.describe_varying(rows, table.columns), options)
    else:
        width = as_width(bandwidth, table.columns)
    if alpha == 2:
        return quadratic.entropy(sums, rows, width)[0]
    logs = np.log(sums(rows, quadratic.PAIR_WIDENING * width, False).ravel() / len(rows))
    if alpha == 1:
        log_mean = logs.mean()
    elif alpha > 1e20:
        log_mean = logs.max()
    else:
        # The power mean, about its dominant term, in a form that stays accurate near alpha = 1.
        pivot = logs.max() if alpha > 1 else logs.min()
        log_mean = pivot + math.log1p(np.expm1((alpha - 1) * (logs - pivot)).mean()) / (alpha - 1)
    return quadratic.log_kernel_volume(width, rows.shape[1]) - float(log_mean)


@public()
def information_potential(
    X: Any,
    bandwidth: Any = "auto",
    *,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> float:
    """Return the integral of the squared kernel density estimate.

    This is the mean of G(x_i − x_j) over all pairs, i = j included, where G is the Gaussian
    density √2 times as wide as `bandwidth`. It equals ``exp(-renyi_entropy(X))``.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
    bandwidth : "auto", float, or array of shape (d,) or (d, d)
        The density estimate's width. "auto" is that of `renyi_entropy`.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    method, rtol, n_threads
        As for `kernel_sum`.

    Examples
    --------
    >>> round(itl.information_potential([0.0, 1.0], bandwidth=1.0), 4)
    0.2509
    """
    entropy = _renyi(X, 2.0, bandwidth, nan_policy, as_options(method, rtol, n_threads))
    return quadratic.exp_or_error(-entropy, "the information potential")


@public()
def renyi_entropy(
    X: Any,
    alpha: float = 2,
    bandwidth: Any = "auto",
    *,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> float:
    """Return Rényi's entropy of order `alpha`.

    ``log(mean_i p_i^(alpha − 1)) / (1 − alpha)``, where p_i is the mean of G(x_i − x_j) over all
    j, and G is the Gaussian density √2 times as wide as `bandwidth`. For order 2 that is exactly
    the entropy of the kernel density estimate. The same p_i serve every order, so the result is
    continuous in `alpha` and never rises with it.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
    alpha : float
        From 0 to ``math.inf``. Orders 1 and infinity are the limits. For order 1,
        `shannon_entropy` is the better estimate; orders far below 1 rest on the tails, which a
        sample hardly shows.
    bandwidth : "auto", float, or array of shape (d,) or (d, d)
        The density estimate's width. "auto" takes the width at which, for normal rows, the error
        of smoothing cancels that of the pairs i = j (in one column, about (2/n)^(1/3) standard
        deviations). It narrows that where `select_bandwidth` finds modes or ridges, follows
        strong correlations between the columns, and stays wide enough to bridge rounded values.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    method, rtol, n_threads
        As for `kernel_sum`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(itl.renyi_entropy(x), 1)  # The true value is log(4 π) / 2 = 1.2655.
    1.3
    """
    endless = isinstance(alpha, float | np.floating) and alpha == math.inf
    order = math.inf if endless else as_number(alpha, "alpha", allow_low=True)
    return _renyi(X, order, bandwidth, nan_policy, as_options(method, rtol, n_threads))


@public()
def shannon_entropy(
    X: Any,
    bandwidth: Any = "auto",
    *,
    discrete: Any = "auto",
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> float:
    """Return the leave-one-out estimate of Shannon's differential entropy.

    At a given width, this is minus `loo_log_likelihood`: the mean of −log p(x_i), where p is the
    kernel density estimate from every row but row i (Paiva and Príncipe).

    At the automatic width, an atom (a value such as the 0 of a zero-inflated column) counts by its
    probability, and every other value by its density. So the entropies of independent columns add.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
    bandwidth : "auto", float, or array of shape (d,) or (d, d)
        The kernel's standard deviation. The estimate errs upwards at any width, so "auto" takes
        the one that makes it least: that of `select_bandwidth`, after undoing strong correlations
        between the columns. Copies of a row are then left out together, and isolated rows take
        the density that their nearest neighbour implies, so neither distorts it. A column that no
        single width suits is measured by the gaps between its sorted values.
    discrete : "auto", bool, mask or names
        The columns of unordered levels, each of which is an atom. "auto" takes the categories, and
        strings always count. They need the automatic width.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    method, rtol, n_threads
        As for `kernel_sum`.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=100_000)
    >>> round(itl.shannon_entropy(x), 2)  # The true value is log(2 π e) / 2 = 1.4189.
    1.42
    """
    how: dict[str, Any] = {"method": method, "rtol": rtol, "n_threads": n_threads}
    table = read_cells(X, "X", 2)
    if not is_auto(bandwidth):
        if not says_auto(discrete) and table.columns.mask(discrete, "discrete").any():
            raise ValueError("discrete needs bandwidth='auto': a given width has no levels")
        return -loo_log_likelihood(table, bandwidth, nan_policy=nan_policy, **how)
    (table,) = without_gaps(with_policy(table, nan_policy), nan_policy=nan_policy, min_rows=2)
    rows, columns, *_ = with_levels(table, discrete, two_valued=False)
    discrete = columns.discrete
    is_constant = (rows == rows[0]).all(axis=0) & ~discrete
    if np.count_nonzero(is_constant):
        raise ValueError(f"X has no spread: {columns.label(int(is_constant.argmax()))} is constant")
    return shannon.entropy(rows, discrete, as_options(**how))


@public()
def correntropy(
    x: Any,
    y: Any,
    bandwidth: Any = "auto",
    *,
    nan_policy: str = "raise",
    n_threads: int | None = None,
) -> float:
    """Return the mean of exp(−‖x_i − y_i‖² / 2σ²) over paired rows, between 0 and 1.

    It is 1 for equal signals, and a gross error costs no more than any other miss.

    Parameters
    ----------
    x, y : arrays or frames of the same shape, (n,) or (n, d)
    bandwidth : "auto", float, or array of shape (d,) or (d, d)
        The kernel's standard deviation σ. "auto" is the signals' own standard deviation (the root
        mean square of the two, without outliers, for each column, times √d). It ignores the
        errors' size, which is what is being measured: unrelated normal signals score 0.58.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    n_threads : int, optional
        By default, OpenMP's setting.

    Examples
    --------
    >>> itl.correntropy([0.0, 1.0, 2.0, 3.0], [0.0, 1.0, 2.0, 300.0], bandwidth=1.0)
    0.75
    """
    threads, auto = as_threads(n_threads), is_auto(bandwidth)
    # At a given width, the core's own pass finds a value that is not finite.
    policy = nan_policy if auto or nan_policy != "raise" else None
    one = read_numbers(x, "x", policy)
    other = read_like(y, "y", one.columns, policy)
    check_same_rows(one, other)
    if policy:
        one, other = without_gaps(one, other, nan_policy=policy)
    first, second = one.values, other.values
    width = widths.correntropy_width(first, second) if auto else as_width(bandwidth, one.columns)
    with np.errstate(over="ignore", invalid="ignore"):
        errors: Any = first - second
        if width.size > 1:
            errors = errors / width if width.ndim == 1 else np.linalg.solve(width, errors.T).T
    unit = width.item() if width.size == 1 else 1.0
    log_mean = _native.zedm.log_mean_kernel(errors, unit, threads)
    if math.isnan(log_mean):
        with_policy(one, nan_policy)
        with_policy(other, nan_policy)
        # An error that overflowed is too far away to count.
        log_mean = _native.zedm.log_mean_kernel(np.nan_to_num(errors, nan=1e308), unit, threads)
    return min(math.exp(log_mean), 1.0)


@public()
def cs_divergence(
    X: Any,
    Y: Any,
    bandwidth: Any = "auto",
    *,
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> float:
    """Return the Cauchy-Schwarz divergence between two samples' kernel density estimates.

    ``−log((∫pq)² / (∫p² ∫q²))`` is symmetric, 0 for equal samples, and large but finite for
    samples that lie far apart.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
    Y : array or frame of shape (m,) or (m, d)
    bandwidth : "auto", float, or array of shape (d,) or (d, d)
        The width of both estimates. "auto" follows the geometric mean of the samples' own scales
        in each column (finer where `select_bandwidth` finds modes or ridges). It also takes off
        what the pairs i = j add, and restores what smoothing takes from a shift.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    method, rtol, n_threads
        As for `kernel_sum`.

    Examples
    --------
    >>> round(itl.cs_divergence([0.0], [1000.0], bandwidth=1.0), 6)
    500000.0
    """
    options = as_options(method, rtol, n_threads)
    table = read_numbers(X, "X", nan_policy)
    other = read_like(Y, "Y", table.columns, nan_policy, min_rows=1)
    x, y = _sample(table, nan_policy), _sample(other, nan_policy)
    if is_auto(bandwidth):
        factor = divergence_factor(len(x), len(y), x.shape[1])
        width = widths.divergence_width(x, y, factor, options)
    else:
        factor, width = None, as_width(bandwidth, table.columns)
    return quadratic.divergence(EngineSums(options), x, y, width, blur=factor)[0]


@public()
def quadratic_mutual_information(
    X: Any,
    Y: Any,
    bandwidth: Any = "auto",
    *,
    form: str = "cauchy_schwarz",
    nan_policy: str = "raise",
    method: str = "auto",
    rtol: float = 1e-10,
    n_threads: int | None = None,
) -> float:
    """Return how far the joint density of paired rows is from the product of its marginals.

    It is never negative, and tends to 0 only for independent variables.

    Parameters
    ----------
    X : array or frame of shape (n,) or (n, d)
    Y : array or frame of shape (n,) or (n, e)
    bandwidth : "auto", float, or array of shape (d + e,) or (d + e, d + e)
        The joint estimate's width: for the columns of X, then those of Y. A matrix must be block
        diagonal. "auto" lets each side tell about ∛n places apart, whatever its shape or number of
        columns, and takes off what shuffled rows would give, so independent sides score near 0.
    form : {"cauchy_schwarz", "euclidean"}
        With p the joint density and q the product: ``−log((∫pq)² / (∫p² ∫q²))``, in nats, or
        ``∫(p − q)²``, which has the units of a density. At the automatic width, a side of more
        than three columns is measured in volumes of its kernel instead.
    nan_policy : {"raise", "omit"}
        "omit" drops each row that has a missing or infinite cell.
    method, rtol, n_threads
        As for `kernel_sum`.

    Examples
    --------
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> itl.quadratic_mutual_information(x, x**2) > 10 * itl.quadratic_mutual_information(x, noise)
    True
    """
    options = as_options(method, rtol, n_threads)
    form = as_choice(form, "form", quadratic.FORMS)
    sides = read_numbers(X, "X", nan_policy), read_numbers(Y, "Y", nan_policy)
    check_same_rows(*sides)
    first, second = without_gaps(*sides, nan_policy=nan_policy)
    x, y = first.values, second.values
    if auto := is_auto(bandwidth):
        width = np.concatenate([widths.information_width(side, options) for side in (x, y)])
    else:
        width = as_width(bandwidth, beside(first.columns, second.columns))
    return quadratic.mutual_information(EngineSums(options), x, y, width, form, auto)[0]
