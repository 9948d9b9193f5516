"""Outliers from embeddings without classes: CIFAR-10 against other images, beside nearest neighbours."""

import numpy as np
import pandas as pd
from image_networks import backbone_features
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import NearestNeighbors

from hgr_plugins.datasets import data_directory
from hgr_plugins.outliers import HGROutlierDetector

BACKBONES = {"resnet18": 128, "dinov2": 98}
SETS = ["cifar10_train", "cifar10_test", "known_outliers", "svhn", "cifar100"]


def compare(train: np.ndarray, inliers: np.ndarray, outliers: dict[str, np.ndarray]) -> pd.DataFrame:
    rows = np.vstack([inliers, *outliers.values()])
    sets = np.repeat(["inliers", *outliers], [len(one) for one in (inliers, *outliers.values())])
    distances = NearestNeighbors(n_neighbors=50, metric="cosine").fit(train).kneighbors(rows)[0]
    scores = {f"neighbour {k}": distances[:, k - 1] for k in (1, 5, 50)}
    scores["mean of 10 neighbours"] = distances[:, :10].mean(1)
    detector = HGROutlierDetector().fit(train)
    for kind in ("auto", "cluster"):
        scores[f"HGR, {kind}"] = -detector.set_params(score_type=kind).score_samples(rows)
    table, pairs = pd.DataFrame(scores), {name: np.isin(sets, ["inliers", name]) for name in outliers}
    return pd.DataFrame(
        {
            name: {method: 100 * roc_auc_score(sets[kept] == name, table[method][kept]) for method in table}
            for name, kept in pairs.items()
        }
    )


def main() -> None:
    arrays, tables = np.load(data_directory() / "ood.npz"), {}
    for backbone, size in BACKBONES.items():
        x = {name: backbone_features(backbone, size, arrays[f"{name}_x"]) for name in SETS}
        tables[backbone] = compare(x.pop("cifar10_train"), x.pop("cifar10_test"), x)
    print(pd.concat(tables, axis=1).to_markdown(floatfmt=".1f"))


if __name__ == "__main__":
    main()
