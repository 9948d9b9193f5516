"""HGR at the points where others were ahead or have published, and on COMPAS with its tiny groups.

Needs the ``benchmarks`` extra.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from policy_data import show, table
from scipy.stats import t
from sklearn.model_selection import train_test_split

from hgr_cli import Setup, exponentiated_gradient, hgr, load_task, oxonfair_thresholds, unconstrained
from hgr_plugins import FairClassifier
from hgr_plugins.datasets import load_compas
from hgr_plugins.fairness import default_learner, fairness_gap, read_criterion

Results = Iterator[dict[str, Any]]
SPLITS = 5


def equalised_odds(bounds: list[float]) -> Results:
    """Adult on the leaderboard's splits. Each method mixes its two settings around a mean test gap of .05."""
    task, criterion, runs = load_task("adult"), read_criterion("separation"), []
    text = list(task.features.select_dtypes(exclude=["number", "bool"]))
    coded = task.features.assign(**{name: pd.factorize(task.features[name], sort=True)[0] for name in text})
    for seed in range(SPLITS):
        train, test = task.split(seed, coded)
        learner = default_learner(len(train.labels)).set_params(categorical_features=text, random_state=seed)
        free = unconstrained(Setup(task, criterion, 1, learner, seed), train)
        ours = hgr(Setup(task, criterion, 1, learner, seed), train)
        for bound in (*bounds, 1):
            setup = Setup(task, criterion, bound, learner, seed)
            peers = {"ExponentiatedGradient": exponentiated_gradient, "OxonFair": oxonfair_thresholds}
            fitted = {name: free if bound == 1 else peer(setup, train) for name, peer in peers.items()}
            for name, model in ({"HGR": ours.at(max_gap=bound)} | fitted).items():
                scores = task.score(test, model.predict(test), criterion)
                runs.append({"method": name, "bound": bound, "seed": seed} | scores)
    show(pd.DataFrame(runs).groupby(["method", "bound"])[["accuracy", "gap"]].mean().reset_index(), 4)
    mixed = {}
    for name, part in pd.DataFrame(runs).groupby("method"):
        means = part.groupby("bound")[["gap", "accuracy"]].mean().sort_values("gap")
        gaps = means["gap"][means["accuracy"] == means["accuracy"].cummax()]  # no other is better in both
        accuracies = part.pivot(index="seed", columns="bound", values="accuracy")[gaps.index].to_numpy()
        mixed[name] = np.array([np.interp(0.05, gaps, row, left=np.nan) for row in accuracies])
    for name, accuracies in mixed.items():
        lead = accuracies - mixed["HGR"]
        margin = t.isf(0.025, SPLITS - 1) * lead.std(ddof=1) / SPLITS**0.5
        yield {"method": name, "accuracy": accuracies.mean(), "lead over HGR": lead.mean(), "margin": margin}


def linear_post() -> Results:
    """Parity with 30% of all rows held out, read off the mean test curve at LinearPost's gaps."""
    for name, published, splits in (("Adult", (0.022, 0.009), SPLITS), ("ACSIncome", (0.02, 0.002), 1)):
        X, y, d = table(name)
        if name == "ACSIncome":  # as there, these codes are categories
            X = X.astype(dict.fromkeys(["COW", "MAR", "OCCP", "POBP", "RELP", "RAC1P"], "category"))
        points = []
        for seed in range(splits):
            train, test = train_test_split(np.arange(len(y)), test_size=0.3, random_state=seed)
            model = FairClassifier().fit(X.iloc[train], y[train], d[train])
            decisions = [model.at(max_gap=bound).predict(X.iloc[test]) for bound in (0.001, 0.01, 0.03)]
            points.append(
                [
                    (fairness_gap(y[test], one, sensitive_features=d[test]), np.mean(one == y[test]))
                    for one in decisions
                ]
            )
        gaps, accuracies = np.mean(points, axis=0).T
        for gap in np.maximum(published, gaps[0]):
            yield {"table": name, "gap": gap, "accuracy": np.interp(gap, gaps, accuracies)}


def several_attributes() -> Results:
    """COMPAS at a bound of .05. The test gap is between the groups that hold the stated bound."""
    X, y = load_compas()
    requests: list[tuple[list[str], dict[str, Any]]] = [
        (["race", "sex"], {}),
        (["race", "sex"], {"min_group_size": 0.02}),
        (["race", "sex"], {"min_group_size": 0.02, "intersections": False}),
        (["race"], {}),
        (["race"], {"min_group_size": 0.02}),
    ]
    for names, options in requests:
        runs = []
        for seed in range(SPLITS):
            rows = train_test_split(X.drop(columns=names), y, X[names], test_size=0.3, random_state=seed)
            model = FairClassifier(max_gap=0.05, **options).fit(*rows[::2])
            decided = model.predict(rows[1])
            large = model.rates_.query("bound == 0.05")
            gaps = []
            for attribute, groups in large.groupby("attribute")["group"]:
                of_row = rows[5][attribute.split(" × ")].astype(str).agg(", ".join, axis=1)
                gaps.append(np.ptp(pd.Series(decided, of_row.index).groupby(of_row).mean()[groups]))
            gap = max(gaps)
            runs.append([np.mean(decided == rows[3]), np.bincount(decided).max() / len(decided), gap])
        means = dict(zip(["accuracy", "commonest decision", "gap"], np.mean(runs, axis=0), strict=True))
        yield {"attributes": names, "options": options} | means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["equalised_odds", "linear_post", "several_attributes"])
    parser.add_argument("--bounds", nargs="+", type=float, default=[0.04, 0.05], help="for equalised_odds")
    options = parser.parse_args()
    parts = {
        "equalised_odds": equalised_odds(options.bounds),
        "linear_post": linear_post(),
        "several_attributes": several_attributes(),
    }
    warnings.simplefilter("ignore")
    for name in options.parts:
        show(parts[name], 4)


if __name__ == "__main__":
    main()
