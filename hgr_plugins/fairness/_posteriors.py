"""Estimate P(class, group | x) with any classifier: cross-fitted, then calibrated on the held-out rows."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from hgr_plugins._utils.codes import count_table, joint_codes
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._frozen import as_probabilities, class_scores
from hgr_plugins.fairness._learners import (
    BOOSTING,
    default_learner,
    is_by_row,
    learner_of_groups,
    seeded_clone,
    stopping_settings,
    weight_keyword,
)
from hgr_plugins.fairness._packed import PackedTrees

MAX_SEED = 2**31 - 1
_FEW_DISTINCT = 0.05  # of the rows
_QUICK_VALIDATION = 5000  # rows
_FLOOR = 1e-5  # keeps the logarithm finite where a learner is certain


@dataclass
class Target:
    """What one learner predicts: ``codes`` number the ``labels``, and only ``rows`` teach it."""

    learner: BaseEstimator | None
    codes: Codes
    labels: np.ndarray
    rows: np.ndarray
    fit_parameters: Mapping[str, Any]
    quick: bool = False


def fit_learner(
    target: Target, default: Any, X: Any, y: np.ndarray, weights: Floats, masks: tuple[Any, Any], seed: int
) -> Any:
    """Fit the target's learner on the first mask's rows. The default one stops early on the second's."""
    (train, validation), learner = masks, target.learner
    arguments = {key: one[train] if is_by_row(key) else one for key, one in target.fit_parameters.items()}
    if learner is None:
        learner, weights = default, weights / weights.mean()
        if validation.any():
            # The held-out fold only decides the number of trees, which leaks next to nothing.
            learner.set_params(**stopping_settings(learner, len(target.labels), target.quick))
            if target.quick:
                validation = np.flatnonzero(validation)[:: 1 + validation.sum() // _QUICK_VALIDATION]
            arguments = {"X_val": _safe_indexing(X, validation), "y_val": y[validation]}
            if np.any(weights != 1):
                arguments["sample_weight_val"] = weights[validation]
    if np.any(weights != 1) and (keyword := weight_keyword(learner)):
        arguments[keyword] = weights[train]
    X = _safe_indexing(X, train)
    if isinstance(learner, BOOSTING) and isinstance(X, pd.DataFrame):
        # It cannot bin a column that has no values in these rows, and it ignores a constant one.
        X = X.fillna({name: 0 for name, column in X.select_dtypes("number").items() if not column.count()})
    with config_context(enable_metadata_routing=False):
        return seeded_clone(learner, seed).fit(X, y[train], **arguments)


class Predictor:
    """Holds fits of learners."""

    def models(self) -> list[Any]:
        raise NotImplementedError

    def fitted_learners(self) -> list[Any]:
        return [model.fitted for model in self.models()]

    def pack(self) -> None:
        """Repack histogram boosting's trees, after which they take arrays."""
        for model in self.models():
            if model.fitted is not None:
                model.fitted = PackedTrees(model.fitted)


class Model(Predictor):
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

        y = target.codes if target.learner is None else target.labels[target.codes]
        validation = target.rows & ~train & np.isin(target.codes, self.seen)
        self.fitted = fit_learner(
            target, default_learner(len(train)), X, y, weights, (train, validation), seed
        )
        self.seen = self.seen[np.argsort(y[[np.argmax(target.codes == code) for code in self.seen]])]

    def models(self) -> list["Model"]:
        return [self]

    def probabilities(self, X: Any) -> Floats:
        result = np.zeros((X.shape[0], self.n_labels))
        if self.fitted is None:
            result[:, self.seen] = 1
        else:
            result[:, self.seen] = class_scores(self.fitted, X)
        return result

    def scores(self, X: Any) -> Floats:
        """Return what is averaged over fits: the logarithms of the probabilities."""
        return np.log(self.probabilities(X) + _FLOOR)


class _Ensemble:
    """The geometric mean of one target's models, calibrated on their held-out predictions."""

    def __init__(self, models: list[Model], target: Target, held_out: Floats, fitting: "Fitting") -> None:
        self.models, rows = models, target.rows & fitting.counted
        self.seen = np.unique(target.codes[rows]) if rows.any() else np.zeros(1, np.intp)
        self.calibration = None
        if len(self.seen) > 1:
            weights = fitting.weights[rows]
            # The rule's gap is counted after this, so a rough calibration is nothing that a user must act on.
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)
                self.calibration = LogisticRegression(max_iter=500).fit(
                    self._logits(held_out[rows[fitting.counted]]),
                    target.codes[rows],
                    weights / weights.mean(),
                )

    def _logits(self, logarithms: Floats) -> Floats:
        return logarithms[:, self.seen] - logarithms[:, self.seen].mean(axis=1, keepdims=True)

    def calibrate(self, logarithms: Floats) -> Floats:
        result = np.zeros_like(logarithms)
        if self.calibration is None:
            result[:, self.seen] = 1
        else:  # its predict_proba, less the checks of input that would cost a single row as much as the trees
            scores = self._logits(logarithms) @ self.calibration.coef_.T + self.calibration.intercept_
            result[:, self.seen] = as_probabilities(scores)
        return result

    def probabilities(self, X: Any) -> Floats:
        return self.calibrate(np.mean([model.scores(X) for model in self.models], axis=0))


class Posteriors(Predictor):
    """P(class | x) times P(group | x, class), as columns ordered by class and then by group.

    The first of the ensembles is that of the class, unless the fit was given P(class | x).
    """

    def __init__(self, ensembles: list[_Ensemble]) -> None:
        self.ensembles = ensembles

    def models(self) -> list[Model]:
        return [model for ensemble in self.ensembles for model in ensemble.models]

    def factors(self, inputs: tuple[Any, Any], classes: Floats | None) -> tuple[Floats, list[_Ensemble]]:
        """Return P(class | x), and the models of the group. ``inputs`` has X for each of the two."""
        if classes is None:
            return self.ensembles[0].probabilities(inputs[0]), self.ensembles[1:]
        return classes, self.ensembles

    def probabilities(self, inputs: tuple[Any, Any], classes: Floats | None = None) -> Floats:
        classes, of_group = self.factors(inputs, classes)
        return joint(classes, [ensemble.probabilities(inputs[1]) for ensemble in of_group])


def joint(classes: Floats, groups: list[Floats]) -> Floats:
    return (classes[:, :, None] * np.stack(groups, axis=1)).reshape(len(classes), -1)


def where_rows_repeat(out_of_fold: Floats, in_use: Callable[[Codes], Floats]) -> Floats | None:
    """Return the rows' values as prediction gives them, if few enough of them differ."""
    kinds = joint_codes(out_of_fold @ np.sqrt(np.arange(out_of_fold.shape[1])))
    if kinds.max() >= _FEW_DISTINCT * len(kinds):
        return None
    return in_use(np.unique(kinds, return_index=True)[1])[kinds]


def class_target(learner: BaseEstimator | None, cohort: Cohort, parameters: Mapping[str, Any]) -> Target:
    """Return the task of predicting the class. A user's learner sees the user's labels."""
    return Target(learner, cohort.y, cohort.labels, np.ones(len(cohort.y), dtype=bool), parameters)


def plain_fit(kind: Any, target: Target, X: Any, weights: Floats, seed: int) -> Any:
    """Fit one model of this kind, on all rows."""
    if target.learner is None:
        # Boosting counts rows when it sizes a leaf. Merging repeats makes a weight of k equal to k rows.
        rows = joint_codes(target.codes, *(column for _, column in X.items()))
        first = np.unique(rows, return_index=True)[1]
        X, weights = X.iloc[first], count_table((rows,), first.shape, weights)
        target = replace(target, codes=target.codes[first], rows=target.rows[first])
    return kind(target, X, weights, seed)


class Fitting:
    """How learners are cross-fitted: each of ``masks`` marks the rows that one fit does not see."""

    def __init__(
        self,
        weights: Floats,
        masks: list[np.ndarray],
        random: np.random.RandomState,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.weights, self.masks, self.seed = weights, masks, random.randint(MAX_SEED)
        self.n_jobs, self.verbose = n_jobs, verbose
        self.quick = len(masks) <= 2  # so few fits are for speed, which a long search would undo
        self.counted = np.any(masks, axis=0)  # the rows that have an out-of-fold value

    def run(self, tasks: list[tuple[Any, Target, Any]]) -> Iterator[tuple[list[Any], Floats]]:
        """For each kind of model, target and X, yield the fits and the counted rows' out-of-fold scores."""
        calls = [
            delayed(_fit_fold)(*task, self.weights, self.seed, mask) for task in tasks for mask in self.masks
        ]
        pending = Parallel(self.n_jobs, return_as="generator")(calls)
        fits = list(tqdm(pending, "Fitting folds", len(calls), disable=not self.verbose))
        for start in range(0, len(fits), len(self.masks)):
            models, scores = zip(*fits[start : start + len(self.masks)], strict=True)
            held_out = np.zeros((len(self.weights), scores[0].shape[1]))
            for mask, part in zip(self.masks, scores, strict=True):
                held_out[mask] += part
            yield list(models), held_out[self.counted] / np.sum(self.masks, axis=0)[self.counted, None]


def _fit_fold(
    kind: Any, target: Target, X: Any, weights: Floats, seed: int, mask: np.ndarray
) -> tuple[Any, Floats]:
    model = kind(target, X, weights, seed, held_out=mask)
    return model, model.scores(_safe_indexing(X, mask))


def cross_fit(
    inputs: tuple[Any, Any],
    cohort: Cohort,
    learner: BaseEstimator | None,
    parameters: Mapping[str, Any],
    fitting: Fitting,
    *,
    classes: Floats | None,
    by_class: bool,
) -> tuple[Posteriors, Floats]:
    """Fit models of the class and of the group; return the posteriors and their out-of-fold values.

    With ``by_class`` each class has its own model of the group. Otherwise one serves all: the product then
    has the right marginals, which is all that independence reads. ``classes`` is a frozen model's
    P(class | x), which takes the place of a fitted one.
    """
    tasks = [(Model, class_target(learner, cohort, parameters), inputs[0])] if classes is None else []
    known = cohort.known
    strata = [known & (cohort.y == code) for code in range(cohort.n_classes)] if by_class else [known]
    learner, labels = learner_of_groups(learner), np.arange(cohort.n_groups)
    settings = {} if learner is None else parameters, fitting.quick
    tasks += [(Model, Target(learner, cohort.groups, labels, rows, *settings), inputs[1]) for rows in strata]
    ensembles, factors = [], [] if classes is None else [classes[fitting.counted]]
    for (_, target, _), (models, held_out) in zip(tasks, fitting.run(tasks), strict=True):
        ensembles.append(_Ensemble(models, target, held_out, fitting))
        factors.append(ensembles[-1].calibrate(held_out))
    return Posteriors(ensembles), joint(factors[0], factors[1:])
