"""Try rules along the solver's paths, and keep the best for every value of the bound.

Each rule of a path is tried at a range of thresholds. By default there are more paths, whose costs step from
the policy's to balanced ones, because the most accurate rule within a bound can be close to constant.
Where the useful rule lies between two of those paths, the search halves the step.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from hgr_plugins._utils import Codes, Floats
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._policy._costs import (
    as_gains,
    balanced_weights,
    costs_of_weights,
    steps_between,
)
from hgr_plugins.fairness._policy._policy import DEFAULT_MAX_GAP, FOUR_FIFTHS, Policy, as_disparity
from hgr_plugins.fairness._rules._multipliers import Candidates, path
from hgr_plugins.fairness._rules._selection import Floor, best_rules
from hgr_plugins.fairness._rules._thresholds import ThresholdScan

# The best rule on paper can leave a whole group tied, so that noise in the posteriors decides for it. That
# noise differs on new rows: for separation on Adult, the gap there rose past 0.1. Rules therefore pay in
# accuracy for adding near ties. The size of that charge is a rule of thumb, as are the numbers after it.
# Halved or doubled, the charge moved scores by under 2 points, and the others moved nothing.
_TIE_COST = 0.2
_MIN_ROWS_PER_DECISION = 20  # that sufficiency needs in each group, or 5% of the group if that is less
_SMALL_GROUP = 100  # rows, below which a group may lack a decision by chance
_HALVINGS = 3  # of the step between two paths, which leaves their costs within a factor of 1.2
COLLAPSED = 0.1  # a rule is nearly constant with this much of the unconstrained rule's ``minority_share``
RATE_TOLERANCE = 0.01  # by which tied rows may keep a rule from its selection rate
_SCALES = np.geomspace(0.25, 4, 60)  # steps of 5%; on AIF360's coarse Adult the best rules lie near 1.3


class _Tried(NamedTuple):
    """A row for each threshold of one rule, where all else that the policy asks for holds."""

    shifts: Floats
    gaps: Floats
    gains: Floats  # as the posteriors expect them, which unlike a count does not chase label noise
    leads: Floats  # in expected balanced accuracy, over the best constant rule
    keeps_ratio: np.ndarray  # whether the groups' rates of each decision are within four fifths


class _Pool(NamedTuple):
    """All that was tried, along all paths."""

    tried: _Tried
    steps: Codes  # the rule that each row of ``tried`` shifts
    rules: Floats
    shares: list[float]  # the path of each rule: how far its costs lie towards balanced ones

    @classmethod
    def of(cls, paths: dict[float, list[tuple[Floats, _Tried]]]) -> "_Pool":
        rules, tried = zip(*chain.from_iterable(paths.values()), strict=True)
        steps = np.repeat(np.arange(len(tried)), [len(one.gaps) for one in tried])
        shares = [share for share, along in paths.items() for _ in along]
        return cls(_Tried(*map(np.concatenate, zip(*tried, strict=True))), steps, np.array(rules), shares)

    def best(self, rows: np.ndarray, floor: Floor | None) -> tuple[Codes, Floats]:
        """Return ``best_rules`` among some rows."""
        tried = self.tried
        places, gaps = best_rules(tried.gaps[rows], tried.gains[rows], tried.leads[rows], floor)
        return np.flatnonzero(rows)[places], gaps

    def best_at(self, bound: float, floor: Floor | None) -> Any:
        """Return the place of the best rule within a bound, or None if there is none."""
        return next(reversed(self.best(self.tried.gaps <= bound, floor)[0]), None)

    def matrices(self, places: Codes) -> Floats:
        """Return the rules at these places, each shifted to its threshold."""
        return self.rules[self.steps[places]] + self.tried.shifts[places, None, :]


def unconstrained_rule(sample: CodedSample, policy: Policy) -> Floats:
    """Return the rule whose scores are each decision's expected gain. With equal costs, P(class | x)."""
    return np.repeat(policy.gains(sample.n_classes), sample.n_groups, axis=0)


def minority_share(tables: Floats) -> Floats:
    """Return the share of the rows that do not get the commonest decision."""
    totals = tables.sum(axis=(-2, -1))
    return np.sort(totals)[..., :-1].sum(axis=-1) / totals.sum(axis=-1)


class Search:
    """The search on one set of out-of-fold posteriors. With ``monotone``, no rule may reverse the learner.

    ``by_class`` says that each class has its own model of the group, and ``coarse`` that few rows differ.
    """

    def __init__(
        self,
        posteriors: Floats,
        sample: CodedSample,
        policy: Policy,
        monotone: bool,
        by_class: bool,
        coarse: bool,
    ) -> None:
        self.sample, self.policy, self.monotone, self.by_class = sample, policy, monotone, by_class
        self.coarse = coarse
        # The solver needs the posteriors of the groups as they are counted.
        unmixing = np.eye(sample.n_groups) if sample.unmixing is None else sample.unmixing
        self.basis = np.kron(np.eye(sample.n_classes), unmixing)
        self.posteriors = posteriors if sample.unmixing is None else posteriors @ self.basis
        self.weights = sample.weights / sample.weights.sum()
        self.gains = posteriors @ unconstrained_rule(sample, policy)
        classes = posteriors.reshape(len(posteriors), sample.n_classes, -1).sum(axis=2)
        class_rows = np.bincount(sample.y, minlength=sample.n_classes)
        self.class_weights = balanced_weights(sample.class_shares, class_rows)
        recalls = classes * self.class_weights
        self.recalls = recalls / (self.weights @ recalls).sum()
        self.comparisons = {name: policy.comparison(sample, name) for name in policy.bounds}
        self.ratios = policy.four_fifths(sample)
        self.least_varied = COLLAPSED * minority_share(sample.table(self.gains.argmax(axis=1)))

    def run(self, quick: bool, verbose: bool) -> Candidates:
        """Find the rules for all values of the policy's first bound at once."""
        costs, floor = self.policy.cost_table(self.sample.n_classes), self._floor()
        balanced, paths = costs_of_weights(self.class_weights), {}

        def follow(shares: Any) -> _Pool:
            """Add the paths whose costs lie these shares of the way to balanced ones."""
            for share in tqdm(shares, "Finding rules", disable=not verbose):
                paths[share] = list(self._try(costs ** (1 - share) * balanced**share, quick or share > 0))
            return _Pool.of(paths)

        pool = follow([0.0])
        if floor is None:
            return self._candidates(pool, None)
        usual = DEFAULT_MAX_GAP if self.policy.varied == "max_gap" else 1 - FOUR_FIFTHS
        shifts, gains, leads = self._thresholds()
        # No bound allows more lead than the unconstrained rule's best threshold has, so this is often enough.
        tight = pool.best((pool.tried.gaps <= usual / 2) & pool.tried.keeps_ratio, None)[0][-1:]
        if not (pool.tried.leads[tight] > floor.below(leads.max(keepdims=True))).any():
            pool = follow(steps_between(costs, balanced)[1:])
        for _ in range(_HALVINGS if len(paths) > 1 else 0):
            useful, accurate = (pool.best_at(usual, one) for one in (floor, None))
            if useful == accurate:
                break
            shares, chosen = sorted(paths), pool.shares[pool.steps[useful]]
            place = shares.index(chosen)
            neighbours = [one for one in shares[max(place - 1, 0) : place + 2] if one != chosen]
            pool = follow([(chosen + one) / 2 for one in neighbours])
        shift = shifts[best_rules(np.zeros(len(gains)), gains, leads, floor)[0][-1]]
        return self._candidates(pool, floor, unconstrained_rule(self.sample, self.policy) + shift)

    def _candidates(self, pool: _Pool, floor: Floor | None, unbounded: Floats | None = None) -> Candidates:
        """Keep the best rule of the pool for each bound, and that for the default bound."""
        places, gaps = pool.best(np.ones(len(pool.steps), bool), floor)
        within = pool.tried.keeps_ratio & (pool.tried.gaps <= DEFAULT_MAX_GAP + 1e-12)
        default = pool.matrices(pool.best(within, floor)[0])[-1] if self.ratios and within.any() else None
        return Candidates(pool.matrices(places), gaps, default, unbounded)

    def _thresholds(self) -> tuple[Floats, Floats, Floats]:
        """Return the unconstrained rule's shift, gain and lead at each threshold."""
        scan = ThresholdScan(self.gains, self._commonest(), self.weights)
        outcomes = scan.outcomes(scan.spanning())
        gains, recalls = (scan.expected(outcomes, one) for one in (self.gains, self.recalls))
        return outcomes.shifts, gains, recalls - self._chance()

    def _commonest(self) -> int:
        """Return the decision of the best constant rule."""
        return int((self.sample.class_shares @ self.policy.gains(self.sample.n_classes)).argmax())

    def _floor(self) -> Floor | None:
        """Return the balanced accuracy that a rule must keep, or None if only its cost counts."""
        if self.policy.objective == "costs" or self.policy.selection_rate:
            return None
        shares = self.weights * self.class_weights[self.sample.y]
        own = self.weights @ self.recalls[np.arange(len(shares)), self.gains.argmax(axis=1)]
        return Floor.of(shares, own - self._chance() if self.policy.objective == "learner" else np.inf)

    def _chance(self) -> float:
        """Return the balanced accuracy of the best constant rule."""
        return float((self.weights @ self.recalls).max())

    def _try(self, costs: Floats, quick: bool) -> Iterator[tuple[Floats, _Tried]]:
        """Yield each rule of the path for these costs, and what its thresholds do."""
        sample, policy, gains = self.sample, self.policy, as_gains(costs)
        unit = policy.gain_unit(costs)
        free, rate = np.repeat(gains, sample.n_groups, axis=0) / unit, policy.selection_rate
        # A scan ends at the best constant rule, unless the selection rate leaves it just one threshold.
        moved = policy.positive if rate and policy.positive is not None else self._commonest()
        free_ties, chance = None, self._chance()
        for rule, scores in self._rules(free, moved, quick):
            rule = self.basis @ rule
            if self.monotone and not _keeps_order(rule, sample.n_classes, self.by_class):
                continue
            scan = ThresholdScan(scores, moved, self.weights)
            outcomes = scan.outcomes(np.zeros(1) if rate else scan.spanning(self.coarse))
            bonus = np.zeros(len(outcomes.ties))
            if free_ties is None:
                unmoved = np.abs(outcomes.shifts).sum(axis=1).argmin()
                free_ties = outcomes.ties[unmoved]
                # Of the rules that decide alike on these rows, the learner's own is the one to keep.
                bonus[unmoved] = 1e-10 if policy.objective == "learner" else 0
            # A coarse table is counted as it will be predicted, so noise decides none of its ties.
            charge = 0 if self.coarse else unit * _TIE_COST * np.maximum(outcomes.ties - free_ties, 0)
            tables = scan.tables(outcomes, sample)
            squares = tables if sample.counts_rows else scan.tables(outcomes, sample, 2)
            gaps, allowed = self._spreads(tables, squares)
            if rate:
                allowed &= np.abs(outcomes.rates - rate) <= max(RATE_TOLERANCE, self.weights.max())
            shortfalls = [np.zeros(len(gaps)), *(one.excess(tables, squares) for one in self.ratios)]
            tried = (
                unit * outcomes.shifts,
                gaps,
                scan.expected(outcomes, self.gains) - charge + bonus,
                scan.expected(outcomes, self.recalls) - chance,
                np.max(shortfalls, axis=0) <= 1 - FOUR_FIFTHS + 1e-12,
            )
            yield unit * rule, _Tried(*(one[allowed] for one in tried))

    def _rules(self, free: Floats, moved: int, quick: bool) -> Iterator[tuple[Floats, Floats]]:
        """Yield the rules and scores of one path, and on a coarse table rescalings of its last rule."""
        rate, comparisons = self.policy.selection_rate, list(self.comparisons.values())
        for rule, scores in path(free, self.posteriors, self.sample, comparisons, (moved, rate), quick):
            yield rule, scores
        if self.coarse and not rate:
            # Where many rows are equal, rates move in jumps, and Newton's steps stall short of good rules.
            for scale in _SCALES:
                rescaled = free + scale * (rule - free)
                yield rescaled, self.posteriors @ rescaled

    def _spreads(self, tables: Floats, squares: Floats) -> tuple[Floats, np.ndarray]:
        """Return what the first bound limits in each table, and whether the other demands are met."""
        sample, policy, comparisons = self.sample, self.policy, self.comparisons.values()
        spreads, allowed = policy.spreads(comparisons, tables, squares), np.ones(len(tables), bool)
        if policy.confidence:
            allowed = minority_share(tables) >= self.least_varied  # a constant rule shows nothing
        for (name, value), spread in list(zip(policy.bounds.items(), spreads, strict=True))[1:]:
            allowed &= spread <= as_disparity(name, value) + 1e-12
        if policy.criterion.given == "decision":
            # Rules that hide a group from a decision are set aside, whatever their gap seems to be.
            comparison = policy.comparison(sample)
            for view in comparison.views(tables / sample.weights.mean()):
                exempt_below = _SMALL_GROUP if comparison.widens and view.shape[-1] > 2 else 0
                allowed &= ~_has_rare_decision(view, exempt_below)
        return spreads[0], allowed


def _keeps_order(rule: Floats, n_classes: int, by_class: bool) -> bool:
    """Tell whether a likelier second class never counts against that decision, whatever the row's group."""
    margins = (rule[:, -1] - rule[:, 0]).reshape(n_classes, -1)
    return bool((margins[-1] >= (margins[0].max() if by_class else margins[0])).all())


def _has_rare_decision(tables: Floats, exempt_below: int) -> np.ndarray:
    """Tell whether a decision is made, but too seldom in some group for its rates there to mean anything."""
    sizes = tables.sum(axis=-2)
    rows = sizes.sum(axis=-2, keepdims=True)
    too_few = (sizes < np.minimum(_MIN_ROWS_PER_DECISION, 0.05 * rows)) & (rows >= exempt_below)
    return (too_few & sizes.any(axis=-1, keepdims=True)).any(axis=(-2, -1))
