"""All the rules that one set of out-of-fold scores offers, and what each does on those rows."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from hgr_plugins._stored import RowsNotKeptError, Stored
from hgr_plugins._utils import Floats, warn
from hgr_plugins.exceptions import ConstantModelWarning
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._metrics._constant_model import LOOSEN_THE_BOUND, warn_if_no_better
from hgr_plugins.fairness._metrics._distributions import ComparedGroups, Distributions, Pools
from hgr_plugins.fairness._policy._comparisons import Partition
from hgr_plugins.fairness._rules._frontier import listed_bounds
from hgr_plugins.fairness._rules._measures import LEVEL, Z
from hgr_plugins.fairness._rules._transport import SHARES, Transport, transports

SCORE_MEASURES = ["gap", "gap_low", "gap_high", "mse", "mse_low", "mse_high"]
# Rules of thumb. The first two choose among rules that all meet the bound, and move R² by .005 at most.
_POOLING_COST = 0.2  # the charge for a pooled row, as a share of the scores' variance
_CAUTION = 0.9  # shortens an interpolation between two steps, since the distance is only nearly linear
_NOTABLE_POOL = 0.25  # the share of rows with one value, beyond which a fit warns
_SAVED_BOUNDS = np.r_[0, 0.001, 0.002, np.arange(0.005, 0.1, 0.005), np.arange(0.1, 1, 0.01)].round(3)


class ScoreRule(NamedTuple):
    """Moves a score by the posterior of the group, and then pools what is still too far apart."""

    to_contrasts: Floats
    transport: Transport
    pools: tuple[Pools, ...] = ()

    def apply(self, scores: Floats, posteriors: Floats) -> Floats:
        scores = self.transport.apply(scores, posteriors @ self.to_contrasts)
        for pools in self.pools:
            scores = pools.apply(scores)
        return scores


class ScoreRows(NamedTuple):
    """The counted rows, with out-of-fold estimates of E[y | x] and of P(group | x)."""

    y: Floats
    scores: Floats
    posteriors: Floats
    sample: CodedSample
    # Where many scores are tied, the posteriors that prediction will use. Their last digits then decide the
    # order of those rows, and differ from those out of fold.
    deployed: Floats | None
    held_out: Floats | None = None  # the out-of-fold scores, if ``scores`` are the final model's own

    def squared_errors(self, predicted: Floats) -> Floats:
        """Return them, raised by as much as ``scores`` fit these rows better than out-of-fold ones do."""
        errors = (predicted - self.y) ** 2
        if self.held_out is None:
            return errors
        excess = (self.held_out - self.y) ** 2 - (self.scores - self.y) ** 2
        return errors + np.average(excess, weights=self.sample.weights)


class ScoreFrontier(Stored):
    """The rules for every bound on the distance between the groups of some partitions."""

    saved: tuple[list[ScoreRule], pd.DataFrame] | None = None  # in place of the rows: rules and measures
    widens = True  # as in ``ComparedGroups``

    def __init__(self, rows: ScoreRows, parts: list[Partition], verbose: bool) -> None:
        self.rows, self.parts = rows, parts
        groups, unmixing = self._groups(), rows.sample.unmixing
        members = groups.members if unmixing is None else unmixing @ groups.members
        self.to_contrasts = members / np.maximum(groups.weights @ rows.posteriors @ members, 1e-12) - 1
        path = transports(rows.scores, rows.posteriors @ self.to_contrasts, groups)
        self.path = list(tqdm(path, "Finding rules", len(SHARES) + 1, disable=not verbose))

    def regrouped(self, split: Callable[[CodedSample], list[Partition]], verbose: bool) -> "ScoreFrontier":
        """Return the frontier of the same rows for other sets of groups."""
        if self.saved:
            raise RowsNotKeptError.needed_by("at() for anything but another max_gap")
        return type(self)(self.rows, split(self.rows.sample), verbose)

    def without_rows(self, max_gap: float) -> "ScoreFrontier":
        """Keep the rules for this bound, for those that the table lists, and for round ones between."""
        if self.saved:
            return self
        listed = listed_bounds(self.path[0][1])
        bounds = np.unique(np.r_[max_gap, listed, _SAVED_BOUNDS[listed[-1] > _SAVED_BOUNDS]])
        rules, measures = zip(*map(self.measured, bounds), strict=True)
        other = copy.copy(self)
        other.saved, other.path = (list(rules), pd.DataFrame(measures, bounds)), self.path[:1]
        del other.rows, other.parts
        return other

    def rule(self, max_gap: float) -> ScoreRule:
        """Return the rule within the bound that moves the scores least, with a charge for the rows it pools.

        Pooling brings any rule within any bound, at worst by making it constant.
        """
        scores, groups = self.rows.scores, self._groups()
        contrasts, unit = self.rows.posteriors @ self.to_contrasts, np.ptp(scores) or 1.0
        charge = _POOLING_COST * np.cov((scores - scores.min()) / unit, aweights=groups.weights, ddof=0)
        found = []
        for transport in self._near(max_gap):
            moved = transport.apply(scores, contrasts)
            pools = Distributions(moved, groups).pools(max_gap)
            pooled = pools.apply(moved)
            losses = ((pooled - scores) / unit) ** 2 + charge * (pooled != moved)
            found.append((groups.weights @ losses, ScoreRule(self.to_contrasts, transport, (pools,))))
        rule = min(found, key=lambda one: one[0])[1]
        if self.rows.deployed is None:
            return rule
        in_use = Distributions(rule.apply(scores, self.rows.deployed), groups)
        return rule._replace(pools=(*rule.pools, in_use.pools(max_gap + groups.margin(LEVEL) / 4)))

    def out_of_fold(self, max_gap: float) -> Floats:
        """Return the rows' out-of-fold scores, moved to within the bound."""
        if self.rows.held_out is None:
            return self.rule(max_gap).apply(self.rows.scores, self.rows.posteriors)
        rows = self.rows._replace(scores=self.rows.held_out, held_out=None, deployed=None)
        return type(self)(rows, self.parts, False).out_of_fold(max_gap)

    def _near(self, max_gap: float) -> Iterator[Transport]:
        """Yield the maps that aimed at the bound or below, up to the first that meets it."""
        aims = np.r_[1, SHARES] * self.path[0][1]
        for step, (transport, distance) in enumerate(self.path):
            if distance <= max_gap or aims[step] <= max_gap or step == len(self.path) - 1:
                yield transport
            if distance <= max_gap:
                if step:  # the bound lies between two steps
                    before, wider = self.path[step - 1]
                    yield transport.towards(before, _CAUTION * (max_gap - distance) / (wider - distance))
                return

    def checked(self, max_gap: float) -> tuple[ScoreRule, dict[str, float]]:
        """Return the rule and its measures. Where the rows are at hand, warn if it is of little use."""
        rule, measures = self.measured(max_gap)
        if self.saved:
            return rule, measures
        y, weights = self.rows.y, self.rows.sample.weights / self.rows.sample.weights.sum()
        moved, setting = rule.apply(self.rows.scores, self.rows.posteriors), f"max_gap={max_gap:g}"
        levels = (level for pools in rule.pools for level in pools.levels)
        pooled = max((weights @ (moved == level) for level in levels), default=0)
        if pooled > _NOTABLE_POOL:
            extent = "partly " if np.ptp(moved) else ""
            message = f"At {setting} the rule is {extent}constant: {pooled:.1%} of the rows get one value."
            warn(f"{message} {LOOSEN_THE_BOUND}", ConstantModelWarning)
        elif np.ptp(y):
            errors = self.rows.squared_errors(moved)
            warn_if_no_better(errors, (weights @ y - y) ** 2, weights, setting, LOOSEN_THE_BOUND)
        return rule, measures

    def table(self, max_gap: float) -> pd.DataFrame:
        """Measure this bound and a range of others, from a tight one to the unconstrained."""
        bounds = np.unique(np.r_[max_gap, listed_bounds(self.path[0][1])])
        return pd.DataFrame([{"max_gap": bound} | self.measured(bound)[1] for bound in bounds])

    def measured(self, max_gap: float) -> tuple[ScoreRule, dict[str, Any]]:
        """Return the rule and its measures. Without rows, a bound between two saved ones gets the tighter."""
        if self.saved:
            rules, measures = self.saved
            place = int(measures.index.searchsorted(max_gap + 1e-12, side="right")) - 1
            return rules[place], measures.iloc[place].to_dict()
        rule = self.rule(max_gap)
        groups, moved = self._groups(), rule.apply(self.rows.scores, self.rows.posteriors)
        (gap, widest), margin = Distributions(moved, groups).distances(), groups.margin(LEVEL)
        losses, subjects = self.rows.squared_errors(moved), self.rows.sample.subjects
        mse = groups.weights @ losses
        deviations = groups.weights * (losses - mse)
        error = Z * np.linalg.norm(deviations if subjects is None else np.bincount(subjects, deviations))
        values = gap, max(gap - margin, 0), min(widest + margin, 1), mse, max(mse - error, 0), mse + error
        return rule, dict(zip(SCORE_MEASURES, values, strict=True))

    def _groups(self) -> ComparedGroups:
        sample = self.rows.sample
        shares = np.eye(sample.n_groups)[sample.groups] if sample.shares is None else sample.shares
        return ComparedGroups(shares, sample.weights, self.parts, sample.subjects, self.widens)
