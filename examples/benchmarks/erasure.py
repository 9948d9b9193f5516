"""``ConceptEraser`` beside LEACE, from its authors' ``concept-erasure``, against fresh attackers.

There are 800 rows of each task label and attribute. The erasers are fitted to half of them, without the
label. Of the others, 1,000 train the attackers and the task's model, and 600 score them by AUC.
"""

import argparse
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from real_shortcuts import SETS, embeddings
from scale import peak_megabytes
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from hgr_plugins.fairness import ConceptEraser

FIT, LEARN, TEST = slice(1600), slice(1600, 2600), slice(2600, None)


def erasures(X: np.ndarray, d: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    import torch
    from concept_erasure import LeaceEraser

    yield "none", X
    yield "LEACE", LeaceEraser.fit(torch.tensor(X[FIT]), torch.tensor(d[FIT]))(torch.tensor(X)).numpy()
    for strength in (0.5, 1, 2):
        yield f"ours, {strength}", ConceptEraser(strength).fit(X[FIT], sensitive_features=d[FIT]).transform(X)


def compare(name: str, seed: int, components: int) -> Iterator[dict[str, Any]]:
    (X, y, d), random = embeddings(name), np.random.default_rng(seed)
    cells = [random.permutation(np.flatnonzero(2 * y + d == cell))[:800] for cell in range(4)]
    X, y, d = (part[rows] for rows in [random.permutation(np.concatenate(cells))] for part in (X, y, d))
    X = PCA(components, random_state=0).fit(X[FIT]).transform(X) if components else X
    ridges = {"C": [0.001, 0.01, 0.1]}
    models = {
        "network": (MLPClassifier(256, random_state=seed), d),
        "boosting": (HistGradientBoostingClassifier(max_bins=32, random_state=seed), d),
        "neighbours": (KNeighborsClassifier(25, metric="cosine"), d),
        "linear": (GridSearchCV(LogisticRegression(), ridges, scoring="roc_auc"), d),
        "task": (GridSearchCV(LogisticRegression(), ridges, scoring="roc_auc"), y),
    }
    for eraser, U in erasures(X, d):
        U = (centred := U - U[FIT].mean(axis=0)).astype(np.float32) / np.float32(centred[FIT].std())
        yield {"data": name, "eraser": eraser} | {
            key: roc_auc_score(labels[TEST], model.fit(U[LEARN], labels[LEARN]).predict_proba(U[TEST])[:, 1])
            for key, (model, labels) in models.items()
        }


def at_scale() -> None:
    random, d = np.random.default_rng(0), np.arange(100_000) % 2
    X = random.standard_normal((100_000, 768), np.float32)
    X *= np.arange(1, 769) ** -0.5
    X[d == 1] = X[d == 1] * random.uniform(0.7, 1.4, 768).astype(np.float32) + np.float32(0.02)
    start = time.process_time()
    eraser = ConceptEraser().fit(X, sensitive_features=d)
    eraser.transform(X)
    seconds, peak, start = time.process_time() - start, peak_megabytes(), time.process_time()
    PCA().fit_transform(X)
    print(f"{eraser.n_components_} directions in {seconds:.0f} CPU seconds and {peak:.0f} MB;", end=" ")
    print(f"{seconds / (time.process_time() - start):.1f} times the time of PCA")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(100, 105))
    parser.add_argument("--components", type=int, default=128, help="principal ones; 0 for the full width")
    parser.add_argument("--scale", action="store_true", help="time 100,000 × 768 instead")
    flags = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # the network's, of its iterations
    if flags.scale:
        at_scale()
        return
    rows = [row for name in SETS for seed in flags.seeds for row in compare(name, seed, flags.components)]
    table = pd.DataFrame(rows).groupby(["data", "eraser"], sort=False)
    print(table.mean().round(3).to_markdown(), f"Standard errors to {table.sem().max().max():.3f}", sep="\n")


if __name__ == "__main__":
    main()
