"""The learner that all the boosting methods of a leaderboard share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from hgr_plugins.fairness import default_learner


class _CachedBoosting(HistGradientBoostingClassifier):
    """Boosting that caches its last prediction.

    Our frontier predicts the same rows for each bound, and the reductions predict them twice in each step.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "_CachedBoosting":
        self._last_rows = np.zeros(0)
        return super().fit(X, y, sample_weight)

    def predict_proba(self, X: Any) -> Any:
        rows = pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
        if not np.array_equal(rows, self._last_rows):
            self._last_probabilities, self._last_rows = super().predict_proba(X), rows
        return self._last_probabilities.copy()

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def shared_learner(n_rows: int, categories: list[str], seed: int) -> HistGradientBoostingClassifier:
    settings = {"categorical_features": categories, "random_state": seed}
    return _CachedBoosting(**default_learner(n_rows).get_params() | settings)
