"""HGR at the gaps for which LinearPost's accuracy is published, and on COMPAS with its tiny groups."""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from policy_data import show, table
from sklearn.model_selection import train_test_split

from hgr_plugins import FairClassifier
from hgr_plugins.datasets import load_compas
from hgr_plugins.fairness import fairness_gap

Results = Iterator[dict[str, Any]]
SPLITS = 5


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
    parts = {part.__name__: part for part in (linear_post, several_attributes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    warnings.simplefilter("ignore")
    for name in parser.parse_args().parts:
        show(parts[name](), 4)


if __name__ == "__main__":
    main()
