"""One fit of a learner, to the classes or to the groups."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import _safe_indexing

from hgr_plugins._stored import Stored
from hgr_plugins._utils import Codes, Floats, count_table, first_rows, joint_codes
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._posteriors._calibration import logarithms
from hgr_plugins.fairness._posteriors._frozen import class_scores, deciding_scores
from hgr_plugins.fairness._posteriors._inspection import library, parts_of
from hgr_plugins.fairness._posteriors._learners import (
    BOOSTING,
    FitParameters,
    default_learner,
    fit_with_weights,
    numbered_validation_labels,
    seeded_clone,
    stopping_settings,
)

MAX_SEED = 2**31 - 1
_QUICK_VALIDATION = 5000  # the most rows on which a quick fit decides when to stop; a limit on time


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
            stopping = stopping_settings(learner, len(target.labels), target.quick, target.impatient)
            learner.set_params(**stopping)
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
    train_weights = weights[train] if np.any(weights != 1) else None
    return fit_with_weights(seeded_clone(learner, seed), X, y, train_weights, **arguments)


class Predictor(Stored):
    """One fit of a learner."""

    fitted: Any
    n_rows: int | None  # that it was fitted on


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
        default = default_learner(len(train))
        self.fitted = fit_learner(target, default, X, y, weights, (train, validation), seed)
        # The learner's columns are in the sorted order of its labels.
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


def class_target(learner: BaseEstimator | None, sample: CodedSample, parameters: FitParameters) -> Target:
    """Return the task of predicting the class. A user's learner sees the user's labels."""
    return Target(learner, sample.y, sample.labels, np.ones(len(sample.y), dtype=bool), parameters)


def plain_fit(kind: Any, target: Target, X: Any, weights: Floats, seed: int) -> Any:
    """Fit one model of this kind, on all rows."""
    if target.learner is None:
        # Boosting counts rows when it sizes a leaf. Merging repeats makes a weight of k equal to k rows.
        rows = joint_codes(target.codes, *(column for _, column in X.items()))
        first = first_rows(rows)
        X, weights = X.iloc[first], count_table((rows,), first.shape, weights)
        target = replace(target, codes=target.codes[first], rows=target.rows[first])
    return kind(target, X, weights, seed)
