"""Estimate P(class, group | x) with any classifier: cross-fitted, then calibrated on the held-out rows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from hgr_plugins._utils.codes import count_table, joint_codes
from hgr_plugins._utils.repeats import row_hashes
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._calibration import Scaling, calibrated, full_calibration, logarithms
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._frozen import class_scores, deciding_scores
from hgr_plugins.fairness._inspection import library, parts_of, states_tradeoff
from hgr_plugins.fairness._learners import (
    BOOSTING,
    LARGE_TABLE,
    FitParameters,
    default_learner,
    fit_with_weights,
    numbered_validation_labels,
    seeded_clone,
    sparse_learner,
    stopping_settings,
)
from hgr_plugins.fairness._packed import PackedTrees

MAX_SEED = 2**31 - 1
_FEW_DISTINCT = 0.05  # of the rows
_QUICK_VALIDATION = 5000  # rows
# Of the variance of the scores, the share that lies between the folds' models. It is under 0.05 for boosting
# and linear models on Adult, and over 0.1 for one deep tree or five neighbours.
_UNSTEADY = 0.08
_PROBED_ROWS = 400
_ENOUGH_FOR_GROUPS = 200_000  # rows
_STEP = 0.1  # of the rows, with one and the same score
# The error on the training rows, as a share of that out of fold. At 0.9, a tree of depth 6 on 4,000 rows of
# Adult overstated its accuracy by up to .023.
_OVERFITTED = 0.96


@dataclass
class Target:
    """What one learner predicts: ``codes`` number the ``labels``, and only ``rows`` teach it."""

    learner: BaseEstimator | None
    codes: Codes
    labels: np.ndarray
    rows: np.ndarray
    fit_parameters: FitParameters = FitParameters()
    quick: bool = False  # this and the next are for ``stopping_settings``
    impatient: bool = False


def fit_learner(
    target: Target, default: Any, X: Any, y: np.ndarray, weights: Floats, masks: tuple[Any, Any], seed: int
) -> Any:
    """Fit the target's learner on the first mask's rows. The default one stops early on the second's."""
    (train, validation), learner = masks, target.learner
    arguments = target.fit_parameters.for_rows(train)
    if learner is None:
        learner, weights = default, weights / weights.mean()
        if validation.any():
            # The held-out fold only decides the number of trees, which leaks next to nothing.
            learner.set_params(
                **stopping_settings(learner, len(target.labels), target.quick, target.impatient)
            )
            if target.quick or target.impatient:
                validation = np.flatnonzero(validation)[:: 1 + validation.sum() // _QUICK_VALIDATION]
            arguments = {"X_val": _safe_indexing(X, validation), "y_val": y[validation]}
            if np.any(weights != 1):
                arguments["sample_weight_val"] = weights[validation]
    X = _safe_indexing(X, train)
    if isinstance(learner, BOOSTING) and isinstance(X, pd.DataFrame):
        # It cannot bin a column that has no values in these rows, and it ignores a constant one.
        X = X.fillna({name: 0 for name, column in X.select_dtypes("number").items() if not column.count()})
    y = y[train]
    if is_classifier(learner) and any(library(part) == "xgboost" for part in parts_of(learner)):
        labels, y = np.unique(y, return_inverse=True)  # it takes no other labels, and no gap in these
        arguments = numbered_validation_labels(arguments, labels)
    return fit_with_weights(
        seeded_clone(learner, seed), X, y, weights[train] if np.any(weights != 1) else None, **arguments
    )


class Predictor:
    """One fit of a learner."""

    fitted: Any
    n_rows: int | None = None  # that it was fitted on; formats 1 and 2 do not say

    def pack(self) -> None:
        """Repack histogram boosting's trees, after which they take arrays."""
        if self.fitted is not None:
            self.fitted = PackedTrees(self.fitted)


class Model(Predictor):
    """One fit of a learner, with a probability for every label, seen or not."""

    deciding = False  # whether the probabilities are moved to the learner's own threshold

    def __init__(
        self, target: Target, X: Any, weights: Floats, seed: int, held_out: np.ndarray | None = None
    ) -> None:
        train = target.rows if held_out is None else target.rows & ~held_out
        self.n_labels, self.n_rows = len(target.labels), int(train.sum())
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

    def probabilities(self, X: Any) -> Floats:
        result = np.zeros((X.shape[0], self.n_labels))
        if self.fitted is None:
            result[:, self.seen] = 1
        else:
            result[:, self.seen] = (deciding_scores if self.deciding else class_scores)(self.fitted, X)
        return result

    def scores(self, X: Any) -> Floats:
        """Return what is averaged over fits: the logarithms of the probabilities."""
        return logarithms(self.probabilities(X))


class DecidingModel(Model):
    """The same for a learner with a trade-off of its own, whose decision is the likeliest class."""

    deciding = True


class _Ensemble:
    """The geometric mean of one target's models, calibrated on their held-out predictions."""

    def __init__(
        self,
        models: list[Model],
        target: Target,
        held_out: Floats,
        fitting: "Fitting",
        *,
        keeps_order: bool = False,
    ) -> None:
        self.models, rows = models, target.rows & fitting.counted
        self.seen = np.unique(target.codes[rows]) if rows.any() else np.zeros(1, np.intp)
        self.calibration = None
        if len(self.seen) > 1:
            scores, y = (
                held_out[rows[fitting.counted]][:, self.seen],
                np.searchsorted(self.seen, target.codes[rows]),
            )
            self.calibration = (Scaling.fit if keeps_order else full_calibration)(
                scores, y, fitting.weights[rows]
            )

    def calibrate(self, scores: Floats) -> Floats:
        result = np.zeros_like(scores)
        result[:, self.seen] = (
            1 if self.calibration is None else calibrated(self.calibration, scores[:, self.seen])
        )
        return result

    def probabilities(self, X: Any) -> Floats:
        return self.calibrate(np.mean([model.scores(X) for model in self.models], axis=0))


class Posteriors:
    """P(class | x) times P(group | x, class), as columns ordered by class and then by group.

    The first of the ensembles is that of the class, unless the fit was given P(class | x).
    """

    scaling: Scaling | None = None  # calibrates a given P(class | x), where that is needed

    def __init__(self, ensembles: list[_Ensemble], scaling: Scaling | None = None) -> None:
        self.ensembles, self.scaling = ensembles, scaling

    def models(self, given: bool) -> tuple[list[Model], list[Model]]:
        """Return the models of the class, of which there are none if that was ``given``, and of the group."""
        split = [] if given else self.ensembles[:1], self.ensembles[not given :]
        of_class, of_group = ([model for ensemble in part for model in ensemble.models] for part in split)
        return of_class, of_group

    def factors(self, inputs: tuple[Any, Any], classes: Floats | None) -> tuple[Floats, list[_Ensemble]]:
        """Return P(class | x), and the models of the group. ``inputs`` has X for each of the two."""
        if classes is None:
            return self.ensembles[0].probabilities(inputs[0]), self.ensembles[1:]
        return calibrated(self.scaling, logarithms(classes)) if self.scaling else classes, self.ensembles

    def probabilities(self, inputs: tuple[Any, Any], classes: Floats | None = None) -> Floats:
        classes, of_group = self.factors(inputs, classes)
        return joint(classes, [ensemble.probabilities(inputs[1]) for ensemble in of_group])


def joint(classes: Floats, groups: list[Floats]) -> Floats:
    return (classes[:, :, None] * np.stack(groups, axis=1)).reshape(len(classes), -1)


def where_rows_repeat(
    X: Any, in_use: Callable[[Codes], Floats], given: Floats | None = None
) -> Floats | None:
    """Return the rows' values as prediction gives them, if few enough rows differ.

    They may differ in X, or in what a frozen model has ``given`` them.
    """
    if sparse.issparse(X):
        kinds = joint_codes(X @ np.sqrt(np.arange(2, X.shape[1] + 2)))
    elif len(X) > _PROBED_ROWS and len(set(row_hashes(X.iloc[: len(X) // 10]))) >= _FEW_DISTINCT * len(X):
        return None  # a tenth of the rows has settled it
    else:
        kinds = joint_codes(row_hashes(X))
    kinds = kinds if given is None else joint_codes(kinds, *given.T)
    if kinds.max() >= _FEW_DISTINCT * len(kinds):
        return None
    return in_use(np.unique(kinds, return_index=True)[1])[kinds]


def class_target(learner: BaseEstimator | None, cohort: Cohort, parameters: FitParameters) -> Target:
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
        for models, scores in self._fits(tasks):
            yield models, self._mean(scores)

    def run_users_learner(self, kind: Any, target: Target, X: Any) -> tuple[list[Any], Floats]:
        """Return the same for a user's learner, which may be one fit on all rows.

        That gives a ``DecidingModel``'s own decisions. And the mean of noisy or stepped models, such as
        trees, is so unlike each of them that a rule chosen on their scores has another gap in use.
        """
        models, scores = next(self._fits([(kind, target, X)]))
        stepped = np.unique(scores[0][:, 0], return_counts=True)[1].max() > _STEP * len(scores[0])
        if len(models) == 1 or not (kind.deciding or stepped or _are_unsteady(models, X)):
            return models, self._mean(scores)
        model, held_out = (
            kind(target, X, self.weights, self.seed),
            np.zeros((len(self.weights), scores[0].shape[1])),
        )
        for mask, part in zip(self.masks, scores, strict=True):
            held_out[mask] = part
        if stepped:
            in_use, truth = model.scores(X), np.eye(len(target.labels))[target.codes]
            held_out = steps_in_use(in_use, held_out, lambda one: np.abs(np.exp(one) - truth).mean())
        return [model], held_out

    def _fits(self, tasks: list[tuple[Any, Target, Any]]) -> Iterator[tuple[list[Any], list[Floats]]]:
        calls = [
            delayed(_fit_fold)(*task, self.weights, self.seed, mask) for task in tasks for mask in self.masks
        ]
        pending = Parallel(self.n_jobs, return_as="generator")(calls)
        fits = list(tqdm(pending, "Fitting folds", len(calls), disable=not self.verbose))
        for start in range(0, len(fits), len(self.masks)):
            models, scores = zip(*fits[start : start + len(self.masks)], strict=True)
            yield list(models), list(scores)

    def _mean(self, scores: list[Floats]) -> Floats:
        held_out = np.zeros((len(self.weights), scores[0].shape[1]))
        for mask, part in zip(self.masks, scores, strict=True):
            held_out[mask] += part
        return held_out[self.counted] / np.sum(self.masks, axis=0)[self.counted, None]


def steps_in_use(in_use: Floats, out_of_fold: Floats, error: Callable[[Floats], float]) -> Floats:
    """Return the scores that will be used, unless they overfit these rows.

    Each fold has other steps, and a rule that is set between them would miss those in use.
    """
    return in_use if error(in_use) >= _OVERFITTED * error(out_of_fold) else out_of_fold


def _are_unsteady(models: list[Model], X: Any) -> bool:
    rows = _safe_indexing(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _PROBED_ROWS))
    scores = np.array([model.scores(rows) for model in models])
    scores -= scores.mean(axis=2, keepdims=True)
    return bool(scores.var(axis=0).mean() > _UNSTEADY * scores.var(axis=(0, 1)).mean())


def _fit_fold(
    kind: Any, target: Target, X: Any, weights: Floats, seed: int, mask: np.ndarray
) -> tuple[Any, Floats]:
    model = kind(target, X, weights, seed, held_out=mask)
    return model, model.scores(_safe_indexing(X, mask))


def fit_classes(X: Any, target: Target, fitting: Fitting) -> tuple[_Ensemble, Floats, Floats | None]:
    """Return the model of P(class | x), its out-of-fold values, and the learner's own trade-off if any."""
    deciding = target.learner is not None and states_tradeoff(target.learner)
    if target.learner is None:
        models, scores = next(fitting.run([(Model, target, X)]))
    else:
        models, scores = fitting.run_users_learner(DecidingModel if deciding else Model, target, X)
    keeps_order = deciding or (target.learner is not None and len(target.labels) == 2)
    ensemble, weights = _Ensemble(models, target, scores, fitting, keeps_order=keeps_order), None
    if deciding and isinstance(ensemble.calibration, Scaling):
        weights = np.ones(len(target.labels))
        weights[ensemble.seen] = ensemble.calibration.class_weights
    return ensemble, ensemble.calibrate(scores), weights


def fit_groups(
    X: Any, cohort: Cohort, fitting: Fitting, by_class: bool
) -> tuple[list[_Ensemble], list[Floats]]:
    """Return the models of P(group | x), which our own learner always makes, and their out-of-fold values.

    With ``by_class`` each class has its own model of the group. Otherwise one serves all: the product with
    P(class | x) then has the right marginals, which is all that independence reads.
    """
    # Of the rows that only teach, the groups' models take a sample.
    sampled = (
        np.random.default_rng(fitting.seed).random(len(cohort.y)) * cohort.known.sum() < _ENOUGH_FOR_GROUPS
    )
    known = cohort.known & (fitting.counted | sampled)
    strata = [known & (cohort.y == code) for code in range(cohort.n_classes)] if by_class else [known]
    learner, labels = sparse_learner() if sparse.issparse(X) else None, np.arange(cohort.n_groups)
    stopping: dict[str, Any] = {"quick": fitting.quick, "impatient": known.sum() >= LARGE_TABLE}
    tasks = [(Model, Target(learner, cohort.groups, labels, rows, **stopping), X) for rows in strata]
    ensembles, values = [], []
    for (_, target, _), (models, held_out) in zip(tasks, fitting.run(tasks), strict=True):
        ensembles.append(_Ensemble(models, target, held_out, fitting))
        values.append(ensembles[-1].calibrate(held_out))
    return ensembles, values
