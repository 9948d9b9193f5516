"""A held-out domain or class of some embeddings as outliers: the detector with labels and without."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from hgr_plugins.datasets import data_directory
from hgr_plugins.outliers import HGROutlierDetector

HELD_OUT = {"pacs": ["domain", "y"], "amazon": ["cue"], "celeba": ["cue"], "office_surf": ["domain"]}


def tasks() -> Iterator[tuple[str, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield a name, the features, the classes, and which rows are outliers."""
    for name, columns in HELD_OUT.items():
        with np.load(data_directory() / "embeddings" / f"{name}.npz") as file:
            arrays = dict(file)
        for column in columns:
            for value in np.unique(arrays[column]):
                yield f"{name}: {value}", arrays["x"].astype(np.float32), arrays["y"], arrays[column] == value


def compare(X: np.ndarray, y: np.ndarray, is_outlier: np.ndarray) -> dict[str, float]:
    """Train on up to 2,000 inliers, and return the AUROC on up to 1,000 others and 1,000 outliers."""
    random = np.random.default_rng(0)
    inliers, outliers = (random.permutation(np.flatnonzero(rows)) for rows in (~is_outlier, is_outlier))
    train, rest = np.split(inliers, [min(2000, len(inliers) * 2 // 3)])
    test = np.r_[rest[:1000], outliers[:1000]]
    neighbours = NearestNeighbors(n_neighbors=10, metric="cosine").fit(X[train])
    scores = {
        "with labels": -HGROutlierDetector().fit(X[train], y[train]).score_samples(X[test]),
        "without": -HGROutlierDetector().fit(X[train]).score_samples(X[test]),
        "cosine neighbours": neighbours.kneighbors(X[test])[0].mean(1),
    }
    return {name: 100 * roc_auc_score(is_outlier[test], score) for name, score in scores.items()}


def main() -> None:
    table = pd.DataFrame({name: compare(*task) for name, *task in tasks()})
    print(table.T.to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
