"""Compare one rate between each group and each compared group. Every test of a gap comes from here.

Rates are kept as shares of the better outcome, so that the group with the lower one fares worse.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hgr_plugins._utils import Codes, Floats
from hgr_plugins.audit._table._columns import FEWEST_SHOWN
from hgr_plugins.audit._table._groupings import AuditGrouping
from hgr_plugins.fairness import difference_limits, normal_limits, rate_limits, rate_variance

LEVEL = 0.05  # the chance that equal groups are said to differ anywhere in a report
_SMALLEST_TAIL, _HALVINGS = 1e-30, 20  # for the bisection that finds a p-value, to about four digits


class Side(NamedTuple):
    """Rates, and the people that each is taken over, in arrays that broadcast to ``[group, compared]``."""

    rates: Floats
    people: Floats


class Comparison(NamedTuple):
    """Each group and its reference, the compared group against which it fares worst. NaN if there is none."""

    references: Codes
    rates: Floats  # of the outcome itself, whether it is the better one or not
    reference_rates: Floats
    people: Floats
    ratios: Floats  # three rows: lower limits, ratios and upper limits
    worse: np.ndarray  # than some compared group, beyond chance


@dataclass(frozen=True)
class Contrasts:
    """One rate for every pair of a group (``own``) and a compared group (``other``)."""

    grouping: AuditGrouping
    own: Side
    other: Side
    harmful: bool  # whether the rate was of the worse outcome
    tail: float  # the chance with which each limit errs

    @cached_property
    def columns(self) -> Codes:
        return np.flatnonzero(self.grouping.compared)

    @cached_property
    def pairs(self) -> np.ndarray:
        """Mark the pairs of two different, known groups."""
        return self.grouping.known[:, None] & (np.arange(len(self.grouping.names))[:, None] != self.columns)

    @cached_property
    def shown(self) -> np.ndarray:
        """Mark the pairs with enough people on both sides for a figure."""
        return self.pairs & (self.own.people >= FEWEST_SHOWN) & (self.other.people >= FEWEST_SHOWN)

    @cached_property
    def main(self) -> np.ndarray:
        """Mark the shown pairs of two compared groups."""
        return self.shown & self.grouping.compared[:, None]

    @property
    def differences(self) -> Floats:
        return self.own.rates - self.other.rates

    @property
    def ratios(self) -> Floats:
        """Each pair's ratio of rates, which is 1 if both are zero."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.differences == 0, 1, self.own.rates / self.other.rates)

    @cached_property
    def limits(self) -> tuple[Floats, Floats]:
        """Return the stacked limits of the differences, and those of the ratios.

        They are the intervals of ``fairness_gap_interval`` and of a classifier's ``min_ratio``. Two groups
        differ if both exclude equality. Where only one does, it is widened to include it.
        """
        sides = self.own, self.other
        variance = np.add(*(rate_variance(one.rates, one.people, one.people) for one in sides))
        own, other = (rate_limits(*one, self.tail) for one in sides)
        both = normal_limits(self.differences, variance, self.tail), difference_limits(own, other, True)
        low, high = np.stack(both, axis=1)
        low = np.where((low > 0).all(axis=0), low, np.minimum(low, 0))
        high = np.where((high < 0).all(axis=0), high, np.maximum(high, 0))
        return np.array([low[0], high[0]]), np.exp([low[1], high[1]])

    @property
    def differ(self) -> np.ndarray:
        """Mark the pairs that differ beyond chance."""
        low, high = self.limits[0]
        return (low > 0) | (high < 0)

    def gap(self) -> Floats:
        """Return the largest difference between compared groups, stacked between its limits."""
        low, high = self.limits[0]
        return np.array([one[self.main].max(initial=0) for one in (low, self.differences, high)])

    def pvalue(self) -> float:
        """Return the level of the whole report at which two compared groups would just differ."""
        low, high = np.log([_SMALLEST_TAIL, min(self.tail / LEVEL, 0.5)])
        # Starting on one side of the report's own level, the answer cannot contradict ``differ``.
        low, high = (low, np.log(self.tail)) if self.differ[self.main].any() else (np.log(self.tail), high)
        for _ in range(_HALVINGS):
            middle = (low + high) / 2
            trial = replace(self, tail=np.exp(middle))
            low, high = (low, middle) if trial.differ[self.main].any() else (middle, high)
        return float(np.exp((low + high) / 2) * LEVEL / self.tail)

    @cached_property
    def comparison(self) -> Comparison:
        """Compare each group with the best one. The limits allow for that group being best by chance."""
        shown, groups = self.shown, np.arange(len(self.grouping.names))
        # Among equal ratios, as for a rate of zero, the wider difference decides.
        places = np.where(shown, self.ratios.clip(max=1e9) + 1e-9 * self.differences, np.inf).argmin(axis=1)
        has_reference = shown.any(axis=1)

        def at_reference(values: Floats) -> Floats:
            return np.where(has_reference, np.broadcast_to(values, shown.shape)[groups, places], np.nan)

        low, high = np.where(shown, self.limits[1], np.inf).min(axis=-1)
        ratios = np.where(has_reference, [low, at_reference(self.ratios), high], np.nan)
        ratios = np.where(self.grouping.compared, np.minimum(ratios, 1), ratios)
        own, other = map(at_reference, self.outcome_rates())
        worse = (shown & self.differ & (self.differences < 0)).any(axis=1)
        ratios[:, np.isinf(ratios[1])] = np.nan
        return Comparison(self.columns[places], own, other, at_reference(self.own.people), ratios, worse)

    def worst(self) -> int | None:
        """Return the group that fares worst. One beyond chance comes first, and then a compared one."""
        comparison, compared = self.comparison, self.grouping.compared
        for among in (comparison.worse & compared, comparison.worse, self.main.any(axis=1)):
            if among.any():
                return int(np.where(among, comparison.ratios[1], np.inf).argmin())
        return None

    def outcome_rates(self) -> list[Floats]:
        """Return the two sides' rates of the outcome itself, by ``[group, compared]``."""
        return [
            np.broadcast_to(1 - one.rates if self.harmful else one.rates, self.shown.shape)
            for one in (self.own, self.other)
        ]

    def with_undecided(self, rate: float) -> "Contrasts":
        """Return the rates if those without a decision had got the better outcome at this rate."""
        shares = self.grouping.undecided_share
        own, other = (
            one._replace(rates=one.rates + share * (rate - one.rates))
            for one, share in ((self.own, shares[:, None]), (self.other, shares[self.columns]))
        )
        return replace(self, own=own, other=other)


def pair_tail(grouping: AuditGrouping, share: float) -> float:
    """Divide a share of the report's level among the ends of a grouping's intervals, by Bonferroni's rule."""
    n_compared = grouping.compared.sum()
    n_small = np.sum((grouping.status == "small") & (grouping.people >= FEWEST_SHOWN))
    return LEVEL * share / max(n_compared * (n_compared - 1 + 2 * n_small), 2)
