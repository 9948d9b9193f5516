"""The ways in which the rows are divided into groups: by each attribute, and by several at once."""

import re
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import is_fractional, is_time
from hgr_plugins._input.identifiers import is_identifier
from hgr_plugins._input.kinds import is_continuous
from hgr_plugins._input.spellings import as_text
from hgr_plugins._input.variable import DEFAULT_BINS, MAX_GROUPS, Variable, as_ranges
from hgr_plugins._utils import Codes, Floats, sorted_rows
from hgr_plugins.audit._table._cases import Cases
from hgr_plugins.audit._table._columns import FEWEST_SHOWN, MIN_ROWS
from hgr_plugins.audit._table._sample import AuditSample

UNKNOWN = "(unknown)"
# This decides which groups are compared, so it matters: doubled, it moved an interval's end by 23 points.
SMALL_SHARE = 0.02  # of the rows, under which a group is small by default; a rule of thumb
_ENOUGH_ROWS = 100  # give a rate to within ten points at 95%, so such a group is never small by default
_MAX_CROSSED = 2000  # groups; a size limit


@dataclass(frozen=True)
class AuditGrouping:
    """Groups in sorted order. Each is ``compared``, ``small`` or ``unknown``."""

    name: str
    codes: Codes  # of the rows that have a decision
    names: np.ndarray
    status: np.ndarray
    rows: np.ndarray
    people: Floats  # the effective sample size of those rows
    undecided: np.ndarray  # the rows that have no decision
    crossed: bool

    @property
    def compared(self) -> np.ndarray:
        return self.status == "compared"

    @property
    def known(self) -> np.ndarray:
        return self.status != "unknown"

    @property
    def undecided_share(self) -> Floats:
        return self.undecided / (self.rows + self.undecided)


def default_min_rows(n_rows: float) -> int:
    return int(np.clip(np.ceil(SMALL_SHARE * n_rows), FEWEST_SHOWN, _ENOUGH_ROWS))


@dataclass(frozen=True)
class GroupingMaker:
    """Divides the rows into groups, and decides which groups are large enough to compare."""

    sample: AuditSample  # all the rows
    decided: np.ndarray  # which of those are cases
    cases: Cases
    min_rows: int

    def groupings(self) -> list[AuditGrouping]:
        """Divide by each attribute, then by each pair, and then by all."""
        table, weights = self.sample.table[self.sample.attributes], self.sample.weights
        for _, column in table.items():
            _check_attribute(column)
        groups = pd.DataFrame({name: as_groups(table[name], DEFAULT_BINS, weights) for name in table})
        sizes = sorted({1, min(2, groups.shape[1]), groups.shape[1]})
        return [self._cross(groups[list(names)]) for size in sizes for names in combinations(groups, size)]

    def by_value(self) -> list[AuditGrouping]:
        """Divide by each value where whole numbers were cut into ranges, since they may be codes."""
        return [
            self._cross(as_groups(column.astype("category"), DEFAULT_BINS, self.sample.weights).to_frame())
            for _, column in self.sample.table[self.sample.attributes].items()
            if is_continuous(column)
            and not (is_fractional(column) or is_time(column))
            and column.nunique() < _MAX_CROSSED
        ]

    def _cross(self, groups: pd.DataFrame) -> AuditGrouping:
        """Return the grouping with a group for each combination of these columns that occurs."""
        name = " & ".join(map(str, groups))
        variable = Variable(name, groups, ("categorical",) * groups.shape[1])
        crossing = variable.groups(DEFAULT_BINS, self.sample.weights, most=np.inf)
        if (n_groups := len(crossing.table)) > _MAX_CROSSED:
            raise ValueError(
                f"{name} has {n_groups:,} groups, and the limit is {_MAX_CROSSED:,}. Name fewer "
                "attributes at once."
            )
        order = sorted_rows(crossing.table)
        codes = np.argsort(order)[crossing.codes]
        rows, undecided = (
            np.bincount(codes, self.sample.weights * part).round() for part in (self.decided, ~self.decided)
        )
        codes = codes[self.decided]
        people = self.cases.people(codes, n_groups)
        unknown = crossing.table.eq(UNKNOWN).any(axis=1).to_numpy()[order]
        sizes = np.where(unknown | (people < FEWEST_SHOWN), 0, rows)
        compared = sizes >= self.min_rows
        if compared.sum() < 2:  # a rough comparison says more than none
            compared = sizes > 0
        compared[np.argsort(-sizes, kind="stable")[MAX_GROUPS:]] = False
        status = np.select([unknown, compared], ["unknown", "compared"], "small")
        names = crossing.names()[order]
        return AuditGrouping(name, codes, names, status, rows, people, undecided, groups.shape[1] > 1)


def as_groups(column: pd.Series, n_bins: int, weights: Floats) -> pd.Series:
    """Name each row's value, or its range if the column is continuous, as categories in sorted order."""
    known = column.dropna()
    if is_continuous(known):
        ranges = as_ranges(known, n_bins, weights[column.notna()])
        known = ranges.cat.rename_categories(lambda name: re.sub(r"^(.+) to \1$", r"\1", name))
    codes, values = pd.factorize(known, sort=True)
    names = pd.Series([as_text(value) for value in values.tolist()] + [UNKNOWN])
    rows = np.full(len(column), len(values))
    rows[column.notna()] = codes
    return pd.Series(pd.Categorical(names, names.unique(), ordered=True)[rows], name=column.name)


def _check_attribute(column: pd.Series) -> None:
    name, count = f"attribute={column.name!r}", column.nunique()
    if count < 2 or column.count() < MIN_ROWS:
        raise ValueError(
            f"{name} has {count} value(s) in {column.count():,} rows, too few to compare groups."
        )
    if is_identifier(column) or (count > MAX_GROUPS and not is_continuous(column)):
        raise ValueError(
            f"{name} has {count:,} values in {len(column):,} rows. Check that it is not an identifier, or "
            f"merge rare groups: the limit is {MAX_GROUPS}."
        )
