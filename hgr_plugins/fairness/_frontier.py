"""All the rules that one set of out-of-fold posteriors offers, and what each does on those rows."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from hgr_plugins._utils.codes import sorted_rows
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._criteria import read_criterion
from hgr_plugins.fairness._eigen import Eigenproblem
from hgr_plugins.fairness._multipliers import Candidates, search, unconstrained_rule
from hgr_plugins.fairness._policy import Policy, as_spread
from hgr_plugins.fairness._rates import rate_variance, table_hgr

LEVEL = 0.95
Z = float(norm.isf((1 - LEVEL) / 2))
_BOUNDS = 20
_STRENGTHS = np.r_[0, np.outer([0.01, 0.1, 1, 10, 100], [1, 2, 5]).ravel(), 1000]
MEASURES = ["gap", "gap_low", "gap_high", "accuracy", "accuracy_low", "accuracy_high", "hgr"]


class Rule:
    """A matrix from posteriors to scores, and the map from scores to probabilities that keeps their order."""

    def __init__(self, matrix: Floats, posteriors: Floats) -> None:
        self.matrix = matrix - matrix.mean(axis=1, keepdims=True) + 1 / matrix.shape[1]
        # Clipping negative scores would tie rows. A softplus as wide as the overshoot keeps the ranking.
        overshoot = np.minimum(posteriors @ self.matrix, 0)
        self.softness = max(float(np.sqrt(np.mean(overshoot**2))), 1e-12)

    def probabilities(self, posteriors: Floats) -> Floats:
        positive = np.logaddexp(0, posteriors @ self.matrix / self.softness)
        return positive / positive.sum(axis=1, keepdims=True)


def listed_bounds(loosest: float) -> Floats:
    """Return the bounds at which a frontier is measured, up to one that the unconstrained rule meets."""
    return np.linspace(0, np.ceil(loosest * 1e4) / 1e4, _BOUNDS + 1)[1:].round(4)


class Frontier:
    """The rules for a policy, and for every other value of its first bound."""

    # Where rows repeat, the posteriors that prediction will use. Each fold has a slightly different value for
    # the same row, so a threshold can split rows out of fold that prediction cannot tell apart.
    deployed: Floats | None = None
    probe: tuple[Codes, Floats] | None = None  # a few of the rows, and the same posteriors for those
    quick = verbose = False

    def __init__(self, posteriors: Floats, cohort: Cohort, policy: Policy) -> None:
        self.posteriors, self.cohort, self.policy = posteriors, cohort, policy

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "sample" in state:  # format version 1
            self.cohort = self.__dict__.pop("sample")
            self.policy = Policy(read_criterion(self.__dict__.pop("criterion")), max_gap=0)

    def under(self, policy: Policy) -> "Frontier":
        """Return the frontier of the same posteriors for another policy."""
        other = copy.copy(self)
        other.policy = policy
        if policy.family != self.policy.family:
            for cached in ("_candidates", "_eigenproblem"):
                vars(other).pop(cached, None)
        return other

    @property
    def in_use(self) -> Floats:
        return self.posteriors if self.deployed is None else self.deployed

    @property
    def _counted(self) -> Floats:
        return self.in_use if self.policy.is_firm else self.posteriors

    @cached_property
    def _candidates(self) -> Candidates:
        return search(self._counted, self.cohort, self.policy, self.quick, self.verbose)

    @cached_property
    def _eigenproblem(self) -> Eigenproblem:
        return Eigenproblem(self.posteriors, self.cohort, self.policy.criterion)

    @property
    def tightest(self) -> float:
        """The least spread that any rule shows, which is infinite if none meets the rest of the policy."""
        return float(self._candidates.gaps.min(initial=np.inf))

    @property
    def is_met(self) -> bool:
        return self.tightest <= as_spread(self.policy.varied, self.policy.bounds[self.policy.varied]) + 1e-12

    def matrix(self, value: float | None = None) -> Floats:
        """Return the policy's rule, or that for another value of its first bound."""
        name = self.policy.varied
        value = self.policy.bounds[name] if value is None else value
        if name == "strength":
            return self._eigenproblem.solve(value)[1]
        return self._candidates.rules[self._candidates.best(as_spread(name, value))]

    def decisions(self, matrix: Floats | None = None) -> Codes:
        """Return the counted rows' decisions, by default those of the unconstrained rule."""
        matrix = unconstrained_rule(self.cohort, self.policy) if matrix is None else matrix
        return (self._counted @ matrix).argmax(axis=1)

    def tables(self, decisions: Codes) -> tuple[Floats, Floats]:
        return self.cohort.table(decisions), self.cohort.table(decisions, 2)

    def gap(self, matrix: Floats) -> float:
        return float(self.policy.comparison(self.cohort).spread(self.cohort.table(self.decisions(matrix))))

    def losses(self, decisions: Codes) -> Floats:
        costs = (
            1 - np.eye(self.cohort.n_classes) if self.policy.costs is None else np.array(self.policy.costs)
        )
        return costs[self.cohort.y, decisions]

    def table(self) -> pd.DataFrame:
        """Measure the policy's first bound and a range of others, from the tightest to the unconstrained."""
        name, others = self.policy.varied, _STRENGTHS
        if name != "strength":
            spreads = listed_bounds(self._candidates.gaps[-1])
            spreads = spreads[(spreads >= self.tightest) & (spreads < 1)] if self.policy.is_firm else spreads
            others = as_spread(name, spreads).round(4)
        values = np.unique(np.r_[self.policy.bounds[name], others])[:: 1 if name == "max_gap" else -1]
        return pd.DataFrame([{name: one} | self._measure(self.decisions(self.matrix(one))) for one in values])

    def _measure(self, decisions: Codes) -> dict[str, float]:
        cohort, policy, weights = self.cohort, self.policy, self.cohort.weights
        table, squares = self.tables(decisions)
        accuracy = np.average(decisions == cohort.y, weights=weights)
        margin = Z * np.sqrt(rate_variance(accuracy, weights.sum(), weights @ weights))
        gaps, fine = policy.comparison(cohort), cohort.fine_table(decisions)
        # Finer bins show more, but only where all groups are compared as they are.
        as_they_are = policy.intersections and gaps.groups[0].shape[1] == cohort.n_groups
        views = (
            replace(gaps, groups=[np.eye(fine.shape[-1])]).views(fine) if as_they_are else gaps.views(table)
        )
        values = [
            float(gaps.spread(table)),
            *gaps.uncertainty(table, squares, LEVEL)[:2],
            *np.clip([accuracy, accuracy - margin, accuracy + margin], 0, 1),
            max(table_hgr(view, policy.criterion) for view in views),
        ]
        measures = dict(zip(MEASURES, values, strict=True))
        if policy.min_ratio:
            ratios = policy.comparison(cohort, "min_ratio")
            high, low = 1 - ratios.limits(table, squares, LEVEL)
            measures |= {"ratio": 1 - float(ratios.spread(table)), "ratio_low": low, "ratio_high": high}
        if policy.costs:
            measures["cost"] = np.average(self.losses(decisions), weights=weights)
        if policy.positive is not None:
            measures["selection_rate"] = np.average(decisions == policy.positive, weights=weights)
        return measures

    def rates(self) -> pd.DataFrame:
        """List each group's rates of the favourable class, by default the last, under the policy's rule."""
        cohort, listed = self.cohort, []
        positive = np.argsort(cohort.labels)[-1] if self.policy.positive is None else self.policy.positive
        for part in self.policy.partitions(cohort):
            table = cohort.table(self.decisions(self.matrix())) @ part.members
            selected, true, both = (
                table[positive].sum(0),
                table[:, positive].sum(0),
                table[positive, positive],
            )
            everyone = table.sum(axis=(0, 1))
            with np.errstate(invalid="ignore"):
                rates = {
                    "selection_rate": selected / everyone,
                    "true_positive_rate": both / true,
                    "false_positive_rate": (selected - both) / (everyone - true),
                    "precision": both / selected,
                }
            groups = {"attribute": part.attribute, "group": part.grouping.names()}
            sizes = {"rows": part.rows.round().astype(int), "bounded": part.bounded}
            listed.append(pd.DataFrame(groups | sizes | rates).iloc[sorted_rows(part.grouping.table)])
        return pd.concat(listed, ignore_index=True)
