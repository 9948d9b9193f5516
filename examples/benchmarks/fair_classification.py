"""HGR against ExponentiatedGradient and OxonFair: accuracy, held-out gap and time.

The data are AIF360's default tables, one-hot and standardised, without the attribute, in three 70/30 splits.
Every fit has one thread. Peers use scikit-learn's default histogram boosting, and HGR runs both with that
learner and with its own default. OxonFair runs if the ``benchmarks`` extra is installed.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from hgr_cli import Setup, exponentiated_gradient, hgr, load_task, oxonfair_thresholds, unconstrained
from hgr_plugins.fairness import read_criterion

BOUNDS = {"independence": 0.01, "separation": 0.02}
SEEDS = range(3)


def timed(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def one_split(dataset: str, criterion: str, seed: int, data_dir: Path | None) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    task, asked = load_task(dataset, data_dir), read_criterion(criterion)
    train, test = task.split(seed)
    shared = Setup(task, asked, BOUNDS[criterion], HistGradientBoostingClassifier(random_state=seed), seed)
    methods: dict[str, Any] = {
        "Unconstrained": (unconstrained, shared),
        "ExponentiatedGradient": (exponentiated_gradient, shared),
        "HGR, same learner": (hgr, shared),
        "HGR, default": (hgr, Setup(task, asked, BOUNDS[criterion], None, seed)),
    }
    if find_spec("oxonfair"):
        __import__("oxonfair")  # before the clock starts
        methods["OxonFair"] = (oxonfair_thresholds, shared)

    rows, predictions = {}, {}
    with threadpool_limits(1):
        for name, (fit, setup) in methods.items():
            fitted, seconds = timed(fit, setup, train)
            predictions[name] = fitted.predict(test)
            rows[name] = task.score(test, predictions[name], asked) | {"seconds": seconds}
            if fit is not hgr:
                continue
            rival = rows["ExponentiatedGradient"]
            more = sum(timed(fitted.at, max_gap=bound)[1] for bound in np.arange(1, 10) / 50)
            rows[name] |= {
                "fit": rival["seconds"] / seconds,
                "frontier": 10 * rival["seconds"] / (seconds + more),
            }
            # The loosest bound whose held-out gap is no larger than the rival's. Accuracy plays no part.
            for bound in np.r_[np.arange(40, 10, -1) * 0.005, np.arange(20, -1, -1) * 0.0025]:
                matched = fitted.at(max_gap=bound).predict(test)
                if task.score(test, matched, asked)["gap"] <= rival["gap"]:
                    break
            ours, theirs = (
                one.labels == test.labels for one in (matched, predictions["ExponentiatedGradient"])
            )
            lead = ours.astype(float) - theirs
            rows[name] |= {"lead": lead.mean(), "margin": 1.96 * lead.std() / np.sqrt(len(lead))}
    return [{"data": dataset, "criterion": criterion, "method": name} | row for name, row in rows.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--datasets", nargs="+", default=["adult", "compas", "german"])
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    runs = Parallel(n_jobs=options.jobs)(
        delayed(one_split)(dataset, criterion, seed, options.data_dir)
        for dataset in options.datasets
        for criterion in BOUNDS
        for seed in SEEDS
    )
    rows = pd.DataFrame([row for run in runs for row in run])
    means = rows.groupby(["data", "criterion", "method"], sort=False).mean()
    print(means[["accuracy", "gap", "seconds"]].reset_index().to_markdown(index=False, floatfmt=".4f"))
    print(
        "\nAgainst ExponentiatedGradient: the lead in accuracy at no larger a held-out gap, the 95% margin "
        "of one split's paired difference, and how many times faster one fit and a ten-point frontier are.\n"
    )
    versus = means[["lead", "margin", "fit", "frontier"]].dropna().reset_index()
    print(versus.to_markdown(index=False, floatfmt=".4f"))


if __name__ == "__main__":
    main()
