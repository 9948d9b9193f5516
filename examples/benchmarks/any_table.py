"""Does the bound hold on new rows, untuned, beyond two groups and two classes?

Each case is fitted with ``max_gap=0.03`` on three 70/30 splits of the raw table, without the attribute. A
split is "within" if the 95% interval of its held-out gap reaches the bound.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.model_selection import train_test_split

from hgr_plugins import FairClassifier
from hgr_plugins.datasets import load_adult, load_compas, load_german
from hgr_plugins.exceptions import ConstantModelWarning
from hgr_plugins.fairness import fairness_gap, fairness_gap_interval

MAX_GAP = 0.03
CRITERIA = ("independence", "separation", "sufficiency")


def cases(data_dir: Path | None) -> Iterator[tuple[str, pd.DataFrame, pd.Series, list[str]]]:
    X, y = load_adult(data_dir)
    yield "Adult, sex", X, y, ["sex"]
    yield "Adult, four groups", X.assign(race=X["race"] == "White"), y, ["sex", "race"]
    yield "Adult, age", X, y, ["age"]
    hours = pd.cut(X["hours-per-week"], [0, 39, 40, 100], labels=["part", "full", "long"])
    yield "Adult, three classes", X.drop(columns="hours-per-week"), hours, ["sex"]
    X, y = load_compas(data_dir)
    yield "COMPAS, six races", X, y, ["race"]
    X, y = load_german(data_dir)
    yield "German, sex", X, y, ["sex"]
    X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    yield "Breast cancer, texture", X.assign(rough=X["mean texture"] > 19), y, ["rough"]
    X, y = load_digits(return_X_y=True, as_frame=True)
    yield "Digits, ten classes", X.assign(heavy=X.sum(axis=1) > 313), y, ["heavy"]


def one_split(X: pd.DataFrame, y: pd.Series, names: list[str], criterion: str, seed: int) -> dict[str, Any]:
    X_fit, X_new, y_fit, y_new, d_fit, d_new = train_test_split(
        X.drop(columns=names), y, X[names], test_size=0.3, random_state=seed
    )
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        start = time.perf_counter()
        model = FairClassifier(criterion=criterion, max_gap=1).fit(X_fit, y_fit, sensitive_features=d_fit)
        seconds, caught[:] = time.perf_counter() - start, []
        free, refused = model.predict(X_new), False
        try:
            model = model.at(max_gap=MAX_GAP)
        except ValueError:  # no rule meets it, so measure the tightest on the frontier
            model, refused = model.at(max_gap=model.frontier_["max_gap"].min()), True
        options = {"sensitive_features": d_new, "criterion": criterion}
        predicted = model.predict(X_new)
        return {
            "free accuracy": np.mean(free == y_new),
            "free gap": fairness_gap(y_new, free, **options),
            "accuracy": np.mean(predicted == y_new),
            "gap": fairness_gap(y_new, predicted, **options),
            "seconds": seconds,
            "within": fairness_gap_interval(y_new, predicted, **options).low <= MAX_GAP,
            "no rule": refused,
            "constant": any(one.category is ConstantModelWarning for one in caught),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    rows = []
    for name, X, y, attributes in cases(parser.parse_args().data_dir):
        for criterion in CRITERIA:
            splits = pd.DataFrame([one_split(X, y, attributes, criterion, seed) for seed in range(3)])
            splits["silent miss"] = ~splits["within"] & ~splits["no rule"]
            summary = {key: one.sum() if one.dtype == bool else one.mean() for key, one in splits.items()}
            rows.append({"case": name, "criterion": criterion} | summary)
    print(pd.DataFrame(rows).to_markdown(index=False, floatfmt=".3f"))


if __name__ == "__main__":
    main()
