"""How often a bound fails on the population, with and without ``confidence``.

Each fit gets a fresh sample of a table, whose other rows are the population. Those are read in growing
batches, until the certified rule's gap is four standard errors from the bound or the rows run out.
"""

import argparse
import warnings
from typing import Any

import numpy as np
import pandas as pd
from policy_data import Rows, show, table
from scipy.stats import norm

from hgr_plugins import FairClassifier
from hgr_plugins.fairness import fairness_gap, fairness_gap_interval

CLEAR = float(1 - 2 * norm.sf(4))
FIRST_BATCH = 15_000


def on_population(model: FairClassifier, population: Rows, settle: bool) -> tuple[float, float]:
    """Return the gap, and the lead in accuracy over the constant rule."""
    decided = model.predict(population.X[:FIRST_BATCH])
    while True:
        _, y, d = population.take(slice(len(decided)))
        asked: dict[str, Any] = {"sensitive_features": d, "criterion": model.criterion}
        low, high = fairness_gap_interval(y, decided, confidence_level=CLEAR, **asked)
        if not settle or len(y) == len(population.y) or not low <= model.get_params()["max_gap"] <= high:
            return fairness_gap(y, decided, **asked), np.mean(decided == y) - np.bincount(y).max() / len(y)
        decided = np.r_[decided, model.predict(population.X[len(y) : 2 * len(y)])]


def one_sample(rows: Rows, seed: int, options: argparse.Namespace) -> list[dict[str, Any]]:
    order = np.random.default_rng(seed).permutation(len(rows.y))
    sample, population = rows.take(order[: options.rows]), rows.take(order[options.rows :])
    plain = FairClassifier(criterion=options.criterion, max_gap=options.max_gap, random_state=seed)
    gap, lead = on_population(plain.fit(*sample), population, settle=False)
    found = [{"rule": "plain", "refused": 0, "failed": gap > options.max_gap, "gap": gap, "lead": lead}]
    try:
        gap, lead = on_population(plain.at(confidence=0.95), population, settle=True)
    except ValueError:
        return [*found, {"rule": "0.95", "refused": 1, "failed": False, "lead": 0}]
    return [*found, {"rule": "0.95", "refused": 0, "failed": gap > options.max_gap, "gap": gap, "lead": lead}]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", default="ACSIncome")
    parser.add_argument("--criterion", default="independence")
    parser.add_argument("--max-gap", type=float, default=0.05)
    parser.add_argument("--rows", type=int, default=3000)
    parser.add_argument("--samples", type=int, default=200)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    rows = table(options.table)
    runs = pd.DataFrame([run for seed in range(options.samples) for run in one_sample(rows, seed, options)])
    summary = {"refused": "sum", "failed": "sum", "gap": "mean", "lead": "mean"}
    show(runs.groupby("rule", sort=False).agg(summary).reset_index())


if __name__ == "__main__":
    main()
