"""What the default settings give on ordinary tables: rare outcomes, coarse features, small groups, repeats.

Each part prints a table of means over five splits.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from policy_data import Rows, learner, show, table
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from hgr_plugins import FairClassifier
from hgr_plugins.datasets import load_adult, load_compas
from hgr_plugins.fairness import fairness_gap, fairness_ratio

SEEDS = range(5)
Results = Iterator[dict[str, Any]]


def scores(decided: np.ndarray, rows: Rows) -> dict[str, float]:
    return {
        "selected": decided.mean(),
        "accuracy": np.mean(decided == rows.y),
        "balanced": balanced_accuracy_score(rows.y, decided),
        "gap": fairness_gap(rows.y, decided, sensitive_features=rows.d),
        "ratio": fairness_ratio(rows.y, decided, sensitive_features=rows.d),
    }


def coarse() -> Results:
    """The table of AIF360's adversarial-debiasing notebook: age in decades, years of education, and race."""
    X, y, d = table("Adult")
    bands = {"age": (X["age"] // 10).clip(upper=7), "education": X["education-num"].clip(5, 13)}
    rows = Rows(pd.get_dummies(pd.DataFrame(bands).astype(str)).assign(race=X["race"] == "White"), y, d)
    for seed in SEEDS:
        train, test = rows.split(seed)
        model = FairClassifier().fit(*train)
        rules = {"no bound": model.at(max_gap=1), "default": model}
        rules |= {f'costs="{costs}"': model.at(costs=costs) for costs in ("equal", "balanced")}
        yield from ({"case": name} | scores(rule.predict(test.X), test) for name, rule in rules.items())


def grid_search(train: Rows, test: Rows) -> np.ndarray:
    """Search a threshold and its rise with P(group | x) for the best balanced accuracy within the bound.

    The search is counted on the test labels, which no real method could do.
    """
    p, q = (learner(train).fit(train.X, one).predict_proba(test.X)[:, 1] for one in (train.y, train.d))
    best, share = (0.0, np.zeros(len(p), bool)), train.y.mean()
    to_gap, to_lead = (one / one.sum() - (1 - one) / (1 - one).sum() for one in (test.d, test.y))
    for low in share * np.linspace(-1, 3, 61):
        for rise in share * np.linspace(-20, 20, 121) * np.linspace(-1, 1, 121) ** 2:
            decided = p > low + rise * (q - q.mean())
            if abs(to_gap @ decided) <= 0.02 and (lead := to_lead @ decided) > best[0]:
                best = lead, decided
    return best[1].astype(int)


def rare() -> Results:
    """Adult and ACSIncome keep a random part of their positive rows. HMDA's outcome is a high-priced loan."""
    cases = [(name, share) for name in ("Adult", "ACSIncome") for share in (0.01, 0.03, 0.1)]
    for name, share in [*cases, ("HMDA", 0.1)]:
        for seed in SEEDS:
            rows = table(name)
            if name == "HMDA":
                rows = rows._replace(y=1 - rows.y)
            else:
                odds = share / (1 - share) * (1 - rows.y.mean()) / rows.y.mean()
                rows = rows.take((rows.y == 0) | (np.random.default_rng(seed).random(len(rows.y)) < odds))
            train, test = rows.split(seed)
            model = FairClassifier().fit(*train)
            decided = {"default": model.predict(test.X), "grid": grid_search(train, test)}
            decided['costs="balanced"'] = model.at(costs="balanced").predict(test.X)
            yield from (
                {"case": f"{name}, {share:.0%}, {key}"} | scores(one, test) for key, one in decided.items()
            )


def intersections() -> Results:
    """The test gap is between the groups that have 500 training rows, or the two largest."""
    (adult, income), (compas, reoffends) = load_adult(), load_compas()
    tables = {"Adult": (adult, income == ">50K"), "COMPAS": (compas, reoffends == 0)}
    for name, size in (("Adult", 4000), ("Adult", 34_000), ("COMPAS", 4300)):
        X, y = tables[name]
        groups = (X["race"].astype(str) + " " + X["sex"].astype(str)).to_numpy()
        rows = Rows(X.drop(columns=["race", "sex"]), y.to_numpy(int), groups)
        for seed in SEEDS:
            order = np.random.default_rng(seed).permutation(len(y))
            train, test = rows.take(order[:size]), rows.take(order[size:])
            model = FairClassifier().fit(*train)
            large = np.isin(test.d, model.rates_.query("bound == 0.02")["group"])
            for key, rule in (("no bound", model.at(max_gap=1)), ("default", model)):
                decided = rule.predict(test.X)
                gap = fairness_gap(test.y[large], decided[large], sensitive_features=test.d[large])
                measured = scores(decided, test) | {"gap": gap, "ratio": np.nan}
                yield {"case": f"{name}, {size:,} rows, {key}"} | measured | {"gap_": rule.gap_}


def traps() -> Results:
    """Inputs on which a stated figure could be false. ``covered`` is how often its interval holds."""
    for seed in SEEDS:
        whole, test = table("Adult").split(seed)
        train, random = whole.take(slice(4000)), np.random.default_rng(seed)
        by_sex = train.take(np.argsort(train.d, kind="stable"))
        visits = train.take(np.arange(800).repeat(5))
        visits = visits._replace(X=visits.X.assign(age=visits.X["age"] + random.integers(-3, 4, 4000)))
        signal = 2 * whole.d - 1 + 1.5 * random.normal(size=len(whole.d))
        chance = 1 / (1 + np.exp(-2 * signal / 2.25) * (1 - whole.d.mean()) / whole.d.mean())
        fits = {
            "Clean": FairClassifier().fit(*train),
            "A row number, sorted by sex": FairClassifier().fit(
                by_sex.X.assign(row=range(4000)), *by_sex[1:]
            ),
            "Each row five times": FairClassifier().fit(*train.take(np.arange(4000).repeat(5))),
            "Oversampled positives": FairClassifier().fit(
                *train.take(np.arange(4000).repeat(1 + 2 * train.y))
            ),
            "Five visits, with subjects": FairClassifier().fit(*visits, subjects=np.arange(4000) // 5),
            "Group probabilities": FairClassifier().fit(
                *whole[:2], group_probabilities=np.c_[1 - chance, chance]
            ),
            "An unpruned tree": FairClassifier(DecisionTreeClassifier()).fit(*train),
            "Five neighbours": FairClassifier(KNeighborsClassifier()).fit(*train),
        }
        for name, model in fits.items():
            new = test.X.assign(row=4000 + np.arange(len(test.y)))[model.feature_names_in_]
            measured, stated = (
                scores(model.predict(new), test),
                model.frontier_.set_index("max_gap").loc[0.02],
            )
            yield {
                "case": name,
                "gap_": model.gap_,
                "gap_high": stated["gap_high"],
                "test gap": measured["gap"],
                "covered": float(measured["gap"] <= stated["gap_high"]),
                "stated accuracy": stated["accuracy"],
                "test accuracy": measured["accuracy"],
            }


def main() -> None:
    parts = {part.__name__: part for part in (coarse, rare, intersections, traps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for name in parser.parse_args().parts:
            by_case = pd.DataFrame(parts[name]()).groupby("case", sort=False)
            worst = {"largest gap": by_case["gap"].max()} if name == "coarse" else {}
            show(by_case.mean().assign(**worst).reset_index())


if __name__ == "__main__":
    main()
