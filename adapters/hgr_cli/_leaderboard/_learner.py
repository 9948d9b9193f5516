"""The learner that all the boosting methods of a leaderboard share."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

from hgr_plugins.fairness import default_learner


class _Remembering(HistGradientBoostingClassifier):
    """Boosting that answers at once when it is asked about the same rows again.

    Our frontier does that for each bound, and the reductions for the error and then for the constraint.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "_Remembering":
        self._asked = np.zeros(0)
        return super().fit(X, y, sample_weight)

    def predict_proba(self, X: Any) -> Any:
        asked = pd.util.hash_pandas_object(pd.DataFrame(X), index=False).to_numpy()
        if not np.array_equal(asked, self._asked):
            self._answer, self._asked = super().predict_proba(X), asked
        return self._answer.copy()

    def predict(self, X: Any) -> Any:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def shared_learner(n_rows: int, categories: list[str], seed: int) -> HistGradientBoostingClassifier:
    settings = {"categorical_features": categories, "random_state": seed}
    return _Remembering(**default_learner(n_rows).get_params() | settings)
