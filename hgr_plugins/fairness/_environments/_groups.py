"""Groups for an audit without demographic labels: where a reference model is likely to err."""

from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from hgr_plugins._input.labels import number_classes
from hgr_plugins._input.sample import read_fit
from hgr_plugins._utils import Floats
from hgr_plugins.fairness._environments._exact import as_logits, exact_environments
from hgr_plugins.fairness._posteriors._learners import seeded_clone

_FOLDS = 3  # few, for speed


class GroupPredictor:
    """Predicts EIIL's environment from X alone. The environment itself depends on y, and so cannot audit.

    Where errors are a minority, the likeliest environment is the same for every row. The group is therefore
    the rows whose chance of the errors' environment is above the average.
    """

    def __init__(self, X: Any, y: Any, sample_weight: Any, reference: Any, estimator: Any, seed: Any) -> None:
        sample = read_fit(X, y, sample_weight=sample_weight, read_X=np.asarray)
        X, weights = sample.X, sample.weights
        codes, classes = number_classes(sample.y)
        if (fewest := np.bincount(codes).min()) < _FOLDS:
            raise ValueError(f"Every label needs at least {_FOLDS} rows, but one has {fewest}.")
        logits = np.empty((len(X), len(classes)))
        for train, test in StratifiedKFold(_FOLDS, shuffle=True, random_state=seed).split(X, codes):
            model = _fit_weighted(reference, X[train], codes[train], weights[train], seed)
            logits[test] = as_logits(model.predict_proba(X[test]))
        environments = exact_environments(logits, codes)
        self.share = np.average(environments, weights=weights)
        if np.bincount(environments, minlength=2).min() < 2:
            estimator = DummyClassifier()
        elif estimator is None:
            estimator = HistGradientBoostingClassifier(max_depth=3, random_state=seed)
        self.model = _fit_weighted(estimator, X, environments, weights, seed)

    def __call__(self, X: Any) -> np.ndarray:
        """Tell for each row whether it is in the group that the reference model serves badly."""
        return self.model.predict_proba(np.asarray(X)) @ self.model.classes_ > self.share + 1e-9


def _fit_weighted(model: Any, X: np.ndarray, y: np.ndarray, weights: Floats, seed: Any) -> Any:
    """Fit a copy of the model, by default logistic regression. Refuse one that would ignore the weights."""
    if model is None:
        model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
        return model.fit(X, y, logisticregression__sample_weight=weights / weights.mean())
    if not hasattr(model, "predict_proba"):
        raise TypeError(f"reference and estimator must have predict_proba; got {model!r:.60}.")
    if not np.ptp(weights):
        return seeded_clone(model, seed).fit(X, y)
    if not has_fit_parameter(model, "sample_weight"):
        raise TypeError(f"The rows have weights, but {model!r:.60} takes no sample_weight.")
    return seeded_clone(model, seed).fit(X, y, sample_weight=weights / weights.mean())
