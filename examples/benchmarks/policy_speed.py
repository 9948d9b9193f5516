"""The time, memory and size of ``FairClassifier``, each beside what it is compared with in the same run.

Times are CPU seconds on one thread. Needs the ``benchmarks`` extra.
"""

import argparse
import pickle
import resource
import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from policy_data import TABLES, Rows, learner, oxonfair, show, table, timed
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from threadpoolctl import threadpool_limits

from hgr_plugins import FairClassifier

BOOSTING = HistGradientBoostingClassifier(random_state=0)
Results = Iterator[dict[str, Any]]


def large() -> Results:
    """Run this first: the peak of memory is that of the whole process."""
    X, y, d = rows = table("ACSIncome")
    plain, ours = timed(learner(rows).fit, X, y)[1], timed(FairClassifier().fit, X, y, d)[1]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    yield {"rows": len(y), "plain fit": plain, "HGR": ours, "ratio": ours / plain, "peak MB": peak}


def reduction() -> Results:
    """Ten points of ExponentiatedGradient are counted as ten times its one fit."""
    tables = {name: table(name) for name in (*TABLES, "COMPAS")}
    tables["Adult, one-hot"] = table("Adult")._replace(X=pd.get_dummies(table("Adult").X, dtype=float))
    for name, rows in tables.items():
        (X, y, d), _ = rows.split(0)
        moment = DemographicParity(difference_bound=0.02 * max(d.mean(), 1 - d.mean()))
        theirs = timed(ExponentiatedGradient(BOOSTING, moment).fit, X, y, sensitive_features=d)[1]
        for n_folds in (3, 2):
            model, ours = timed(FairClassifier(BOOSTING, n_folds=n_folds).fit, X, y, d)
            more = sum(timed(model.at, max_gap=bound)[1] for bound in np.arange(2, 11) / 50)
            ratios = {"one fit": theirs / ours, "frontier": 10 * theirs / (ours + more)}
            yield {"table": name, "n_folds": n_folds, "fairlearn": theirs, "HGR": ours} | ratios


def frozen() -> Results:
    from oxonfair import group_metrics

    def by_oxonfair(rows: Rows, model: Any, of_group: Any) -> None:
        oxonfair(rows, model, of_group).fit(group_metrics.accuracy, group_metrics.demographic_parity, 0.02)

    def least(*call: Any) -> float:
        return min(timed(*call)[1] for _ in range(2))

    for name in TABLES:
        train, other = table(name).split(0)
        model = learner(other).fit(other.X, other.y)
        for rows in (train.take(slice(3000)), train):
            yield {
                "table": name,
                "rows": len(rows.y),
                "HGR": least(FairClassifier(FrozenEstimator(model)).fit, *rows),
                "HGR, n_folds=1": least(FairClassifier(FrozenEstimator(model), n_folds=1).fit, *rows),
                "OxonFair, scikit-learn's boosting": least(by_oxonfair, rows, model, BOOSTING),
                "OxonFair, our learner": least(by_oxonfair, rows, model, None),
            }


def deployable() -> Results:
    for name in TABLES:
        train, test = table(name).split(0)
        fitted = FairClassifier().fit(*train)
        models = [learner(train).fit(train.X, train.y), fitted, fitted.deployable()]
        times = np.median(
            [[timed(one.predict, test.X[i : i + 1])[1] for one in models] for i in range(40)], 0
        )
        sizes = np.array([len(pickle.dumps(one)) for one in models])
        yield {
            "table": name,
            "learner, ms": 1000 * times[0],
            "learner, kB": sizes[0] / 1000,
            **dict(zip(["fitted, time", "deployable, time"], times[1:] / times[0], strict=True)),
            **dict(zip(["fitted, size", "deployable, size"], sizes[1:] / sizes[0], strict=True)),
        }


def main() -> None:
    parts = {part.__name__: part for part in (large, reduction, frozen, deployable)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            show(parts[name](), 2)


if __name__ == "__main__":
    main()
