"""All the rules that one set of out-of-fold posteriors offers, and what each does on those rows."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import warn
from hgr_plugins.fairness._baseline import constant_errors, warn_if_no_better
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._costs import as_gains
from hgr_plugins.fairness._criteria import Criterion, read_criterion
from hgr_plugins.fairness._eigen import Eigenproblem
from hgr_plugins.fairness._multipliers import Candidates, search, unconstrained_rule
from hgr_plugins.fairness._rates import gap, gap_uncertainty, rate_variance, table_hgr

_LEVEL = 0.95
_Z = float(norm.isf((1 - _LEVEL) / 2))
_BOUNDS = 20
_STRENGTHS = np.r_[0, np.outer([0.01, 0.1, 1, 10, 100], [1, 2, 5]).ravel(), 1000]
_COLLAPSED = 0.1  # of the unconstrained rule's decisions for classes other than its commonest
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


class Frontier:
    """Rules by setting. A setting is a name, ``"max_gap"`` or ``"strength"``, and a value."""

    # Where rows repeat, the posteriors that prediction will use. Each fold has a slightly different value for
    # the same row, so a threshold can split rows out of fold that prediction cannot tell apart.
    deployed: Floats | None = None
    verbose = False
    costs: Floats | None = None

    def __init__(
        self, posteriors: Floats, cohort: Cohort, criterion: Criterion, deployed: Floats | None
    ) -> None:
        self.posteriors, self.cohort, self.criterion, self.deployed = posteriors, cohort, criterion, deployed

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "sample" in state:  # format version 1
            self.cohort, self.criterion = vars(self).pop("sample"), read_criterion(self.criterion)

    def with_costs(self, costs: Floats | None) -> "Frontier":
        """Return the frontier of the same posteriors for other costs. None counts errors."""
        if np.array_equal(costs, self.costs):  # type: ignore[arg-type]
            return self
        other = copy.copy(self)
        other.costs = costs
        vars(other).pop("_candidates", None)
        return other

    @property
    def _gains(self) -> Floats:
        return np.eye(self.cohort.n_classes) if self.costs is None else as_gains(self.costs)

    @cached_property
    def _candidates(self) -> Candidates:
        return search(self.posteriors, self.cohort, self.criterion, self._gains, self.verbose)

    @cached_property
    def _eigenproblem(self) -> Eigenproblem:
        return Eigenproblem(self.posteriors, self.cohort, self.criterion)

    def choose(self, name: str, value: float) -> tuple[Rule, float]:
        """Return a setting's rule and its gap, with a warning for each way in which it may disappoint."""
        matrix = self._matrix(name, value)
        table, squares = self._tables(self._decisions(matrix))
        decisions = ((self.posteriors if self.deployed is None else self.deployed) @ matrix).argmax(axis=1)
        if name == "max_gap":
            self._warn_of_gap(value, table, squares, decisions)
        self._warn_of_accuracy(f"{name}={value:g}", decisions)
        return Rule(matrix, self.posteriors), float(gap(table, self.criterion))

    def _warn_of_gap(self, bound: float, table: Floats, squares: Floats, decisions: Codes) -> None:
        reached, in_use = (gap(one, self.criterion) for one in (table, self.cohort.table(decisions)))
        margin = _Z * gap_uncertainty(table, squares, self.criterion, _LEVEL)[2]
        if reached > bound + 1e-9:
            warn(
                f"No rule was found that meets max_gap={bound:g} for {self.criterion.name}. This one has the "
                f"smallest gap found, {reached:.3f}."
            )
        elif in_use > bound + margin:
            warn(
                f"X has so few distinct rows that the rule misses max_gap={bound:g}: its gap on the training "
                f"rows is {in_use:.3f}. Add features, or lower max_gap."
            )
        if bound < margin:
            sizes = np.bincount(self.cohort.groups)
            warn(
                f"max_gap={bound:g} is finer than the data can show: the sampling error of the gap is "
                f"±{margin:.3f} at 95%, so the gap on new rows may be that much larger. The smallest group "
                f"has {sizes.min()} row(s): {self.cohort.grouping.quoted(int(sizes.argmin()))}."
            )

    def _warn_of_accuracy(self, setting: str, decisions: Codes) -> None:
        cohort = self.cohort
        varied, free = (
            _share_not_commonest(cohort.table(one))
            for one in (decisions, self._decisions(unconstrained_rule(cohort, self._gains)))
        )
        if varied <= _COLLAPSED * free:
            warn(
                f"At {setting} the rule is {'nearly ' if varied else ''}constant: it gives one class to "
                f"{1 - varied:.1%} of the rows."
            )
        else:
            wrong = (1 - self._gains if self.costs is None else self.costs)[cohort.y, decisions]
            constant = constant_errors(cohort.y, cohort.weights, self.costs)
            warn_if_no_better(
                wrong, constant, cohort.weights, setting, "Loosen that (see frontier_), or add features."
            )

    def table(self, name: str, value: float) -> pd.DataFrame:
        """Measure the given setting and a range of others, from the tightest to the unconstrained."""
        if name == "max_gap":
            loosest = np.ceil(self._candidates.gaps[-1] * 1e4) / 1e4
            values = np.unique(np.r_[value, np.linspace(0, loosest, _BOUNDS + 1)[1:].round(4)])
        else:
            values = np.unique(np.r_[value, _STRENGTHS])[::-1]
        decisions = [self._decisions(self._matrix(name, one)) for one in values]
        rows = [self._measure(one) for one in decisions]
        table = pd.DataFrame(np.column_stack([values, rows]), columns=[name, *MEASURES])
        if self.costs is not None:
            y, weights = self.cohort.y, self.cohort.weights
            table["cost"] = [np.average(self.costs[y, one], weights=weights) for one in decisions]
        return table

    def _matrix(self, name: str, value: float) -> Floats:
        if name == "strength":
            return self._eigenproblem.solve(value)[1]
        return self._candidates.rules[self._candidates.best(value)]

    def _decisions(self, matrix: Floats) -> Codes:
        return (self.posteriors @ matrix).argmax(axis=1)

    def _tables(self, decisions: Codes) -> tuple[Floats, Floats]:
        return self.cohort.table(decisions), self.cohort.table(decisions, self.cohort.weights**2)

    def _measure(self, decisions: Codes) -> list[float]:
        table, squares = self._tables(decisions)
        accuracy = np.trace(table).sum() / table.sum()
        margin = _Z * np.sqrt(rate_variance(accuracy, table.sum(), squares.sum()))
        return [
            float(gap(table, self.criterion)),
            *gap_uncertainty(table, squares, self.criterion, _LEVEL)[:2],
            *np.clip([accuracy, accuracy - margin, accuracy + margin], 0, 1),
            table_hgr(self.cohort.table(decisions, fine=True), self.criterion),
        ]


def _share_not_commonest(table: Floats) -> float:
    totals = table.sum(axis=(1, 2))
    return float(np.sort(totals)[:-1].sum() / totals.sum())
