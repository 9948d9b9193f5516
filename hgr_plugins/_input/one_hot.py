"""Find the one-hot columns of a table, which together are one categorical column."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._utils import Codes, Floats

_MOST_INDICATORS = 254  # with "none of them", as many categories as histogram boosting can hold
_SCREENED_ROWS = 200  # enough for most other columns to show a third value; it only affects speed


class OneHot(NamedTuple):
    """Columns of two values each, rescaled or not, of which a row has at most one at the higher value."""

    positions: list[int]
    thresholds: Floats

    def codes(self, values: Floats) -> Codes:
        """Return which of these columns each row has set, or −1. ``values`` holds just these columns."""
        is_set = values > self.thresholds
        return np.where(is_set.any(axis=1), is_set.argmax(axis=1), -1)


def find_one_hot(frame: pd.DataFrame) -> list[OneHot]:
    """Return each run of three or more adjacent columns that are one-hot."""
    runs: list[tuple[list[int], list[float]]] = []
    taken = None  # the rows that the present run has set, if there is such a run
    for position, (_, column) in enumerate(frame.items()):
        if (threshold := _threshold(column)) is None:
            taken = None
            continue
        is_set = column.to_numpy() > threshold
        if taken is None or (taken & is_set).any() or len(runs[-1][0]) == _MOST_INDICATORS:
            runs.append(([], []))
            taken = np.zeros(len(frame), bool)
        taken |= is_set
        runs[-1][0].append(position)
        runs[-1][1].append(threshold)
    return [OneHot(run, np.array(cuts)) for run, cuts in runs if np.isfinite(cuts).sum() > 2]


def _threshold(column: pd.Series) -> float | None:
    """Return what lies between a column's two values, which is infinite for one value, and None for more."""
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        return None
    values = column.to_numpy()
    if len(np.unique(values[:_SCREENED_ROWS])) > 2:
        return None
    low, high = values.min(), values.max()
    if not ((values == low) | (values == high)).all():
        return None
    return (float(low) + float(high)) / 2 if high > low else np.inf
