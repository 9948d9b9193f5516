"""Balanced accuracy where the classes have unequal shots: MCW against peers that count classes equally."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.neighbors import NearestCentroid

from hgr_plugins import MCWClassifier
from hgr_plugins.datasets import data_directory

DRAWS = 20
SHOTS: dict[str, Callable[[int], np.ndarray]] = {
    "1 to 80": lambda k: np.geomspace(1, 80, k).round().astype(int),
    "1 or 20": lambda k: np.resize([1, 20], k),
    "3 or 30": lambda k: np.resize([3, 30], k),
    "5 or 20": lambda k: np.resize([5, 20], k),
    "5, and one of 100": lambda k: np.r_[100, [5] * (k - 1)],
}
LEARNERS: dict[str, Any] = {
    "MCW": MCWClassifier(),
    "nearest centroid": NearestCentroid(),
    "balanced logistic": LogisticRegression(class_weight="balanced", max_iter=1000),
}


def compare(X: np.ndarray, y: np.ndarray, shots: np.ndarray) -> dict[str, float]:
    """Return the mean scores on up to 2,000 other rows, and MCW's lead over the better peer."""
    rows = []
    for random in map(np.random.default_rng, range(DRAWS)):
        counts = zip(np.unique(y), random.permutation(shots), strict=True)
        train = np.concatenate([random.choice(np.flatnonzero(y == c), n, replace=False) for c, n in counts])
        test = random.permutation(np.setdiff1d(range(len(y)), train))[:2000]
        predicted = {name: model.fit(X[train], y[train]).predict(X[test]) for name, model in LEARNERS.items()}
        rows.append({name: 100 * balanced_accuracy_score(y[test], one) for name, one in predicted.items()})
    table = pd.DataFrame(rows)
    lead = table["MCW"] - table[table.drop(columns="MCW").mean().idxmax()]
    return table.mean().to_dict() | {"lead": lead.mean(), "its standard error": lead.sem()}


def main() -> None:
    sets = {"digits": load_digits(return_X_y=True)}
    for name in ("pacs", "office_surf", "amazon", "celeba"):
        with np.load(data_directory() / "embeddings" / f"{name}.npz") as file:
            sets[name] = file["x"].astype(np.float32), file["y"]
    table = {
        f"{name}: {pattern}": compare(X, y, shots(len(set(y))))
        for name, (X, y) in sets.items()
        for pattern, shots in SHOTS.items()
    }
    print(pd.DataFrame(table).T.to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
