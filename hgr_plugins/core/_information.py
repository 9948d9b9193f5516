"""Nearest-neighbour estimates of mutual information."""

from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from hgr_plugins._input.columns import as_numbers
from hgr_plugins._input.variable import Variable, read_variables
from hgr_plugins._utils import Codes, Floats, Kinds, check_count, joint_codes

_APART = 1e6  # the distance between two categories; standardised numbers are always nearer


def mutual_information(
    x: Any,
    y: Any,
    *,
    given: Any = None,
    n_neighbors: int = 5,
    x_type: Kinds = None,
    y_type: Kinds = None,
    given_type: Kinds = None,
) -> float:
    """Estimate I(x; y), or I(x; y | given), in nats.

    This is the estimator of Kraskov, Stögbauer and Grassberger, and with ``given`` that of Frenzel and Pompe.
    Neighbours must share their categories, and tied rows are counted as they are, so that discrete and mixed
    variables need no added noise. A negative estimate is returned as zero. Like all such estimators it reads
    too low in many dimensions.

    Parameters
    ----------
    x, y, given : array-like of shape (n_rows,) or (n_rows, n_columns)
        The two variables, and an optional one to condition on.
    x_type, y_type, given_type
        As in ``maximal_correlation``.
    n_neighbors : int, default=5
        More neighbours give less variance and more bias.

    References
    ----------
    - Kraskov, Stögbauer and Grassberger (2004). Estimating Mutual Information.
    - Frenzel and Pompe (2007). Partial Mutual Information for Coupling Analysis of Multivariate Time Series.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.core import mutual_information
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    >>> round(mutual_information(x, 0.8 * x + 0.6 * noise), 1)  # the truth is -log(0.6) = 0.51
    0.5
    """
    variables = read_variables((x, x_type), (y, y_type), (given, given_type))[0]
    if (n_rows := len(variables[0].frame)) <= check_count(n_neighbors, "n_neighbors", 1):
        raise ValueError(f"n_neighbors={n_neighbors} needs more rows than that; x and y have {n_rows}.")
    a, b, *c = map(_coordinates, variables)

    # With neighbours side by side, each step finds in the cache what the last one read.
    order = KDTree(np.hstack([a, b, *c])).indices
    a, b, *c = (part[order] for part in (a, b, *c))
    joint = np.hstack([a, b, *c])
    # Query each distinct row once: discrete data would otherwise take quadratic time.
    first, repeats = _distinct_rows(joint)
    radii, inside = _neighbourhoods(joint[first], repeats, n_neighbors + 1)
    x_axes, y_axes, *given_axes = (
        [_Axis.of(column, first, radii) for column in part.T] for part in (a, b, *c)
    )

    def log_count(*axes: _Axis) -> Floats:
        return digamma(_count_near([*axes, *chain(*given_axes)], first, radii))

    log_given = log_count() if c else digamma(n_rows)
    terms = digamma(inside) + log_given - log_count(*x_axes) - log_count(*y_axes)
    return max(float(np.average(terms, weights=repeats)), 0.0)


def _coordinates(variable: Variable) -> Floats:
    """Return the rows as points: continuous columns standardised, and categories far apart."""
    columns = []
    for column, continuous in variable.complete_columns():
        if continuous:
            values = as_numbers(column)
            columns.append((values - values.mean()) / (values.std() or 1))
        else:
            columns.append(joint_codes(column) * _APART)
    return np.column_stack(columns)


def _distinct_rows(points: Floats) -> tuple[Codes, Codes]:
    """Return where each distinct row first occurs, and how often it does."""
    return np.unique(joint_codes(*points.T), return_index=True, return_counts=True)[1:]


def _neighbourhoods(points: Floats, repeats: Codes, size: int) -> tuple[Floats, Codes]:
    """Return the radius that just fails to hold ``size`` rows around each point, and the rows that it holds.

    Where a point's categories have fewer rows than that, the farthest of them sets the radius.
    """
    distances, neighbours = KDTree(points).query(points, size, p=np.inf, distance_upper_bound=_APART / 2)
    rows = np.append(repeats, 0)[neighbours]  # a missing neighbour has the index past the last
    needed = (rows > 0) & (rows.cumsum(axis=1) - rows < size)
    radii = np.nextafter(distances.max(axis=1, where=needed, initial=0), 0)
    return radii, rows.sum(axis=1, where=distances <= radii[:, None])


class _Axis(NamedTuple):
    """One coordinate of all rows. Those whose rank is in ``[low, high)`` are within a centre's radius."""

    values: Floats
    ranks: Codes
    low: Codes
    high: Codes

    @classmethod
    def of(cls, values: Floats, centres: Codes, radii: Floats) -> "_Axis":
        levels, ranks = np.unique(values, return_inverse=True)
        low = len(levels) - _end_of_reach(-levels[::-1], -values[centres], radii)
        return cls(values, ranks, low, _end_of_reach(levels, values[centres], radii))


def _end_of_reach(levels: Floats, centres: Floats, radii: Floats) -> Codes:
    """Count the sorted levels that exceed each centre by at most its radius.

    A neighbour lies one rounding error outside each radius, so searching for ``centres + radii`` miscounts.
    """
    padded = np.append(levels, np.full(len(levels), np.inf))
    ends = np.zeros(len(centres), np.intp)
    for bit in reversed(range(len(levels).bit_length())):
        ends += (padded[ends + (2**bit - 1)] - centres <= radii) * 2**bit
    return ends


def _count_near(axes: list[_Axis], centres: Codes, radii: Floats) -> Codes:
    """Count the rows within each centre's radius on all the axes.

    A tree would visit each of those rows, which is slow. Up to two continuous axes are counted by rank.
    """
    wide = [axis for axis in axes if (axis.high - axis.low > 1).any()]
    if len(wide) > 2:
        return _count_in_trees(np.column_stack([axis.values for axis in axes]), centres, radii)
    # On the other axes only equal values are near, which splits the rows into cells.
    exact = [axis.ranks for axis in axes if (axis.high - axis.low == 1).all()]
    cells = joint_codes(np.zeros_like(axes[0].ranks), *exact)
    if not wide:
        return np.bincount(cells)[cells[centres]]
    offsets = cells * len(cells)
    keys = offsets + wide[0].ranks
    order = np.argsort(keys)
    spans = np.searchsorted(keys[order], offsets[centres] + [wide[0].low, wide[0].high])
    if len(wide) == 1:
        return spans[1] - spans[0]
    ranks = wide[1].ranks[order]
    return _count_below(ranks, spans, wide[1].high) - _count_below(ranks, spans, wide[1].low)


def _count_below(ranks: Codes, spans: Codes, bounds: Codes) -> Codes:
    """Count the ranks below each bound in ``ranks[spans[0]:spans[1]]``, by a wavelet matrix.

    From the highest bit down, the ranks are sorted by that bit, and each span follows those of its ranks that
    still agree with its bound.
    """
    counts = np.zeros_like(bounds)
    for bit in reversed(range(len(ranks).bit_length())):
        clear, above = ranks & 2**bit == 0, bounds & 2**bit > 0
        before = np.append(0, clear.cumsum())
        among_clear = before[spans]
        counts += above * (among_clear[1] - among_clear[0])
        spans = np.where(above, before[-1] + spans - among_clear, among_clear)
        ranks = np.append(ranks[clear], ranks[~clear])
    return counts


def _count_in_trees(points: Floats, centres: Codes, radii: Floats) -> Codes:
    """Count the points near each centre, with a tree for each binary digit of how often a point repeats."""
    first, repeats = _distinct_rows(points)
    counts = np.zeros(len(centres), np.intp)
    for bit in range(int(repeats.max()).bit_length()):
        if len(rows := first[repeats & 2**bit > 0]):
            tree = KDTree(points[rows])
            counts += 2**bit * tree.query_ball_point(points[centres], radii, p=np.inf, return_length=True)
    return counts
