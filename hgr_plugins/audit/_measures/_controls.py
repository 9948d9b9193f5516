"""Compare like with like: each pair of groups within strata of people who are alike in the controls.

A stratum counts for a pair by n₁n₂ / (n₁ + n₂), as in Mantel and Haenszel's estimate, so nothing is
extrapolated to where one of the two is absent. Categories are matched exactly. Otherwise the strata are the
leaves of a tree that tells the groups apart, and a cross-fitted model of the outcome corrects for the
differences that are left within each leaf.
"""

from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hgr_plugins._input.columns import as_numbers, is_numeric
from hgr_plugins._input.kinds import is_continuous
from hgr_plugins._utils import Codes, Floats, count_table, first_rows, joint_codes
from hgr_plugins.audit._measures._contrasts import LEVEL, Side
from hgr_plugins.audit._measures._dependence import dependence
from hgr_plugins.audit._measures._rates import RATES
from hgr_plugins.audit._table._cases import Cases
from hgr_plugins.audit._table._columns import FEWEST_SHOWN, listed
from hgr_plugins.audit._table._groupings import SMALL_SHARE, AuditGrouping
from hgr_plugins.audit._table._sample import AuditSample
from hgr_plugins.core import MaximalCorrelationResult
from hgr_plugins.fairness import default_learner, effective_rows

# Rules of thumb. Halved or doubled, _FOLDS moved the adjusted figures by up to 3 points, and the others by
# under half a point. docs/results/fairness.md measures the false alarms.
_ROWS_PER_STRATUM = 20  # on average, below which exact matches on several columns would leave many people out
_MOST_ROWS, _FOLDS = 50_000, 3  # for each model; they bound the time
_LARGE_STRATUM, _MOST_PEOPLE = 100, 0.9  # rows, and the share of all that must lie in such strata
_LITTLE_PENALTY = 100  # logistic regression's C, since a decision is often a threshold on a linear score
_MATCHED = 0.5  # the share of one group that must share a stratum with the other, for a pair to be compared


class _Cells(NamedTuple):
    """An entry for each group in each stratum where it occurs."""

    strata: Codes
    groups: Codes
    sizes: np.ndarray
    rates: np.ndarray


class Controls:
    """The columns named in ``given``, and the rates of people who are alike in them."""

    def __init__(self, sample: AuditSample, cases: Cases) -> None:
        audited = sample.roles.get("decision", sample.roles.get("score"))
        if fixed := [name for name in sample.given if name == audited or name in sample.recodings]:
            raise ValueError(
                f"given={fixed[0]!r} is the audited {audited!r} or a recoding of it, so no gap could remain. "
                "If it is another column that was known beforehand, name it in keep= too."
            )
        self.table, self.cases, self.names = sample.table[sample.given], cases, listed(sample.given)
        self.cells = joint_codes(*(column for _, column in self.table.items()))
        few_cells = len(sample.given) == 1 or (self.cells.max() + 1) * _ROWS_PER_STRATUM <= len(self.cells)
        self.exact = few_cells and not any(is_continuous(column) for _, column in self.table.items())
        self.subjects = np.arange(len(self.cells)) if cases.subjects is None else joint_codes(cases.subjects)
        self.random_order = np.random.default_rng(0).permutation(len(self.cells))
        self._expected: dict[str, Floats] = {}

    def strata(self, grouping: AuditGrouping) -> Codes:
        """Number each row's stratum."""
        if self.exact:
            return self.cells
        first = first_rows(self.subjects[self.random_order])
        rows = self.random_order[np.sort(first)[:_MOST_ROWS]]
        X = self._features(rows, grouping.codes[rows] == grouping.rows.argmax())
        tree = DecisionTreeClassifier(min_samples_leaf=int(np.sqrt(len(rows))) + FEWEST_SHOWN, random_state=0)
        groups = np.where(grouping.compared[grouping.codes], grouping.codes, -1)
        return joint_codes(tree.fit(X[rows], groups[rows]).apply(X))

    def sides(self, name: str, grouping: AuditGrouping, strata: Codes, people: Floats) -> tuple[Side, Side]:
        """Return one rate of each group and of each compared group, among those who are alike.

        ``people`` is each group's effective sample size for that rate.
        """
        rows, outcome = RATES[name].of(self.cases)
        outcome, weights, strata = outcome[rows].astype(float), self.cases.weights[rows], strata[rows]
        if not self.exact:
            expected = self._expected_outcome(name)[rows]
            sums, sizes = (np.bincount(strata, weights * one)[strata] for one in (expected, 1))
            # Correct only as far as the model proves right within the strata, or it would add its own noise.
            within = expected - sums / sizes
            outcome -= within * np.clip((weights * within) @ outcome / (weights @ within**2 + 1e-12), 0, 1)
        keys, places = np.unique(strata * len(people) + grouping.codes[rows], return_inverse=True)
        sizes = np.bincount(places, weights)
        rates = np.bincount(places, weights * outcome) / sizes
        cells = _Cells(keys // len(people), keys % len(people), sizes, rates)
        pairs = [_stratified_rates(cells, one, people) for one in np.flatnonzero(grouping.compared)]
        own, other = np.stack(pairs, axis=-1)
        return Side(*own), Side(*other)

    def conditional_hgr(self, grouping: AuditGrouping) -> float | None:
        """Return the maximal correlation of decision and group given the controls, if it can be estimated.

        It is the largest at any one value, so a small stratum's noise would decide it. Where those are
        common, and for several continuous controls, it conditions on the predicted chance of selection.
        """
        rows = self.random_order[grouping.compared[grouping.codes[self.random_order]]][:_MOST_ROWS]
        sizes = np.bincount(self.cells[rows])[self.cells[rows]]
        in_large = sizes >= max(_LARGE_STRATUM, SMALL_SHARE * len(rows))
        if self.exact and in_large.mean() >= _MOST_PEOPLE:
            rows = rows[in_large]
            given, kind = self.cells[rows], "categorical"
            strata = [rows[given == one] for one in np.unique(given)]
        else:
            alone = self.table.shape[1] == 1 and is_continuous(self.table.iloc[:, 0])
            values = as_numbers(self.table.iloc[:, 0]) if alone else self._expected_outcome("selection_rate")
            # Ranks, with ties in random order, leave no range of values nearly empty.
            given, kind, strata = np.argsort(np.argsort(values[rows], kind="stable")), "continuous", []

        def estimate(rows: Codes, **options: Any) -> MaximalCorrelationResult:
            options |= {"x_type": "categorical", "y_type": "categorical", "subjects": self.subjects[rows]}
            return dependence(self.cases.decided[rows], grouping.codes[rows], **options)

        with suppress(ValueError):  # too few rows for the folds
            # One rare row can sway the estimate, on an unlucky split into folds.
            joint = [estimate(rows, given=given, given_type=kind, random_state=seed) for seed in range(3)]
            # That estimate favours what the strata have in common, and would miss a gap in just one of them.
            single = [one.statistic for one in map(estimate, strata) if one.pvalue < LEVEL / len(strata)]
            return max([float(np.median([one.statistic for one in joint])), *single])
        return None

    def _expected_outcome(self, name: str) -> Floats:
        """Predict a rate's outcome from the controls, by a model that has not seen the row's person."""
        if name not in self._expected:
            among, outcome = RATES[name].of(self.cases)
            folds, expected = self.random_order[self.subjects] % _FOLDS, np.zeros(len(among))
            for fold in np.unique(folds):
                if len(train := self.random_order[(among & (folds != fold))[self.random_order]][:_MOST_ROWS]):
                    X = self._features(train, outcome[train])
                    learner = default_learner(len(train), HistGradientBoostingRegressor)
                    learner.set_params(random_state=0).fit(X[train], outcome[train])
                    expected[folds == fold] = learner.predict(X[folds == fold])
            self._expected[name] = expected
        return self._expected[name]

    def _features(self, train: Codes, target: np.ndarray) -> Floats:
        """Return the controls as numbers, and a linear score for a boolean target, which trees learn slowly.

        A category becomes its mean target, so that those which are alike lie side by side.
        """
        columns = []
        for _, column in self.table.items():
            if is_numeric(column):
                columns.append(as_numbers(column))
            else:
                codes = joint_codes(column)
                columns.append(pd.Series(target).groupby(codes[train]).mean().reindex(codes).to_numpy())
        imputer = SimpleImputer(add_indicator=True, keep_empty_features=True)
        X = StandardScaler().fit_transform(imputer.fit_transform(np.column_stack(columns)))
        if X.shape[1] < 2 or target.all() or not target.any():
            return X
        linear = LogisticRegression(C=_LITTLE_PENALTY, max_iter=1000).fit(X[train], target)
        return np.column_stack([linear.decision_function(X), X])


def _stratified_rates(cells: _Cells, other: np.intp, people: Floats) -> Floats:
    """Pair every group with ``other``, and average both rates over the strata that the two share.

    The result is indexed by ``[own or other, rate or effective sample size, group]``.
    """
    theirs = np.flatnonzero(cells.groups == other)
    own = np.flatnonzero(np.isin(cells.strata, cells.strata[theirs]))
    theirs = theirs[np.searchsorted(cells.strata[theirs], cells.strata[own])]
    weights = 1 / (1 / cells.sizes[own] + 1 / cells.sizes[theirs])
    sums = partial(count_table, (cells.groups[own],), people.shape)
    total, rows = sums(weights), np.bincount(cells.groups, cells.sizes, len(people)).clip(min=1)
    found, matched = [], []
    for side, whose in ((own, np.arange(len(people))), (theirs, np.full(len(people), other))):
        rates = sums(weights * cells.rates[side]) / np.where(total > 0, total, 1)
        n_effective = effective_rows(total, sums(weights**2 / cells.sizes[side])) * (people / rows)[whose]
        found.append([rates.clip(0, 1), n_effective.round(6)])
        matched.append(sums(cells.sizes[side]) / rows[whose])
    return np.array(found) * (np.max(matched, axis=0) >= _MATCHED)
