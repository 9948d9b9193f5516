"""Which rates of which groups are compared, and how far apart they are."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import norm

from hgr_plugins._input.variable import Grouping
from hgr_plugins._utils import Floats, check_flag, check_non_negative, first_rows, joint_codes
from hgr_plugins.fairness._metrics._rates import (
    effective_rows,
    exact_limits,
    gap,
    gap_uncertainty,
    group_rates,
    rate_gradients,
    rate_variance,
    shortfall,
)
from hgr_plugins.fairness._policy._criteria import Criterion
from hgr_plugins.fairness._policy._small_groups import allowance

# Halved or doubled, this moved accuracy by under a point.
_PADDING = 0.05  # of the pooled rate, added to keep the logarithm of a group's rate finite; a rule of thumb


class Partition(NamedTuple):
    """The groups of one attribute, or of all of them crossed."""

    attribute: str
    grouping: Grouping  # its codes say which of these groups each crossed group lies in
    rows: np.ndarray  # the size of each group
    bounded: np.ndarray  # whether it reaches min_group_size

    @property
    def members(self) -> Floats:
        """The matrix that adds up crossed groups into these."""
        return np.eye(len(self.rows))[self.grouping.codes]


def partitions(
    table: pd.DataFrame, rows: np.ndarray, intersections: Any, min_group_size: Any
) -> list[Partition]:
    """Return the sets of groups to compare, from each crossed group's values and number of rows."""
    least = check_non_negative(min_group_size, "min_group_size")
    crossed = check_flag(intersections, "intersections")
    found = []
    for part in [table] if crossed else [table.iloc[:, [i]] for i in range(table.shape[1])]:
        codes = joint_codes(*(column for _, column in part.items()))
        grouping = Grouping(codes, part.iloc[first_rows(codes)])
        sizes, name = np.bincount(codes, rows), " × ".join(map(str, part.columns))
        bounded = sizes >= (least * rows.sum() if least < 1 else least) - 1e-9
        if bounded.sum() < min(len(sizes), 2):
            raise ValueError(
                f"min_group_size={min_group_size!r} leaves no two groups of the attribute {name!r} to "
                f"compare. The most that does is min_group_size={int(np.sort(sizes)[-2:][0])}."
            )
        found.append(Partition(name, grouping, sizes, bounded))
    return found


class Linearised(NamedTuple):
    """Rates and their gradients. A family is one rate of all the groups, which must stay close together."""

    offsets: Floats  # from the pooled rate
    gradients: sparse.csc_array  # a row for each entry of the table, and a column for each rate
    families: np.ndarray
    used: np.ndarray  # False where a rate is undefined, or follows from the others
    allowances: Floats  # by which the rates of small groups may miss the bound


def linearised_gap(parts: list[Linearised]) -> float:
    """Return the largest difference within a family, beyond the allowances."""
    spans = [
        (one.offsets - one.allowances)[rows].max() - (one.offsets + one.allowances)[rows].min()
        for one in parts
        for rows in (one.used & (one.families == family) for family in np.unique(one.families[one.used]))
    ]
    return max([0.0, *spans])


@dataclass(frozen=True)
class Comparison:
    """A criterion's rates between groups: their largest difference, or if ``relative`` 1 − their least ratio.

    Its methods take counts by ``[..., decision, class, crossed group]``, and some their squared weights too.
    """

    criterion: Criterion
    relative: bool
    decisions: Floats  # these matrices add up an axis of the table into what is compared
    classes: Floats
    groups: list[Floats]
    widens: bool = False  # whether small groups get wider bounds

    @classmethod
    def of(
        cls,
        criterion: Criterion,
        parts: list[Partition],
        positives: tuple[np.ndarray, np.ndarray],
        relative: bool = False,
        widens: bool = False,
    ) -> "Comparison":
        """``positives`` marks the favourable one among the decisions, and among the classes."""
        maps = [np.eye(len(one)) for one in positives]
        if relative or criterion.needs_positive:
            outcome = criterion.roles(0, 1)[0]
            maps[outcome] = np.column_stack([~positives[outcome], positives[outcome]]).astype(float)
        if criterion.needs_positive:
            maps[1] = positives[1][:, None].astype(float)
        groups = [one.members[:, one.bounded] for one in parts]
        return cls(criterion, relative, maps[0], maps[1], groups, widens)

    def views(self, tables: Floats) -> list[Floats]:
        """Return the tables as each partition sees them."""
        pooled = (self.decisions.T @ (self.classes.T @ tables).swapaxes(-3, -2)).swapaxes(-3, -2)
        return [pooled @ members for members in self.groups]

    def spread(self, tables: Floats) -> Floats:
        """Return the largest gap, or 1 − the least ratio, in any partition."""
        return np.max([self._measure(view) for view in self.views(tables)], axis=0)

    def excess(self, tables: Floats, squares: Floats) -> Floats:
        """Return what the bound limits: the spread beyond what small groups are allowed."""
        views = self.allowances(tables, squares)
        return np.max([self._measure(view, allowed) for view, allowed in views], axis=0)

    def excess_beyond_error(self, table: Floats, squares: Floats) -> float:
        """Return the excess if each rate were also a standard error nearer to the others."""
        found = []
        for (view, allowed), squared in zip(
            self.allowances(table, squares), self.views(squares), strict=True
        ):
            variance = rate_variance(
                *group_rates(view, self.criterion), group_rates(squared, self.criterion)[1]
            )
            found.append(float(self._measure(view, allowed + np.sqrt(variance))))
        return max(found)

    def large_spread(self, table: Floats, squares: Floats) -> float:
        """Return the spread between the groups that hold the stated bound, or between all if no two do."""
        spreads = []
        for view, allowed in self.allowances(table, squares):
            is_large = (allowed == 0) & (group_rates(view, self.criterion)[1] > 0)
            left_out = ~is_large & (is_large.sum(axis=-1, keepdims=True) > 1)
            spreads.append(float(self._measure(view, left_out.astype(float))))
        return max(spreads)

    def allowances(self, tables: Floats, squares: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Yield each partition's view, and by how much each of its rates may miss the bound."""
        for view, squared in zip(self.views(tables), self.views(squares), strict=True):
            pooled = group_rates(view.sum(axis=-1, keepdims=True), self.criterion)[0]
            rows = effective_rows(*(group_rates(one, self.criterion)[1] for one in (view, squared)))
            yield view, allowance(pooled, rows, max(rows.shape[-3] - 1, 1)) * self.widens

    def _measure(self, view: Floats, allowances: Floats | float = 0) -> Floats:
        return (shortfall if self.relative else gap)(view, self.criterion, allowances)

    def limits(self, tables: Floats, squares: Floats, level: float) -> Floats:
        """Return a lower and an upper limit of the population's spread, from exact binomial ones."""
        views = self._interval_arguments(tables, squares, level)
        return np.max([exact_limits(*one, self.relative) for one in views], axis=0)

    def uncertainty(self, table: Floats, squares: Floats, level: float) -> tuple[float, float, float]:
        """Return the ends of an interval for the spread, and its sampling error at that level."""
        if self.relative:
            low, high = self.limits(table, squares, level)
            return low, high, high - float(self.spread(table))
        views = self._interval_arguments(table, squares, level)
        low, high, error = np.max([gap_uncertainty(*one) for one in views], axis=0)
        return low, high, error * float(norm.isf((1 - level) / 2))

    def _interval_arguments(
        self, tables: Floats, squares: Floats, level: float
    ) -> Iterator[tuple[Floats, Floats, Criterion, float]]:
        """Yield each partition's two views, the criterion, and the level by Bonferroni's rule."""
        for view, squared in zip(self.views(tables), self.views(squares), strict=True):
            yield view, squared, self.criterion, 1 - (1 - level) / len(self.groups)

    def linearise(self, table: Floats, squares: Floats) -> Iterator[Linearised]:
        """Yield each partition's rates. A bound on their ratio is one on the gap of their logarithms."""
        for (view, allowed), through in zip(self.allowances(table, squares), self._view_maps, strict=True):
            view = view / table.sum()
            rates, sizes = group_rates(view, self.criterion)
            pooled = group_rates(view.sum(axis=-1, keepdims=True), self.criterion)[0]
            used = np.broadcast_to(sizes > 0, rates.shape).copy()
            if rates.shape[1] == 2:
                used[:, 0] = False  # one outcome's rate fixes the other's
            gradients = through @ rate_gradients(view, self.criterion)
            if self.relative:
                rates, pooled = (one + _PADDING * pooled + 1e-6 for one in (rates, pooled))
                gradients = gradients @ sparse.diags_array(1 / rates.ravel())
                # The allowance of the logarithm is taken on the side on which the group's rate lies.
                allowed = np.abs(np.log(np.maximum(rates + np.sign(pooled - rates) * allowed, 1e-6) / rates))
                rates, pooled = np.log(rates), np.log(pooled)
            families = np.arange(rates.size) // rates.shape[-1]
            yield Linearised((rates - pooled).ravel(), gradients, families, used.ravel(), allowed.ravel())

    @cached_property
    def _view_maps(self) -> list[sparse.csc_array]:
        """For each partition, the matrix that adds up the flattened table into its flattened view."""
        return [
            sparse.csc_array(reduce(sparse.kron, map(sparse.csc_array, (self.decisions, self.classes, one))))
            for one in self.groups
        ]
