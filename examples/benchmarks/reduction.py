"""``FairReduction`` beside fairlearn's ExponentiatedGradient and FairGBM, with the same untuned learners.

``peers`` and ``bounds`` use the splits of ``policy_data``. ``peers`` seeks plain accuracy, as the peers do.
FairGBM is for Linux only: ``pip install --no-deps fairgbm``.
Times are CPU seconds on one thread, as ratios from one run. ``large`` fits all of ACSIncome.
"""

import argparse
import resource
import warnings
from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from fairlearn import reductions
from lightgbm import LGBMClassifier
from policy_data import Rows, show, table, timed
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from xgboost import XGBClassifier

from hgr_plugins.datasets import load_acs_income
from hgr_plugins.fairness import CRITERIA, FairReduction, fairness_gap

LEARNERS = {
    "LightGBM": lambda: LGBMClassifier(n_jobs=1, verbose=-1),
    "XGBoost": lambda: XGBClassifier(n_jobs=1, enable_categorical=True),
    "Logistic": lambda: LogisticRegression(max_iter=500),
}
BOUNDS = {"independence": 0.02, "separation": 0.03, "equal_opportunity": 0.03}
TABLES = ("Adult", "ACSIncome", "ACS by race", "HMDA")
Results = Iterator[dict[str, Any]]


def rows_for(name: str, learner: str) -> Rows:
    """ACS by race has four groups: White, Black, Asian and all others."""
    if name.startswith("ACS"):
        X, y = (part.sample(100_000, random_state=0) for part in load_acs_income())
        d = X.pop("SEX" if name == "ACSIncome" else "RAC1P").astype(int)
        y, d = y.to_numpy(), (d if name == "ACSIncome" else d.where(d.isin([0, 1, 5]), 9)).to_numpy()
    else:
        X, y, d = table(name)
    if learner == "Logistic":  # standardised indicators, without ACSIncome's hundreds of jobs and birthplaces
        X = X.drop(columns=["OCCP", "POBP"], errors="ignore")
        X = pd.get_dummies(X, dtype=float)
        X = ((X - X.mean()) / X.std()).fillna(0)
    return Rows(X, y, d)


def scored(decided: np.ndarray, test: Rows, criterion: str) -> tuple[float, float]:
    return (decided == test.y).mean(), fairness_gap(
        test.y, decided, sensitive_features=test.d, criterion=criterion
    )


def ours(
    learner: str, criterion: str, bound: float, train: Rows, costs: str | None = "equal"
) -> tuple[Any, float]:
    return timed(
        FairReduction(LEARNERS[learner](), criterion=criterion, max_gap=bound, costs=costs).fit, *train
    )


def bounds(options: argparse.Namespace) -> Results:
    """With the default costs, which on HMDA ask for more than the almost constant model of best accuracy."""
    for name, learner in product(options.tables, options.learners):
        rows = rows_for(name, learner)
        for seed, (criterion, bound) in product(options.seeds, BOUNDS.items()):
            train, test = rows.split(seed)
            plain_seconds = timed(LEARNERS[learner]().fit, train.X, train.y)[1]
            case = {"table": name, "learner": learner, "criterion": criterion}
            try:
                model, seconds = ours(learner, criterion, bound, train, costs=None)
            except ValueError:
                yield case | {"refused": 1}
                continue
            accuracy, gap = scored(model.predict(test.X), test, criterion)
            auc = roc_auc_score(test.y, model.predict_proba(test.X)[:, 1])
            figures = {"accuracy": accuracy, "gap_": model.gap_, "test gap": gap, "AUC": auc}
            yield case | {"refused": 0} | figures | {"× plain": seconds / plain_seconds}


def peers(options: argparse.Namespace) -> Results:
    """A peer can miss its bound on new rows, so ours is asked for the gap that the peer has on them."""
    for name, learner, criterion, seed in product(
        options.tables, options.learners, list(BOUNDS)[:2], options.seeds
    ):
        train, test = rows_for(name, learner).split(seed)
        for peer, (decided, seconds) in _peers(learner, criterion, train, test):
            accuracy, gap = scored(decided, test, criterion)
            model, our_seconds = ours(learner, criterion, max(gap, BOUNDS[criterion]), train)
            our_accuracy, our_gap = scored(model.predict(test.X), test, criterion)
            case = {"table": name, "learner": learner, "criterion": criterion, "peer": peer}
            figures = {"accuracy": accuracy, "gap": gap, "our accuracy": our_accuracy, "our gap": our_gap}
            yield case | figures | {"speed-up": seconds / our_seconds}


def _peers(learner: str, criterion: str, train: Rows, test: Rows) -> Iterator[tuple[str, tuple[Any, float]]]:
    # Its bound is on each group's distance from the overall rate.
    bound = BOUNDS[criterion] * pd.Series(train.d).value_counts(normalize=True).max()
    moment = getattr(reductions, str(CRITERIA[criterion].fairlearn_moment))(difference_bound=bound)
    peer = reductions.ExponentiatedGradient(LEARNERS[learner](), moment)
    seconds = timed(peer.fit, train.X, train.y, sensitive_features=train.d)[1]
    yield "ExponentiatedGradient", (peer.predict(test.X, random_state=0), seconds)
    if (learner, criterion) == ("LightGBM", "separation"):
        yield "FairGBM", _fairgbm(train, test)


def _fairgbm(train: Rows, test: Rows) -> tuple[np.ndarray, float]:
    """Its scikit-learn class fails with today's scikit-learn, so ``train`` gets that class's defaults."""
    import fairgbm

    categories = [at for at, dtype in enumerate(train.X.dtypes) if dtype == "category"]
    X, new = (
        np.column_stack(
            [one.cat.codes if one.dtype == "category" else one for _, one in rows.X.items()]
        ).astype(float)
        for rows in (train, test)
    )
    groups = pd.factorize(train.d)[0].astype(np.int32)
    data = fairgbm.Dataset(
        X, train.y.astype(np.float32), constraint_group=groups, categorical_feature=categories
    )
    settings = {
        "objective": "constrained_cross_entropy",
        "constraint_type": "FPR,FNR",
        "multiplier_learning_rate": 0.1,
    }
    model, seconds = timed(fairgbm.train, settings | {"num_threads": 1, "verbose": -1}, data, 100)
    return model.predict(new) > 0.5, seconds


def large(options: argparse.Namespace) -> Results:
    X, y = load_acs_income()
    d = X.pop("SEX")
    for learner, criterion in product(("LightGBM", "XGBoost"), list(BOUNDS)[:2]):
        plain_seconds = timed(LEARNERS[learner]().fit, X, y)[1]
        model, seconds = ours(learner, criterion, BOUNDS[criterion], Rows(X, y, d), costs=None)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        figures = {"gap_": model.gap_, "× plain": seconds / plain_seconds, "peak GB": peak}
        yield {"learner": learner, "criterion": criterion} | figures


def main() -> None:
    parts = {one.__name__: one for one in (bounds, peers, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11], help="the design used lower ones")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    results = pd.DataFrame(parts[options.part](options))
    show(results.groupby(list(results.select_dtypes(exclude="number")), sort=False).mean().reset_index())


if __name__ == "__main__":
    main()
