"""Number categories, and count them."""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils.types import Codes, Floats


def joint_codes(*columns: Any) -> Codes:
    """Number the distinct rows of the columns in order of first appearance.

    That order makes every later result independent of the categories' names.
    """
    codes = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for column in columns[1:]:
        more = joint_codes(column)
        codes = joint_codes(codes * (more.max() + 1) + more)
    return codes


def first_rows(codes: np.ndarray) -> Codes:
    """Return the position at which each code first occurs, in the order of the codes."""
    return np.unique(codes, return_index=True)[1]


def quantile_bins(values: Floats, n_bins: int, weights: Floats | None = None) -> Codes:
    """Number each value's bin, among at most ``n_bins`` of near-equal weight. Ties share a bin."""
    distinct, position = np.unique(values, return_inverse=True)
    if len(distinct) <= n_bins:
        return position
    mass = np.bincount(position, weights)
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.minimum(middle * n_bins, n_bins - 1).astype(np.intp)[position]


def count_table(codes: tuple[Codes, ...], shape: tuple[int, ...], weights: Floats) -> Floats:
    """Add up the weight of each combination of codes."""
    flat = np.bincount(np.ravel_multi_index(codes, shape), weights, minlength=int(np.prod(shape)))
    return flat.reshape(shape).astype(np.float64, copy=False)


def sorted_rows(table: pd.DataFrame) -> Codes:
    """Return the order that sorts a table's rows, by its first column first. Text may mix with numbers."""
    return np.lexsort([pd.factorize(column, sort=True)[0] for _, column in table.items()][::-1])
