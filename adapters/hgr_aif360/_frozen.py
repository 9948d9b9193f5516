"""A model that was fitted on an AIF360 data set already, with its features and its coding of the labels."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator

from hgr_plugins._utils import Floats
from hgr_plugins.fairness import FrozenClasses


def frozen_features(estimator: Any, table: pd.DataFrame, dropped: list[str]) -> tuple[pd.DataFrame, bool]:
    """Return the features less those dropped, or all for a frozen model that was fitted on all.

    Also tell whether it was fitted on an array, as ``dataset.features`` is.
    """
    if not isinstance(estimator, FrozenEstimator):
        return table.drop(columns=dropped), False
    whole = getattr(estimator, "n_features_in_", table.shape[1]) == table.shape[1]
    return table if whole else table.drop(columns=dropped), not hasattr(estimator, "feature_names_in_")


class _Pooled(ClassifierMixin, BaseEstimator):
    """Gives the chances of an unfavourable label and of a favourable one."""

    def __init__(self, classes: FrozenClasses, favourable: np.ndarray) -> None:
        self.classes, self.favourable, self.classes_ = classes, favourable, np.array([False, True])

    def fit(self, X: Any, y: Any) -> "_Pooled":
        return self

    def predict_proba(self, X: Any) -> Floats:
        return self.classes.probabilities(X) @ np.column_stack([~self.favourable, self.favourable])


def pooled(model: FrozenEstimator, labels: np.ndarray, favourable: Any) -> FrozenEstimator:
    present = np.unique(labels)
    return FrozenEstimator(_Pooled(FrozenClasses(model, present), np.isin(present, favourable)))
