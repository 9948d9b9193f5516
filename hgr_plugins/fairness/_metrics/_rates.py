"""What a criterion measures in a table of counts, indexed ``[..., decision, class, group]``.

A reported gap has a normal interval. A ratio and ``confidence`` use exact limits, which suit rare outcomes.
"""

import numpy as np
from scipy import sparse
from scipy.special import betaincinv
from scipy.stats import norm

from hgr_plugins._utils import Floats
from hgr_plugins.core import modes
from hgr_plugins.fairness._policy._criteria import Criterion


def group_rates(table: Floats, criterion: Criterion) -> tuple[Floats, Floats]:
    """Return P(outcome | stratum, group), and the weight of each stratum and group.

    Where that weight is zero, the rate is undefined and is returned as zero.
    """
    counts = criterion.stratify(table)
    sizes = counts.sum(axis=-2, keepdims=True)
    return counts / np.where(sizes > 0, sizes, 1), sizes


def rate_gradients(table: Floats, criterion: Criterion) -> sparse.csc_array:
    """Differentiate ``group_rates``, with a row for each entry of the table and a column for each rate."""
    rates, sizes = group_rates(table, criterion)
    decision, label, group = np.indices(table.shape).reshape(3, -1, 1)
    outcome, condition = criterion.roles(decision, label)
    stratum, outcomes = 0 if condition is None else condition, np.arange(rates.shape[1])
    # An entry moves only the rates of its own stratum and group.
    moved = np.arange(rates.size).reshape(rates.shape)[stratum, outcomes, group]
    divisors = np.where(sizes > 0, sizes, np.inf)[stratum, 0, group]
    slopes = ((outcome == outcomes) - rates.flat[moved]) / divisors
    entries = np.repeat(np.arange(table.size), len(outcomes))
    return sparse.csc_array((slopes.ravel(), (entries, moved.ravel())), shape=(table.size, rates.size))


def _extremes(table: Floats, criterion: Criterion, allowances: Floats | float) -> tuple[Floats, Floats]:
    """Return the lowest and the highest group's rate, each moved inwards by its allowance."""
    rates, sizes = group_rates(table, criterion)
    lowest = np.where(sizes > 0, rates + allowances, 1).min(axis=-1)
    return lowest, np.where(sizes > 0, rates - allowances, 0).max(axis=-1)


def gap(table: Floats, criterion: Criterion, allowances: Floats | float = 0) -> Floats:
    """Return the largest difference in one rate between two groups that have it, beyond their allowances."""
    lowest, highest = _extremes(table, criterion, allowances)
    return (highest - lowest).max(axis=(-2, -1), initial=0)


def shortfall(table: Floats, criterion: Criterion, allowances: Floats | float = 0) -> Floats:
    """Return 1 − the least ratio of two groups' rates of the last outcome. Rates of zero are equal."""
    lowest, highest = (one[..., -1] for one in _extremes(table, criterion, allowances))
    return ((highest - lowest) / np.where(highest > 0, highest, np.inf)).max(axis=-1, initial=0)


def table_hgr(table: Floats, criterion: Criterion) -> float:
    """Return the largest maximal correlation between outcome and group in any stratum."""
    strata = [counts for counts in criterion.stratify(table) if counts.any()]
    return max((float(modes(counts, 1).correlations[0]) for counts in strata), default=0.0)


def effective_rows(sizes: Floats, squares: Floats) -> Floats:
    """Return how many independent rows of equal weight would be as precise as these (Kish)."""
    return sizes**2 / np.where(squares > 0, squares, 1)


def rate_variance(rates: Floats, sizes: Floats, squares: Floats) -> Floats:
    """Return the variance of weighted rates, from their rows' total weight and total squared weight.

    It uses Kish's effective sample size, and one more row of each outcome so that it is never zero.
    """
    effective = effective_rows(sizes, squares)
    padded = (rates * effective + 1) / (effective + 2)
    return padded * (1 - padded) / (effective + 2)


def normal_limits(difference: Floats, variance: Floats, tail: float) -> Floats:
    """Stack the ends of a normal interval for a difference of rates. Each errs with ``tail``."""
    margin = norm.isf(tail) * np.sqrt(variance)
    return np.clip([difference - margin, difference + margin], -1, 1)


def gap_uncertainty(table: Floats, squares: Floats, criterion: Criterion, level: float) -> tuple[float, ...]:
    """Return the two ends of an interval for the gap, and the largest standard error of a difference.

    ``squares`` is the same table of squared weights. Each difference gets a normal interval, widened by
    Bonferroni's rule to hold for all at once.
    """
    rates, sizes = group_rates(table, criterion)
    variance = rate_variance(rates, sizes, group_rates(squares, criterion)[1])
    first, second = np.triu_indices(table.shape[-1], 1)
    defined = np.broadcast_to((sizes[..., first] > 0) & (sizes[..., second] > 0), rates[..., first].shape)
    if not defined.any():
        return 0.0, 0.0, 0.0
    difference = np.abs(rates[..., first] - rates[..., second])[defined]
    variance = (variance[..., first] + variance[..., second])[defined]
    # With two outcomes, each difference appears twice.
    n_comparisons = len(difference) / (2 if rates.shape[-2] == 2 else 1)
    low, high = normal_limits(difference, variance, (1 - level) / 2 / n_comparisons)
    return max(low.max(), 0.0), high.max(), np.sqrt(variance.max())


def rate_limits(rates: Floats, rows: Floats, tail: float) -> Floats:
    """Stack Clopper and Pearson's lower limits, the rates, and the upper limits. Each errs with ``tail``."""
    low, high = (
        np.where(count > 1e-9, betaincinv(np.maximum(count, 1e-9), np.maximum(rows - count, 0) + 1, tail), 0)
        for count in (rates * rows, (1 - rates) * rows)
    )
    return np.array([low, rates, 1 - high])


def difference_limits(first: Floats, second: Floats, relative: bool) -> Floats:
    """From two ``rate_limits``, stack the limits of their difference, or if ``relative`` of their log ratio.

    They combine as independent errors do (Zou and Donner, 2008).
    """
    (low, rate, high), (other_low, other, other_high) = (
        np.log(ends + 1e-12) if relative else ends for ends in (first, second)
    )
    down, up = np.hypot(rate - low, other_high - other), np.hypot(high - rate, other - other_low)
    return np.array([rate - other - down, rate - other + up])


def exact_limits(
    table: Floats, squares: Floats, criterion: Criterion, level: float, relative: bool
) -> Floats:
    """Return a lower and an upper limit for the population's gap, or if ``relative`` for its shortfall.

    By Bonferroni's rule they hold for all pairs at once. A group without rows in a stratum could have any
    rate there.
    """
    rates, sizes = group_rates(table, criterion)
    rates = rates[..., 1:, :] if rates.shape[-2] == 2 else rates  # one outcome's rate fixes the other's
    rows, n_groups = effective_rows(sizes, group_rates(squares, criterion)[1]), rates.shape[-1]
    ends = rate_limits(rates, rows, (1 - level) / (np.prod(rates.shape[-3:]) * max(n_groups - 1, 1)))
    compared = np.expand_dims(sizes.any(axis=-1), (-2, -1)) & ~np.eye(n_groups, dtype=bool)
    limits = np.where(compared, difference_limits(ends[..., :, None], ends[..., None, :], relative), 0)
    limits = limits.max(axis=(-4, -3, -2, -1), initial=0)
    return -np.expm1(-limits) if relative else np.minimum(limits, 1)
