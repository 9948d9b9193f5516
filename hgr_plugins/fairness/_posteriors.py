"""Estimate P(class, group | x) with any classifier: cross-fitted, then calibrated on the held-out rows."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from hgr_plugins._utils.codes import count_table, joint_codes
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._frozen import class_scores
from hgr_plugins.fairness._learners import (
    default_learner,
    is_by_row,
    seeded_clone,
    stopping_settings,
    weight_keyword,
)

_MAX_SEED = 2**31 - 1
_FEW_DISTINCT = 0.05  # of the rows
_FLOOR = 1e-5  # keeps the logarithm finite where a learner is certain


@dataclass
class Target:
    """What one learner predicts: ``codes`` number the ``labels``, and only ``rows`` teach it."""

    learner: BaseEstimator | None
    codes: Codes
    labels: np.ndarray
    rows: np.ndarray
    fit_parameters: Mapping[str, Any]


class Model:
    """One fit of a learner, with a probability for every label, seen or not."""

    def __init__(
        self, target: Target, X: Any, weights: Floats, seed: int, held_out: np.ndarray | None = None
    ) -> None:
        train = target.rows if held_out is None else target.rows & ~held_out
        self.n_labels = len(target.labels)
        self.seen = np.unique(target.codes[train])
        self.fitted: Any = None
        if len(self.seen) < 2:
            return

        arguments = {key: one[train] if is_by_row(key) else one for key, one in target.fit_parameters.items()}
        if target.learner is None:
            learner, y, weights = default_learner(len(train)), target.codes, weights / weights.mean()
            validation = held_out is not None and target.rows & held_out & np.isin(target.codes, self.seen)
            if np.any(validation):
                # The held-out fold only decides the number of trees, which leaks next to nothing.
                learner.set_params(**stopping_settings(learner, self.n_labels))
                arguments = {"X_val": _safe_indexing(X, validation), "y_val": y[validation]}
                if np.any(weights != 1):
                    arguments["sample_weight_val"] = weights[validation]
        else:
            learner, y = target.learner, target.labels[target.codes]
        if np.any(weights != 1) and (keyword := weight_keyword(learner)):
            arguments[keyword] = weights[train]
        X = _safe_indexing(X, train)
        if isinstance(learner, HistGradientBoostingClassifier) and isinstance(X, pd.DataFrame):
            # It cannot bin a column that has no values in these rows, and it ignores a constant one.
            X = X.fillna(
                {name: 0 for name, column in X.select_dtypes("number").items() if not column.count()}
            )
        with config_context(enable_metadata_routing=False):
            self.fitted = seeded_clone(learner, seed).fit(X, y[train], **arguments)
        self.seen = self.seen[np.argsort(y[[np.argmax(target.codes == code) for code in self.seen]])]

    def probabilities(self, X: Any) -> Floats:
        result = np.zeros((X.shape[0], self.n_labels))
        if self.fitted is None:
            result[:, self.seen] = 1
        else:
            result[:, self.seen] = class_scores(self.fitted, X)
        return result

    def logarithms(self, X: Any) -> Floats:
        return np.log(self.probabilities(X) + _FLOOR)


class _Ensemble:
    """The geometric mean of one target's models, calibrated on their held-out predictions."""

    def __init__(self, models: list[Model], target: Target, held_out: Floats, weights: Floats) -> None:
        self.models = models
        self.seen = np.unique(target.codes[target.rows])
        self.calibration = None
        if len(self.seen) > 1:
            weights = weights[target.rows]
            # The rule's gap is counted after this, so a rough calibration is nothing that a user must act on.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                self.calibration = LogisticRegression(max_iter=500).fit(
                    self._logits(held_out[target.rows]), target.codes[target.rows], weights / weights.mean()
                )

    def _logits(self, logarithms: Floats) -> Floats:
        return logarithms[:, self.seen] - logarithms[:, self.seen].mean(axis=1, keepdims=True)

    def calibrate(self, logarithms: Floats) -> Floats:
        result = np.zeros_like(logarithms)
        result[:, self.seen] = (
            1 if self.calibration is None else self.calibration.predict_proba(self._logits(logarithms))
        )
        return result

    def probabilities(self, X: Any) -> Floats:
        return self.calibrate(np.mean([model.logarithms(X) for model in self.models], axis=0))


class Posteriors:
    """P(class | x) times P(group | x, class), as columns ordered by class and then by group."""

    def __init__(self, ensembles: list[_Ensemble]) -> None:
        self.ensembles = ensembles

    def probabilities(self, X: Any, classes: Floats | None = None) -> Floats:
        """``classes`` is a frozen model's P(class | x), if the fit had one."""
        return _joint(classes, [ensemble.probabilities(X) for ensemble in self.ensembles])

    def where_rows_repeat(self, X: Any, classes: Floats | None, out_of_fold: Floats) -> Floats | None:
        """Return the training rows' posteriors as prediction gives them, if few enough of them differ."""
        kinds = joint_codes(out_of_fold @ np.sqrt(np.arange(out_of_fold.shape[1])))
        if kinds.max() >= _FEW_DISTINCT * len(kinds):
            return None
        first = np.unique(kinds, return_index=True)[1]
        return self.probabilities(_safe_indexing(X, first), None if classes is None else classes[first])[
            kinds
        ]


def _joint(classes: Floats | None, factors: list[Floats]) -> Floats:
    first, *groups = factors if classes is None else [classes, *factors]
    return (first[:, :, None] * np.stack(groups, axis=1)).reshape(len(first), -1)


def _class_target(learner: BaseEstimator | None, cohort: Cohort, parameters: Mapping[str, Any]) -> Target:
    """Return the task of predicting the class. A user's learner sees the user's labels."""
    return Target(learner, cohort.y, cohort.labels, np.ones(len(cohort.y), dtype=bool), parameters)


def plain_fit(
    X: Any,
    cohort: Cohort,
    learner: BaseEstimator | None,
    parameters: Mapping[str, Any],
    random: np.random.RandomState,
) -> Model:
    """Fit the class alone, on all rows, for when there is only one group."""
    target, weights = _class_target(learner, cohort, parameters), cohort.weights
    if learner is None:
        # Boosting counts rows when it sizes a leaf. Merging repeats makes a weight of k equal to k rows.
        rows = joint_codes(cohort.y, *(column for _, column in X.items()))
        first = np.unique(rows, return_index=True)[1]
        X, weights = X.iloc[first], count_table((rows,), first.shape, weights)
        target = Target(None, cohort.y[first], cohort.labels, target.rows[first], parameters)
    return Model(target, X, weights, random.randint(_MAX_SEED))


def cross_fit(
    X: Any,
    cohort: Cohort,
    learner: BaseEstimator | None,
    parameters: Mapping[str, Any],
    *,
    classes: Floats | None,
    by_class: bool,
    n_folds: int | None,
    n_jobs: int | None,
    verbose: bool,
    random: np.random.RandomState,
) -> tuple[Posteriors, Floats]:
    """Fit models of the class and of the group; return the posteriors and their out-of-fold values.

    With ``by_class`` each class has its own model of the group. Otherwise one serves all: the product then
    has the right marginals, which is all that independence reads. ``classes`` is a frozen model's
    P(class | x), which takes the place of a fitted one.
    """
    masks = _held_out_masks(cohort, n_folds, random)
    of_class = _class_target(learner, cohort, parameters)
    targets = [of_class] if classes is None else []
    strata = [cohort.y == code for code in range(cohort.n_classes)] if by_class else [of_class.rows]
    if learner is not None:
        # Weights that name the user's classes mean nothing for the groups.
        keyed = [key for key, value in learner.get_params().items() if isinstance(value, dict)]
        learner = clone(learner).set_params(**{key: None for key in keyed if key.endswith("class_weight")})
    targets += [
        Target(learner, cohort.groups, np.arange(cohort.n_groups), rows, parameters) for rows in strata
    ]
    seed = random.randint(_MAX_SEED)
    calls = [
        delayed(_fit_fold)(target, X, cohort.weights, seed, mask) for target in targets for mask in masks
    ]
    pending = Parallel(n_jobs, return_as="generator")(calls)
    fits = iter(list(tqdm(pending, "Fitting folds", len(calls), disable=not verbose)))

    ensembles, factors = [], []
    for target in targets:
        models, held_out = [], np.zeros((len(cohort.y), len(target.labels)))
        for mask in masks:
            model, logarithms = next(fits)
            models.append(model)
            held_out[mask] += logarithms
        held_out /= np.sum(masks, axis=0)[:, None]
        ensembles.append(_Ensemble(models, target, held_out, cohort.weights))
        factors.append(ensembles[-1].calibrate(held_out))
    return Posteriors(ensembles), _joint(classes, factors)


def _held_out_masks(cohort: Cohort, n_folds: int | None, random: np.random.RandomState) -> list[np.ndarray]:
    """Return, for the model of each pair of folds, the rows that it does not see.

    The rule is chosen on out-of-fold scores but applied to the mean of all models, which is less noisy, and
    that moves the groups' rates. With four folds each out-of-fold score is itself a mean of three models, so
    they move less. That is worth twice the fits where the gap is the largest of many differences.
    """
    n_rows = len(cohort.y)
    n_folds = min(n_folds or (3 if cohort.n_groups == 2 else 4), n_rows)
    # Deal each cell's rows round the folds, so that even a cell with fewer rows than folds is spread out.
    shuffled = random.permutation(n_rows)
    folds = np.empty_like(shuffled)
    folds[shuffled[np.argsort(cohort.cells[shuffled], kind="stable")]] = np.arange(n_rows) % n_folds
    return [np.isin(folds, unseen) for unseen in combinations(range(n_folds), max(n_folds - 2, 1))]


def _fit_fold(target: Target, X: Any, weights: Floats, seed: int, mask: np.ndarray) -> tuple[Model, Floats]:
    model = Model(target, X, weights, seed, held_out=mask)
    return model, model.logarithms(_safe_indexing(X, mask))
