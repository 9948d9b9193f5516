"""How far apart the groups' distributions of a score are, and how pooling scores brings them together."""

from typing import NamedTuple

import numpy as np
from scipy.stats import kstwobign

from hgr_plugins._utils import Codes, Floats
from hgr_plugins.fairness._policy._comparisons import Partition
from hgr_plugins.fairness._policy._small_groups import allowance


class ComparedGroups:
    """The bounded groups of every partition, side by side. Those of one partition are a family, and compared.

    ``shares`` says how much each row counts in each crossed group. ``widens`` gives small ones wider bounds.
    """

    def __init__(
        self,
        shares: Floats,
        weights: Floats,
        parts: list[Partition],
        subjects: Codes | None = None,
        widens: bool = False,
    ) -> None:
        members = np.hstack([part.members[:, part.bounded] for part in parts])
        families = np.repeat(np.arange(len(parts)), [part.bounded.sum() for part in parts])
        present = weights @ shares @ members > 0
        self.members, self.families = members[:, present], families[present]
        masses = weights[:, None] * (shares @ self.members)
        self.weights, self.masses = weights / weights.sum(), masses / masses.sum(axis=0)
        by_subject = self.masses
        if subjects is not None:
            by_subject = np.array([np.bincount(subjects, one) for one in self.masses.T]).T
        self.variances, self.widens = (by_subject**2).sum(axis=0), widens

    def allowances(self, pooled: Floats) -> Floats:
        """Return by how much each group may miss the bound, at these quantiles of all the scores."""
        allowed = np.zeros((len(self.families), len(pooled)))
        for family in np.unique(self.families) if self.widens else ():
            members = self.families == family
            if allowance(np.full(1, 0.5), rows := 1 / self.variances[members]).any():
                allowed[members] = allowance(pooled[:, None], rows).T
        return allowed

    def margin(self, level: float) -> float:
        """Return the distance that sampling alone stays below, for all pairs at once."""
        families = [np.sort(self.variances[self.families == family]) for family in np.unique(self.families)]
        n_pairs = max(sum(len(one) * (len(one) - 1) // 2 for one in families), 1)
        return float(kstwobign.isf((1 - level) / n_pairs) * max(one[-2:].sum() for one in families) ** 0.5)


class Pools(NamedTuple):
    """Ranges of a score, each of which becomes one level."""

    lows: Floats
    highs: Floats
    levels: Floats

    def apply(self, scores: Floats) -> Floats:
        if not len(self.levels):
            return scores
        pool = np.searchsorted(self.highs, scores).clip(max=len(self.levels) - 1)
        return np.where((self.lows[pool] < scores) & (scores <= self.highs[pool]), self.levels[pool], scores)


class Distributions:
    """For each distinct score, the share of all rows and of each group's rows that are at or below it."""

    def __init__(self, scores: Floats, groups: ComparedGroups) -> None:
        order = np.argsort(scores)
        last = np.r_[np.diff(scores[order]) > 0, True]
        self.scores, self.pooled = scores[order][last], groups.weights[order].cumsum()[last]
        self.by_group = groups.masses.T.take(order, axis=1).cumsum(axis=1).compress(last, axis=1)
        self.groups, self.allowed = groups, groups.allowances(self.pooled)
        self.spreads = self._spreads(self.allowed)

    def _spreads(self, allowed: Floats) -> Floats:
        """Return the largest difference between two groups at each score, beyond what is ``allowed``."""
        families = [self.groups.families == one for one in np.unique(self.groups.families)]
        high = low = self.by_group
        if allowed.any():
            high, low = self.by_group - allowed, self.by_group + allowed
        spreads = [high[one].max(axis=0) - low[one].min(axis=0) for one in families]
        return np.max(spreads, axis=0).clip(min=0).round(9)

    @property
    def distance(self) -> float:
        """The largest Kolmogorov–Smirnov distance between two groups, beyond what small ones are allowed."""
        return float(self.spreads.max())

    def distances(self) -> tuple[float, float]:
        """Return the distance between the groups that hold the stated bound, and that between all groups.

        If no two groups hold the stated bound, both are the latter.
        """
        is_large, families = ~self.allowed.any(axis=1), self.groups.families
        left_out = ~is_large & (np.bincount(families, is_large)[families] > 1)
        between_large = self._spreads(np.where(left_out, np.inf, 0)[:, None])
        return float(between_large.max()), float(self._spreads(np.zeros(1)).max())

    def pools(self, max_gap: float) -> Pools:
        """Return the narrowest ranges that hold every threshold at which the groups differ by more."""
        first, last = np.flatnonzero(np.diff(np.r_[False, self.spreads > max_gap])).reshape(-1, 2).T
        edges = np.r_[-np.inf, self.scores[:-1] / 2 + self.scores[1:] / 2, np.inf]
        masses = np.diff(self.pooled, prepend=0)
        levels = [
            np.average(self.scores[a : b + 1], weights=masses[a : b + 1]).clip(self.scores[a], self.scores[b])
            for a, b in zip(first, last, strict=True)
        ]
        return Pools(edges[first], edges[last + 1], np.array(levels))
