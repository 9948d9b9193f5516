"""A model that the user has fitted already, as the source of P(class | x)."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit, softmax
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._stored import Stored
from hgr_plugins._utils import Floats
from hgr_plugins.fairness._posteriors._inspection import own_threshold

_NUDGE = 1e-7  # keeps the learner's decision where it is nearly tied, and is far above rounding error


def as_probabilities(scores: Floats) -> Floats:
    """Turn a score for each class, or the log-odds of the second of two, into probabilities."""
    scores = scores.reshape(len(scores), -1)
    return softmax(scores * [0, 1] if scores.shape[1] == 1 else scores, axis=1)


def class_scores(fitted: Any, X: Any) -> Floats:
    """Return any classifier's probabilities, or the nearest that it has, in the order of ``classes_``."""
    if hasattr(fitted, "predict_proba"):
        return np.asarray(fitted.predict_proba(X), dtype=np.float64)
    if hasattr(fitted, "decision_function"):
        return as_probabilities(fitted.decision_function(X))
    return (fitted.predict(X)[:, None] == fitted.classes_).astype(np.float64)


def deciding_scores(fitted: Any, X: Any) -> Floats:
    """Return the same, moved so that the largest is the learner's own decision at its own threshold."""
    threshold, place, on_probabilities = own_threshold(fitted) or (None, 1, True)
    if threshold is None:
        scores = class_scores(fitted, X)
        losing = np.arange(scores.shape[1]) != scores.argmax(axis=1)[:, None]
        return np.where(losing, np.minimum(scores, scores.max(axis=1, keepdims=True) - _NUDGE), scores)
    if on_probabilities:
        scores = class_scores(fitted, X)[:, place]
        margins = logit(scores) - logit(np.clip(threshold, _NUDGE, 1 - _NUDGE))
    else:
        scores = fitted.decision_function(X) * (2 * place - 1)
        margins = scores - threshold
    margins = np.where(scores >= threshold, np.maximum(margins, _NUDGE), np.minimum(margins, -_NUDGE))
    return expit(margins[:, None] * (2 * np.eye(2)[place] - 1))


def check_frozen(model: FrozenEstimator) -> None:
    try:
        check_is_fitted(model.estimator)
    except NotFittedError as error:
        raise NotFittedError(f"estimator is frozen, so it must be fitted already. {error}") from error


class FrozenClasses(Stored):
    """The model's probabilities, in the order of ``labels``. It is never fitted again."""

    def __init__(self, model: FrozenEstimator, labels: np.ndarray, *, deciding: bool = False) -> None:
        """With ``deciding``, the probabilities are moved as ``deciding_scores`` moves them."""
        check_frozen(model)
        self.deciding = deciding
        known = pd.Index(np.asarray(model.classes_).tolist(), dtype=object)
        self.model, self.columns = model, known.get_indexer(labels.tolist())
        if len(known) != len(labels) or (self.columns < 0).any():
            raise ValueError(
                f"The frozen estimator has the classes {known.tolist()}, but y has {sorted(labels.tolist())}."
            )

    def probabilities(self, X: Any) -> Floats:
        return (deciding_scores if self.deciding else class_scores)(self.model, X)[:, self.columns]


def refuse_frozen_parts(learner: BaseEstimator) -> None:
    """A frozen classifier inside a learner would get encoded folds, not the table that it knows."""
    for key, part in learner.get_params().items():
        if isinstance(part, FrozenEstimator) and is_classifier(part):
            raise ValueError(
                f"estimator holds a frozen classifier as {key!r}. Fit the whole estimator, and freeze that."
            )
