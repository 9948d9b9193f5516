"""Refuse a frozen model on the rows that it was trained on, where it looks far better than it is."""

from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import _safe_indexing

from hgr_plugins._input.encoding import TableEncoder, as_table
from hgr_plugins._utils import Floats
from hgr_plugins.fairness._posteriors._encoders import default_encoder
from hgr_plugins.fairness._posteriors._learners import default_learner

# Rules of thumb. A model is refused if it leaves under 0.2 of the variance of y unexplained, while our
# learners leave 3 times as much and 0.15 more. On its own rows a random forest leaves a seventh of what it
# does on new ones. Halved or doubled, they refused the same models on Adult.
_NEARLY_PERFECT, _TIMES, _MARGIN = 0.2, 3, 0.15
_FEWEST_ROWS, _MOST_ROWS = 200, 10_000  # fewer teach our own learners too little for a comparison


def refuse_memorised_rows(X: Any, y: Floats, predicted: Floats) -> None:
    """Raise if the predictions of y are nearly perfect, and far beyond those of cross-fitted learners.

    Both have a column for each class, or one of numbers.
    """
    variance = y.var(axis=0).sum()
    own = np.mean((y - predicted) ** 2, axis=0).sum()
    if len(y) < _FEWEST_ROWS or own >= _NEARLY_PERFECT * variance:
        return
    rows = np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS]
    X = _safe_indexing(X, rows)
    if not isinstance(encoder := default_encoder(X, None), TableEncoder):
        return  # it may know words from far more text than this
    X, y = as_table(X), y[rows]
    learners = [
        (make_pipeline(StandardScaler(), RidgeCV()), TableEncoder(X, native=False, impute=True)),
        (default_learner(len(y), HistGradientBoostingRegressor).set_params(random_state=0), encoder),
    ]
    ours = np.inf
    for learner, table in learners:
        with config_context(enable_metadata_routing=False):
            guesses = [cross_val_predict(learner, table.transform(X), one, cv=KFold(3)) for one in y.T]
        ours = min(ours, np.mean((y.T - guesses) ** 2, axis=1).sum())
        if ours < max(_TIMES * own, own + _MARGIN * variance):
            return
    raise ValueError(
        f"The frozen estimator explains {1 - own / variance:.0%} of the variance of y on these rows, and a "
        f"cross-fitted learner {max(1 - ours / variance, 0):.0%}. It seems to have been trained on them, "
        "and then no gap or accuracy counted here would hold on new rows. Pass rows that it has not seen, or "
        "pass estimator without FrozenEstimator, to have it cross-fitted."
    )
