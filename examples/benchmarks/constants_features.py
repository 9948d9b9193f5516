"""Cases for ``constants.py`` on pretrained features: shortcuts, transfer, outliers and erasure."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from real_domains import features, subset, with_cue
from real_shortcuts import Rows, embeddings, made_up, planted, without_shortcut
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from hgr_plugins import MCWClassifier
from hgr_plugins.fairness import ConceptEraser
from hgr_plugins.outliers import HGROutlierDetector
from hgr_plugins.shortcuts import ShortcutFreeClassifier

Scores = dict[str, float]
domains = cache(features)


def held_out_domain(data: dict[str, Any], held_out: int, n_rows: int) -> tuple[Rows, Rows]:
    is_test = data["domain"] == np.unique(data["domain"])[held_out]
    order = np.random.default_rng(0).permutation(np.flatnonzero(~is_test))[:n_rows]
    parts = (subset(data, rows) for rows in (order, is_test))
    train, test = (Rows(one["x"], one["y"], np.zeros(0), one["domain"]) for one in parts)
    return train, test


SHIFTS: dict[str, Callable[[], tuple[Rows, Rows]]] = {
    "Amazon's cue": partial(planted, "amazon", 1600, 0),
    "CelebA's cue": partial(planted, "celeba", 1600, 0),
    "a cue in few rows": partial(planted, "amazon", 400, 1),
    "a cue of four values": partial(made_up, 1500, 0, (2, 4, 3), 64),
    "a cue planted in PACS": lambda: held_out_domain(with_cue(2, 8, 1, 0), 1, 1500),
    "a faint cue planted in PACS": lambda: held_out_domain(with_cue(2, 5, 0, 1), 0, 1500),
    "a cue in seven classes": lambda: held_out_domain(with_cue(7, 8, 2, 0), 2, 2000),
    "no cue": partial(without_shortcut, "celeba, style and shares", 0),
    "PACS": lambda: held_out_domain(domains("pacs"), 1, 1000),
}
shift = cache(lambda name: SHIFTS[name]())


def shortcut(name: str, seed: int) -> Scores:
    """The accuracy is on rows in which the cue is reversed or says nothing, or on a new domain."""
    train, test = shift(name)
    model = ShortcutFreeClassifier(random_state=seed).fit(train.X, train.y, domains=train.domain)
    return {"accuracy": 100 * model.score(test.X, test.y)}


def few_shot(name: str, shots: tuple[int, ...], useless: bool, seed: int) -> Scores:
    """The mean of six draws. The features are cut into four sources, and two of noise may join them."""
    X, y = load_digits(return_X_y=True) if name == "digits" else (domains(name)["x"], domains(name)["y"])
    scores, ranks, classes = [], [], np.unique(y)
    for random in map(np.random.default_rng, range(6)):
        counts = zip(classes, np.resize(shots, len(classes)), strict=True)
        train = np.concatenate([random.choice(np.flatnonzero(y == c), n, replace=False) for c, n in counts])
        rows = np.r_[train, random.permutation(np.setdiff1d(range(len(y)), train))[:500]]
        sources = np.array_split(X[rows], 4, axis=1)
        sources += [
            random.permutation(sources[0]),
            random.normal(0, X[rows].std(), sources[0].shape),
        ] * useless
        model = MCWClassifier().fit([one[: len(train)] for one in sources], y[train])
        predicted = model.predict([one[len(train) :] for one in sources])
        scores.append(balanced_accuracy_score(y[rows[len(train) :]], predicted))
        ranks.append(np.mean(model.ranking_.index[:4] < 4))
    return {
        "accuracy": 100 * float(np.mean(scores)),
        "real sources ranked first": 100 * float(np.mean(ranks)),
    }


def new_domain(name: str, seed: int) -> Scores:
    splits = [held_out_domain(domains(name), held_out, 1500) for held_out in (0, 3)]
    scores = [MCWClassifier().fit(a.X, a.y, domains=a.domain).score(b.X, b.y) for a, b in splits]
    return {"accuracy": 100 * float(np.mean(scores))}


def outliers(name: str, column: str, given: str, seed: int, **settings: Any) -> Scores:
    """The outliers are a held-out domain or class. Known outliers come from another one."""
    data = domains(name) if name != "digits" else dict(zip("xy", load_digits(return_X_y=True), strict=True))
    data = subset(data, np.random.default_rng(0).permutation(len(data["y"]))[:2500])
    new, known = (data[column] == value for value in np.unique(data[column])[:2])
    known, y = known & (given == "known outliers"), np.unique(data["y"], return_inverse=True)[1]
    train = ~new & (np.arange(len(y)) < 1000)
    labels = None if given == "no labels" else np.where(known, -1, y)[train]
    detector, test = (
        HGROutlierDetector(random_state=seed, **settings).fit(data["x"][train], labels),
        ~train & ~known,
    )
    return {"AUROC": 100 * roc_auc_score(new[test], -detector.score_samples(data["x"][test]))}


@cache
def balanced_cells(name: str) -> tuple[np.ndarray, ...]:
    (X, y, d), random = embeddings(name), np.random.default_rng(0)
    cells = [random.permutation(np.flatnonzero(2 * y + d == cell))[:800] for cell in range(4)]
    rows = random.permutation(np.concatenate(cells))
    return PCA(128, random_state=0).fit(X[rows[:1200]]).transform(X[rows]), y[rows], d[rows]


def erasure(name: str, seed: int) -> Scores:
    X, y, d = balanced_cells(name)
    U = ConceptEraser().fit(X[:1200], sensitive_features=d[:1200]).transform(X[1200:])
    U, y, d = U / U.std(), y[1200:], d[1200:]
    boosting = HistGradientBoostingClassifier(max_iter=30, max_bins=16, max_leaf_nodes=8, random_state=seed)
    tasks = {"attacker's AUC": (boosting, d), "task's AUC": (LogisticRegression(C=0.01), y)}
    return {
        key: 100
        * roc_auc_score(labels[1000:], model.fit(U[:1000], labels[:1000]).predict_proba(U[1000:])[:, 1])
        for key, (model, labels) in tasks.items()
    }


_SHOTS = {"1 shot": (1,), "5 shots": (5,), "20 shots": (20,), "2 or 20 shots": (2, 20)}
_OUTLIERS = [("pacs", "domain", "labels"), ("pacs", "y", "labels"), ("pacs", "y", "no labels")]
_OUTLIERS += [("digits", "y", "no labels"), ("digits", "y", "known outliers")]
_OUTLIERS += [("pacs", "y", "known outliers"), ("office_surf", "domain", "labels"), ("digits", "y", "labels")]
CASES = {
    **{f"shortcuts, {name}": partial(shortcut, name) for name in SHIFTS},
    **{
        f"MCW, {name}, {key}{', useless sources' * useless}": partial(few_shot, name, shots, useless)
        for name, useless in (("pacs", False), ("pacs", True), ("office_surf", False), ("digits", False))
        for key, shots in _SHOTS.items()
    },
    **{f"MCW, new domains of {name}": partial(new_domain, name) for name in ("pacs", "office_surf")},
    **{f"outliers, {', '.join(task)}": partial(outliers, *task) for task in _OUTLIERS},
    "outliers, with the HGR term": partial(outliers, "digits", "y", "labels", strength=1, epochs=20),
    **{f"erasure, {name}": partial(erasure, name) for name in ("amazon", "celeba")},
}
