"""Nearest-neighbour estimates of mutual information."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree
from scipy.special import digamma

from hgr_plugins._utils.codes import joint_codes
from hgr_plugins._utils.columns import as_numbers
from hgr_plugins._utils.settings import check_count
from hgr_plugins._utils.types import Floats, Kinds
from hgr_plugins._utils.variable import Variable, read_variables

_APART = 1e6  # the distance between two categories; standardised quantities are always nearer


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
    variables = read_variables((x, x_type), (y, y_type), (given, given_type))
    if (n_rows := len(variables[0].frame)) <= check_count(n_neighbors, "n_neighbors", 1):
        raise ValueError(f"n_neighbors={n_neighbors} needs more rows than that; x and y have {n_rows}.")
    a, b, *c = map(_coordinates, variables)

    joint = np.hstack([a, b, *c])
    # Query each distinct row once: discrete data would otherwise take quadratic time.
    distinct, first, repeats = np.unique(joint, axis=0, return_index=True, return_counts=True)
    distances = KDTree(joint).query(distinct, n_neighbors + 1, p=np.inf)[0]
    radii = np.nextafter(np.where(distances < _APART / 2, distances, 0).max(axis=1), 0)

    def log_count(*parts: Floats) -> Floats:
        points = np.hstack(parts)
        queries, position = np.unique(np.column_stack([points[first], radii]), axis=0, return_inverse=True)
        counts = KDTree(points).query_ball_point(
            queries[:, :-1], queries[:, -1], p=np.inf, return_length=True
        )
        return digamma(counts)[position.ravel()]

    terms = log_count(joint) + (log_count(*c) if c else digamma(n_rows)) - log_count(a, *c) - log_count(b, *c)
    return max(float(np.average(terms, weights=repeats)), 0.0)


def _coordinates(variable: Variable) -> Floats:
    columns = []
    for column, continuous in variable.complete_columns():
        if continuous:
            values = as_numbers(column)
            columns.append((values - values.mean()) / (values.std() or 1))
        else:
            columns.append(joint_codes(column) * _APART)
    return np.column_stack(columns)
