"""All the rules that one set of out-of-fold posteriors offers, and what each does on those rows."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd

from hgr_plugins._stored import RowsNotKeptError, Stored
from hgr_plugins._utils import Floats
from hgr_plugins.exceptions import UnreachableBoundError
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._policy._policy import Policy, as_disparity
from hgr_plugins.fairness._rules._eigen import Eigenproblem
from hgr_plugins.fairness._rules._measures import Counts, measure
from hgr_plugins.fairness._rules._multipliers import Candidates
from hgr_plugins.fairness._rules._search import Search, unconstrained_rule

# What ``frontier_`` lists: this many bounds, or these strengths.
_N_BOUNDS = 20
_STRENGTHS = np.r_[0, np.outer([0.01, 0.1, 1, 10, 100], [1, 2, 5]).ravel(), 1000]


class Rule:
    """A matrix from posteriors to scores, and the map from scores to probabilities that keeps their order."""

    def __init__(self, matrix: Floats, softness: float) -> None:
        self.matrix, self.softness = _summing_to_one(matrix), softness

    def probabilities(self, posteriors: Floats) -> Floats:
        positive = np.logaddexp(0, posteriors @ self.matrix / self.softness)
        return positive / positive.sum(axis=1, keepdims=True)


def softness_of(matrix: Floats, posteriors: Floats) -> float:
    """Clipping negative scores would tie rows. A softplus as wide as the overshoot keeps the ranking."""
    overshoot = np.minimum(posteriors @ _summing_to_one(matrix), 0)
    return max(float(np.sqrt(np.mean(overshoot**2))), 1e-12)


def _summing_to_one(matrix: Floats) -> Floats:
    """Shift a rule so that each row's scores sum to one, which changes no decision."""
    return matrix - matrix.mean(axis=1, keepdims=True) + 1 / matrix.shape[1]


def listed_bounds(loosest: float) -> Floats:
    """Return the bounds at which a frontier is measured, up to one that the unconstrained rule meets."""
    return np.linspace(0, np.ceil(loosest * 1e4) / 1e4, _N_BOUNDS + 1)[1:].round(4)


class Frontier(Stored):
    """The rules for a policy, and for every other value of its first bound."""

    # Where rows repeat, the posteriors that prediction will use. Each fold has a slightly different value for
    # the same row, so a threshold can split rows out of fold that prediction cannot tell apart.
    deployed: Floats | None = None
    held_out: Floats | None = None  # the out-of-fold posteriors, if ``posteriors`` are the final model's own
    saved: tuple[Floats, list[Any]] | None = None  # in place of the rows: some rules and their stacked counts
    quick = verbose = False
    monotone = by_class = False  # as in ``Search``
    missing_at_random = True

    def __init__(self, posteriors: Floats, sample: CodedSample, policy: Policy) -> None:
        self.posteriors, self.sample, self.policy = posteriors, sample, policy

    def under(self, policy: Policy) -> "Frontier":
        """Return the frontier of the same posteriors for another policy."""
        other = copy.copy(self)
        other.policy = policy
        if policy.family != self.policy.family or (policy.strength is None) != (self.policy.strength is None):
            if not self.has_rows:
                raise RowsNotKeptError.needed_by(f"at() for anything but another {self.policy.varied}")
            other.sample = replace(self.sample, by_class=policy.criterion.is_within_classes)
        if policy.family != self.policy.family:
            other._forget_rules()
        return other

    def out_of_fold(self) -> "Frontier":
        """Return the frontier of the ``held_out`` posteriors."""
        other = copy.copy(self)
        other.posteriors, other.deployed, other.held_out = cast(Floats, self.held_out), None, None
        other._forget_rules()
        return other

    def _forget_rules(self) -> None:
        for cached in ("_candidates", "_eigenproblem"):
            vars(self).pop(cached, None)

    def without_rows(self) -> "Frontier":
        """Return what serves every value of the first bound, or each strength that the table lists."""
        if not self.has_rows:
            return self
        rules = [unconstrained_rule(self.sample, self.policy), self.matrix()]
        if self.policy.strength is None:
            rules += [one for one in (*self._candidates.rules, self._candidates.default) if one is not None]
        else:
            rules += map(self.matrix, _STRENGTHS)
        other = copy.copy(self)
        other.saved = np.array(rules), [np.array(part) for part in zip(*map(self.counts, rules), strict=True)]
        other.posteriors, other.deployed, other.held_out = self.posteriors[:0].copy(), None, None
        other.sample = self.sample.without_rows()
        return other

    @property
    def has_rows(self) -> bool:
        return self.saved is None

    @property
    def in_use(self) -> Floats:
        return self.posteriors if self.deployed is None else self.deployed

    @property
    def _counted(self) -> Floats:
        """The posteriors on which rules are chosen and measured."""
        return self.in_use

    @property
    def _is_coarse(self) -> bool:
        return self.deployed is not None

    @cached_property
    def _candidates(self) -> Candidates:
        search = Search(
            self._counted, self.sample, self.policy, self.monotone, self.by_class, self._is_coarse
        )
        return search.run(self.quick, self.verbose)

    @cached_property
    def _eigenproblem(self) -> Eigenproblem:
        return Eigenproblem(self.posteriors, self.sample, self.policy.criterion)

    @property
    def tightest(self) -> float:
        """The least spread that any rule shows, which is infinite if none meets the rest of the policy."""
        return float(self._candidates.gaps.min(initial=np.inf))

    @property
    def is_met(self) -> bool:
        if self.policy.strength is not None:
            return True
        if self._keeps_four_fifths:
            return self._candidates.default is not None
        name = self.policy.varied
        return self.tightest <= as_disparity(name, self.policy.bounds[name]) + 1e-12

    def refuse(self, cause: str) -> None:
        raise UnreachableBoundError(cause)

    def _within_reach(self, spreads: Floats) -> Floats:
        return spreads[(spreads >= self.tightest) & (spreads < 1)]

    @property
    def _keeps_four_fifths(self) -> bool:
        """Whether the bound is the default one, and so also limits the ratio of selection rates."""
        return self.policy.is_default and bool(self.policy.four_fifths(self.sample))

    def matrix(self, value: float | None = None) -> Floats:
        """Return the policy's rule, or that for another value of its first bound."""
        if value is None and self._keeps_four_fifths and self._candidates.default is not None:
            return self._candidates.default
        name = self.policy.varied
        value = self.policy.bounds[name] if value is None else value
        if name == "strength":
            return self._eigenproblem.solve(value)[1] @ self.policy.gains(self.sample.n_classes)
        return self._candidates.rules[self._candidates.best(as_disparity(name, value))]

    def unconstrained(self) -> Floats:
        """Return the rule without any bound. A default one may have a lower threshold, to be useful."""
        policy = self.policy
        if policy.objective == "useful" and not (policy.selection_rate or policy.strength is not None):
            return self._candidates.unbounded
        return unconstrained_rule(self.sample, policy)

    def counts(self, matrix: Floats) -> Counts:
        if self.saved is not None:
            rules, stacked = self.saved
            if not (found := np.isclose(rules, matrix, rtol=1e-12, atol=1e-15).all(axis=(1, 2))).any():
                raise RowsNotKeptError.needed_by("A strength that frontier_ does not list")
            return Counts._make(part[found.argmax()] for part in stacked)
        decisions = (self._counted @ matrix).argmax(axis=1)
        return Counts.of(decisions, self.sample, softness_of(matrix, self.posteriors))

    def table(self) -> pd.DataFrame:
        """Measure the policy's first bound and a range of others, from the tightest to the unconstrained."""
        name, others = self.policy.varied, _STRENGTHS
        if name != "strength":
            spreads = self._within_reach(listed_bounds(self._candidates.gaps[-1]))
            others = as_disparity(name, spreads).round(4)
        own = self.policy.bounds[name]
        rows = []
        for value in sorted(np.unique(np.r_[own, others]), reverse=name != "max_gap"):
            counts = self.counts(self.matrix(None if value == own else value))
            rows.append({name: value} | measure(counts, self.sample, self.policy))
        return pd.DataFrame(rows)
