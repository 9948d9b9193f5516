"""Cases for ``constants.py``: the fair classifier, the reduction and the regressor, scored on new rows."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from policy_data import Rows, table
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from hgr_plugins.datasets import load_adult
from hgr_plugins.fairness import (
    FairClassifier,
    FairReduction,
    FairRegressor,
    fairness_distance,
    fairness_gap,
    fairness_ratio,
)

Scores = dict[str, float]
QUICK = {"max_iter": 20, "learning_rate": 0.3, "max_leaf_nodes": 12, "max_bins": 63}
BOOSTING = HistGradientBoostingClassifier(**QUICK)
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression())


@cache
def split(name: str, n_rows: int, variant: str = "") -> tuple[Rows, Rows]:
    """Return training rows and up to 15,000 test rows, with categories as their codes."""
    rows = table(name)
    rows = rows._replace(
        X=rows.X.apply(lambda one: one.cat.codes if one.dtype == "category" else one).fillna(0)
    )
    if variant == "races":
        rows = rows._replace(X=rows.X.drop(columns="race"), d=pd.factorize(load_adult()[0]["race"])[0])
    if variant == "rare":
        rows = rows.take((rows.y == 0) | (np.random.default_rng(0).random(len(rows.y)) < 0.1))
    if variant == "coarse":
        rows = rows._replace(
            X=pd.concat([rows.X["age"] // 10, rows.X[["education-num", "race"]] // 2], axis=1)
        )
    if variant == "four classes":
        rows = rows._replace(X=rows.X.drop(columns="age"), y=np.digitize(rows.X["age"], [28, 38, 50]))
    order = np.random.default_rng(0).permutation(len(rows.y))
    return rows.take(order[:n_rows]), rows.take(order[n_rows : n_rows + 15_000])


def decided(model: Any, test: Rows, criterion: str = "independence") -> Scores:
    """The gap is between the groups that hold a twentieth of the rows, since the others' rates are noise."""
    predicted, large = model.predict(test.X), np.bincount(test.d)[test.d] > len(test.d) / 20
    arguments = {"y_true": test.y[large], "y_pred": predicted[large], "sensitive_features": test.d[large]}
    return {
        "accuracy": 100 * np.mean(predicted == test.y),
        "balanced accuracy": 100 * balanced_accuracy_score(test.y, predicted),
        "gap": 100 * fairness_gap(**arguments, criterion=criterion),
    } | ({"ratio": 100 * fairness_ratio(**arguments)} if model.min_ratio else {})


def classified(model: Any, data: tuple[Any, ...], seed: int) -> Scores:
    train, test = split(*data)
    return decided(clone(model).set_params(random_state=seed).fit(*train), test, model.criterion)


def from_probabilities(seed: int) -> Scores:
    train, test = split("Adult", 6000)
    signal = 2 * train.d - 1 + 1.5 * np.random.default_rng(0).normal(size=6000)
    chance = 1 / (1 + np.exp(-2 * signal / 2.25) * (1 - train.d.mean()) / train.d.mean())
    model = FairClassifier(BOOSTING, random_state=seed)
    return decided(model.fit(train.X, train.y, group_probabilities=np.c_[1 - chance, chance]), test)


def oversampled(seed: int) -> Scores:
    train, test = split("Adult", 3000)
    model = FairClassifier(BOOSTING, random_state=seed)
    return decided(model.fit(*train.take(np.arange(3000).repeat(1 + 2 * train.y))), test)


def frozen(seed: int) -> Scores:
    """A trained model on new rows, and whether it is refused on the rows that it has memorised."""
    train, test = split("Adult", 6000)
    seen, new = train.take(slice(3000)), train.take(slice(3000, None))
    models = {
        "boosting": BOOSTING,
        **{f"tree of {n}": DecisionTreeClassifier(max_depth=n) for n in (6, 14, 30)},
    }
    scores: Scores = {}
    for name, learner in models.items():
        trained = FrozenEstimator(clone(learner).set_params(random_state=0).fit(seen.X, seen.y))
        model = FairClassifier(trained, random_state=seed)
        scores |= decided(model.fit(*new), test) if name == "boosting" else {}
        try:
            model.fit(*seen)
        except ValueError:
            scores[f"{name}, refused"] = 100.0
        scores.setdefault(f"{name}, refused", 0.0)
    return scores


def regressed(learner: Any, data: tuple[Any, ...], seed: int) -> Scores:
    train, test = split(*data)
    predicted = FairRegressor(learner, max_gap=0.05, random_state=seed).fit(*train).predict(test.X)
    distance = fairness_distance(test.y, predicted, sensitive_features=test.d)
    return {"R²": 100 * r2_score(test.y, predicted), "distance": 100 * distance}


def case(model: Any, *data: Any) -> Callable[[int], Scores]:
    return partial(classified, model, data)


CASES = {
    "parity": case(FairClassifier(), "Adult", 6000),
    "separation": case(FairClassifier(BOOSTING, criterion="separation"), "Adult", 6000),
    "sufficiency": case(FairClassifier(LOGISTIC, criterion="sufficiency"), "Adult", 6000),
    "ratio": case(FairClassifier(LOGISTIC, min_ratio=0.8), "HMDA", 8000),
    "five races": case(FairClassifier(LOGISTIC), "Adult", 5000, "races"),
    "rare outcome": case(FairClassifier(LOGISTIC), "ACSIncome", 12_000, "rare"),
    "coarse table": case(FairClassifier(BOOSTING), "Adult", 6000, "coarse"),
    "four classes": case(FairClassifier(LOGISTIC, max_gap=0.05), "Adult", 3000, "four classes"),
    "shallow tree": case(FairClassifier(DecisionTreeClassifier(max_depth=5)), "Adult", 6000),
    "small forest": case(FairClassifier(RandomForestClassifier(30, max_depth=6)), "Adult", 4000),
    "deep tree": case(FairClassifier(DecisionTreeClassifier(max_depth=12)), "ACSIncome", 6000),
    "group probabilities": from_probabilities,
    "oversampled": oversampled,
    "frozen model": frozen,
    "reduction, parity": case(FairReduction(BOOSTING), "Adult", 6000),
    "reduction, separation": case(
        FairReduction(BOOSTING, criterion="separation", max_gap=0.04), "ACSIncome", 6000
    ),
    "reduction, logistic": case(
        FairReduction(LOGISTIC, criterion="separation", max_gap=0.04), "Adult", 12_000
    ),
    "reduction, rare outcome": case(FairReduction(LOGISTIC), "HMDA", 12_000),
    "regression, hours": partial(regressed, HistGradientBoostingRegressor(**QUICK), ("ACS hours", 6000)),
    "regression, scores": partial(regressed, HistGradientBoostingRegressor(**QUICK), ("Adult", 6000)),
    "regression, tree": partial(regressed, DecisionTreeRegressor(max_depth=6), ("Adult", 6000)),
}
