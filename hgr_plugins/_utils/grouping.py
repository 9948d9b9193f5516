"""Groups as users read them, and the ranges that a quantity is cut into."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._utils.codes import quantile_bins, sorted_rows
from hgr_plugins._utils.columns import as_numbers, is_time
from hgr_plugins._utils.types import Codes, Floats


class Grouping(NamedTuple):
    """Each row's group, numbered in order of first appearance, and the values or ranges of each group."""

    codes: Codes
    table: pd.DataFrame

    def listed(self, counted: bool) -> pd.DataFrame:
        """Return the table in sorted order, if ``counted`` with each group's ``rows``."""
        table = self.table.copy()
        if counted:
            table.insert(table.shape[1], "rows", np.bincount(self.codes), allow_duplicates=True)
        return table.iloc[sorted_rows(self.table)].reset_index(drop=True)

    def names(self) -> np.ndarray:
        """Return each group as text."""
        return np.array(
            [", ".join(map(str, row)) for row in self.table.itertuples(index=False)], dtype=object
        )

    def values(self) -> list[Any]:
        """Return each group as its attribute's own value, or where several are crossed as text."""
        return (self.table.iloc[:, 0] if self.table.shape[1] == 1 else self.names()).tolist()

    def quoted(self, group: int) -> str:
        """Name one group in a message, with its attributes' names where they have any."""
        values = [(label, column.iloc[[group]].tolist()[0]) for label, column in self.table.items()]
        return ", ".join(
            f"{label}={value!r}" if isinstance(label, str) else repr(value) for label, value in values
        )


def as_ranges(column: pd.Series, n_bins: int, weights: Floats) -> pd.Series:
    """Return each row's range, as an ordered category."""
    values = as_numbers(column)
    bins = pd.factorize(quantile_bins(values, n_bins, weights), sort=True)[0]
    rows = pd.Series(values).groupby(bins).agg(["idxmin", "idxmax"]).to_numpy().ravel()
    ends = column.iloc[rows].astype(str).tolist() if is_time(column) else _rounded(values[rows])
    ranges = [f"{low} to {high}" for low, high in zip(ends[::2], ends[1::2], strict=True)]
    return pd.Series(pd.Categorical.from_codes(bins, ranges, ordered=True), name=column.name)


def _rounded(ends: Floats) -> list[str]:
    """Keep three digits, or as many more as tell the ranges apart. No digit before the point is lost."""
    for digits in range(3, 18):
        spelt = [
            np.format_float_positional(end, max(digits, len(f"{abs(end):.0f}")), fractional=False, trim="-")
            for end in ends
        ]
        if len(set(spelt[::2])) == len(ends) // 2:
            break
    return spelt
