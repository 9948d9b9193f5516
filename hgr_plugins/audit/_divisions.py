"""The ways in which the rows are divided into groups: by each attribute, and by several at once."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from hgr_plugins._utils.codes import sorted_rows
from hgr_plugins._utils.grouping import as_ranges
from hgr_plugins._utils.kinds import is_quantity
from hgr_plugins._utils.repeats import squared_weights
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.variable import DEFAULT_BINS, MAX_GROUPS, Variable
from hgr_plugins.audit._records import MIN_ROWS, is_unique_key, spelt

UNKNOWN = "(unknown)"
SMALL_SHARE = 0.02
_ENOUGH_ROWS = 100  # which put a rate within ten points, however small a share they are
_MAX_CROSSED = 2000


@dataclass(frozen=True)
class Division:
    """Groups in sorted order. Each is ``compared``, ``small`` or ``unknown``."""

    name: str
    codes: Codes
    names: np.ndarray
    status: np.ndarray
    crossed: bool
    subjects: Codes | None  # whose each row is, where rows repeat

    @property
    def rows_a_subject(self) -> Floats:
        """For each group, how many of its rows are worth one independent row."""
        return np.bincount(
            self.codes, squared_weights(np.ones(len(self.codes)), self.subjects, self.codes)
        ) / np.bincount(self.codes)

    @property
    def compared(self) -> np.ndarray:
        return self.status == "compared"


def default_min_rows(n_rows: int) -> int:
    return min(_ENOUGH_ROWS, int(np.ceil(SMALL_SHARE * n_rows)))


def divide(attributes: pd.DataFrame, min_rows: int, subjects: Codes | None) -> list[Division]:
    """Divide by each attribute, then by each pair, and then by all."""
    for _, column in attributes.items():
        _check_attribute(column)
    groups = pd.DataFrame({name: as_groups(column, DEFAULT_BINS) for name, column in attributes.items()})
    sizes = sorted({1, min(2, groups.shape[1]), groups.shape[1]})
    return [
        _cross(groups[list(names)], min_rows, subjects)
        for size in sizes
        for names in combinations(groups, size)
    ]


def as_groups(column: pd.Series, n_bins: int) -> pd.Series:
    """Name each row's value, or its range if the column is a quantity, as categories in sorted order."""
    known = column.dropna()
    if is_quantity(known):
        ranges = as_ranges(known, n_bins, np.ones(len(known)))
        known = ranges.cat.rename_categories(lambda name: re.sub(r"^(.+) to \1$", r"\1", name))
    codes, values = pd.factorize(known, sort=True)
    names = pd.Series([spelt(value) for value in values.tolist()] + [UNKNOWN])
    rows = np.full(len(column), len(values))
    rows[column.notna()] = codes
    return pd.Series(pd.Categorical(names, names.unique(), ordered=True)[rows], name=column.name)


def _check_attribute(column: pd.Series) -> None:
    name, count = f"attribute={column.name!r}", column.nunique()
    if count < 2 or column.count() < MIN_ROWS:
        raise ValueError(
            f"{name} has {count} value(s) in {column.count():,} rows, too few to compare groups."
        )
    if is_unique_key(column) or (count > MAX_GROUPS and not is_quantity(column)):
        raise ValueError(
            f"{name} has {count:,} values in {len(column):,} rows. Check that it is not an identifier, or "
            f"merge rare groups: the limit is {MAX_GROUPS}."
        )


def _cross(groups: pd.DataFrame, min_rows: int, subjects: Codes | None) -> Division:
    name = " & ".join(map(str, groups))
    variable = Variable(name, groups, ("categorical",) * groups.shape[1])
    grouping = variable.groups(DEFAULT_BINS, np.ones(len(groups)), most=np.inf)
    if len(grouping.table) > _MAX_CROSSED:
        raise ValueError(
            f"{name} has {len(grouping.table):,} groups, and the limit is {_MAX_CROSSED:,}. Name fewer "
            "attributes at once."
        )
    order = sorted_rows(grouping.table)
    codes = np.argsort(order)[grouping.codes]
    unknown = grouping.table.eq(UNKNOWN).any(axis=1).to_numpy()[order]
    sizes = np.where(unknown, 0, np.bincount(codes))
    compared = sizes >= min_rows
    if compared.sum() < 2:  # a rough comparison says more than none
        compared = ~unknown
    compared[np.argsort(-sizes, kind="stable")[MAX_GROUPS:]] = False
    status = np.select([unknown, compared], ["unknown", "compared"], "small")
    return Division(name, codes, grouping.names()[order], status, groups.shape[1] > 1, subjects)
