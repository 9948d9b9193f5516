"""``FairRegressor`` against our neural penalty, fairlearn's ``CorrelationRemover``, and quantile matching.

The last two need the attribute at prediction. For each peer, "HGR's error" is read off HGR's held-out curve
at the peer's distance, or at HGR's nearest end. Needs the ``torch`` extra.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.preprocessing import CorrelationRemover
from policy_data import Rows, show, table, timed
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hgr_plugins import FairClassifier
from hgr_plugins.fairness import FairRegressor, default_learner, fairness_distance
from hgr_plugins.neural import NeuralFairRegressor

SPLITS = {"Adult": 3, "Communities": 5, "ACSIncome": 1, "ACS hours": 1}
BOUNDS = (0.01, 0.02, 0.05, 0.1, 0.2, 1)


def quantile_matching(regressor: Any, train: Rows, test: Rows) -> np.ndarray:
    """Move each group's scores to the barycentre, with quantiles from out-of-fold scores."""
    known = cross_val_predict(regressor, train.X, train.y, cv=3)
    scores, levels = clone(regressor).fit(train.X, train.y).predict(test.X), np.linspace(0, 1, 1001)
    quantiles = [np.quantile(known[train.d == group], levels) for group in (0, 1)]
    centre = np.average(quantiles, axis=0, weights=np.bincount(train.d))
    return np.choose(test.d, [np.interp(scores, one, centre) for one in quantiles])


def peers(train: Rows, test: Rows) -> Iterator[tuple[str, np.ndarray]]:
    for strength in (1, 3, 10):
        yield f"Neural, {strength}", NeuralFairRegressor(strength=strength).fit(*train).predict(test.X)
    boosting = default_learner(len(train.y), HistGradientBoostingRegressor).set_params(random_state=0)
    X, X_test = (pd.get_dummies(rows.X, dtype=float).assign(group=rows.d) for rows in (train, test))
    X, X_test = X.fillna(X.median()), X_test.fillna(X.median())
    for name, regressor in {"boosting": boosting, "ridge": RidgeCV(np.logspace(-2, 4))}.items():
        model = make_pipeline(
            CorrelationRemover(sensitive_feature_ids=["group"]), StandardScaler(), regressor
        )
        yield f"CorrelationRemover, {name}", model.fit(X, train.y).predict(X_test)
    seeing = (rows._replace(X=rows.X.assign(group=rows.d)) for rows in (train, test))
    yield "Quantile matching", quantile_matching(boosting, *seeing)


def one_split(train: Rows, test: Rows, with_peers: bool) -> Iterator[dict[str, Any]]:
    def measured(method: str, scores: np.ndarray) -> dict[str, Any]:
        return {
            "method": method,
            "distance": fairness_distance(test.y, scores, sensitive_features=test.d),
            "error": np.mean((scores - test.y) ** 2),
            "AUC": roc_auc_score(test.y, scores) if len(np.unique(test.y)) == 2 else np.nan,
        }

    model, seconds = timed(FairRegressor().fit, *train)
    classifier, theirs = timed(FairClassifier().fit, train.X, train.y > np.median(train.y), train.d)
    for bound in BOUNDS:
        scores = model.at(max_gap=bound).predict(test.X)
        yield measured(f"HGR, {bound}", scores) | {"time over the classifier's": seconds / theirs}
    if len(np.unique(train.y)) == 2:
        yield measured("FairClassifier.predict_proba", classifier.predict_proba(test.X)[:, 1])
    yield from (measured(*one) for one in (peers(train, test) if with_peers else ()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=SPLITS)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.tables:
        with_peers = not options.no_peers and name != "Adult"
        splits = map(table(name).split, range(SPLITS[name]))
        runs = pd.DataFrame([row for train, test in splits for row in one_split(train, test, with_peers)])
        means = runs.groupby("method", sort=False).mean().reset_index()
        ours = means[: len(BOUNDS)].sort_values("distance")
        means["HGR's error"] = np.interp(means["distance"], ours["distance"], ours["error"])
        show(means.assign(table=name), 4)


if __name__ == "__main__":
    main()
