"""``ShortcutFreeClassifier`` on pretrained features, beside logistic regression, balanced groups and DFR.

Two domains of equal size and balanced classes, in which a real attribute agrees with the class in 95% and 80%
of the rows. The test set has 300 other rows of each class and cue. Every peer chooses its ridge among as
many values as we do, by five folds of the training rows.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.class_weight import compute_sample_weight

from hgr_plugins.datasets import data_directory
from hgr_plugins.shortcuts import ShortcutFreeClassifier, find_shortcut, worst_group_accuracy

RIDGES = 20 / np.sqrt(10) ** np.arange(12)
SETS = ("amazon", "celeba")
Results = Iterator[dict[str, Any]]


class Rows(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    cue: np.ndarray
    domain: np.ndarray


@cache
def embeddings(name: str) -> tuple[np.ndarray, ...]:
    with np.load(data_directory() / "embeddings" / f"{name}.npz") as file:
        return file["x"].astype(float), file["y"].astype(int), file["cue"].astype(int)


def planted(name: str, n_rows: int, seed: int, rates: Sequence[float] = (0.95, 0.8)) -> tuple[Rows, Rows]:
    """Return the training and test rows. Each row's cue is drawn, as a test of chance needs."""
    X, y, cue = embeddings(name)
    random = np.random.default_rng(seed)
    pools = [list(random.permutation(np.flatnonzero(2 * y + cue == cell))) for cell in range(4)]
    test = [pool.pop() for pool in pools for _ in range(300)]
    labels, domain = np.arange(n_rows) % 2, np.arange(n_rows) * 2 // n_rows
    cues = labels ^ (random.random(n_rows) > np.take(rates, domain))
    train = [pools[cell].pop() for cell in 2 * labels + cues]
    return Rows(X[train], y[train], cue[train], domain), Rows(X[test], y[test], cue[test], np.zeros(1200))


def made_up(n_rows: int, seed: int, shape: tuple[int, int, int], n_features: int = 128) -> tuple[Rows, Rows]:
    """Gaussian features with any numbers of classes, cue values and domains, of unlike style and shares."""
    random, (n_classes, n_values, n_domains) = np.random.default_rng(seed), shape
    spread = np.arange(1, n_features + 1) ** -0.5
    effects = [random.normal(size=(count, n_features)) * spread for count in shape]
    by_class, by_cue, by_domain = (one / np.linalg.norm(one, axis=1, keepdims=True) for one in effects)
    shares = random.dirichlet(np.full(n_classes, 8), n_domains).cumsum(axis=1)

    def draw(count: int, rates: np.ndarray) -> Rows:
        domain = random.integers(n_domains, size=count)
        y = (random.random((count, 1)) > shares[domain, :-1]).sum(axis=1)
        usual = (y + n_classes * random.integers(max(n_values // n_classes, 1), size=count)) % n_values
        cue = np.where(random.random(count) < rates[domain], usual, random.integers(n_values, size=count))
        X = random.normal(size=(count, n_features)) + 2 * by_class[y] + 4 * by_cue[cue] + by_domain[domain]
        return Rows(X * spread, y, cue, domain)

    return draw(n_rows, np.linspace(0.9, 0.6, n_domains)), draw(10_000, np.zeros(n_domains))


def peer(method: str, train: Rows, seed: int) -> Callable[[np.ndarray], np.ndarray]:
    """Fit "logistic"; "balanced", with equal weight for each class and cue; or "DFR".

    DFR averages ten fits to subsets with equal groups, or two in a fold. The last two methods see the cue,
    and choose by the worst group.
    """
    turn = PCA().fit(train.X)  # changes no fit, and speeds up all
    scale = np.sqrt(turn.explained_variance_.sum())
    x, y, random = (turn.transform(train.X) / scale).astype(np.float32), train.y, np.random.default_rng(seed)
    groups = y if method == "logistic" else pd.factorize(y * 1000 + train.cue)[0]

    def fits(rows: np.ndarray, n_subsets: int = 2) -> Callable[[float], LogisticRegression]:
        subsets = [rows]
        if method == "DFR":
            members = [rows[groups[rows] == group] for group in np.unique(groups[rows])]
            size = min(map(len, members))
            subsets = [
                np.concatenate([random.permutation(m)[:size] for m in members]) for _ in range(n_subsets)
            ]
        weights = compute_sample_weight("balanced", groups[rows]) if method == "balanced" else None
        models = [LogisticRegression(warm_start=True, max_iter=500) for _ in subsets]

        def fit(ridge: float) -> LogisticRegression:
            for model, subset in zip(models, subsets, strict=True):
                model.set_params(C=1 / ridge).fit(x[subset], y[subset], weights)
            mean = LogisticRegression()
            mean.classes_ = models[0].classes_
            mean.coef_ = np.mean([model.coef_ for model in models], axis=0)
            mean.intercept_ = np.mean([model.intercept_ for model in models], axis=0)
            return mean

        return fit

    folds = [
        (fits(rows), held) for rows, held in StratifiedKFold(5, shuffle=True, random_state=0).split(x, groups)
    ]
    losses: list[tuple[float, float]] = []
    for ridge in RIDGES:
        proba = np.empty((len(y), y.max() + 1))
        for fit, held in folds:
            proba[held] = fit(ridge).predict_proba(x[held])
        loss = log_loss(
            y, proba, sample_weight=None if method == "logistic" else 1 / np.bincount(groups)[groups]
        )
        losses.append((loss, -worst_group_accuracy(y, proba.argmax(axis=1), groups=groups)))
        if len(losses) > np.argmin(losses, axis=0)[0] + 2:
            break
    model = fits(np.arange(len(y)), 10)(RIDGES[np.argmin(losses, axis=0)[int(method != "logistic")]])
    return lambda X: model.predict(turn.transform(X) / scale)


def compare(train: Rows, test: Rows, groups: Any, seed: int, peers: Sequence[str]) -> dict[str, Any]:
    given = {"domains": {"domains": train.domain}, "guess": {}, "cues": {"cues": train.cue}}
    ours = {
        name: ShortcutFreeClassifier(guess=not one).fit(train.X, train.y, **one)
        for name, one in given.items()
    }
    rules: dict[str, Any] = {name: model.predict for name, model in ours.items()}
    rules |= {name: peer(name, train, seed) for name in peers}
    scores = {name: worst_group_accuracy(test.y, rule(test.X), groups=groups) for name, rule in rules.items()}
    return scores | {"found": ours["domains"].shortcut_.status == "found"}


def accuracy(seeds: range) -> Results:
    for name, n_rows, seed in ((name, n, seed) for name in SETS for n in (3200, 1000) for seed in seeds):
        train, test = planted(name, n_rows, seed)
        scores = compare(train, test, 2 * test.y + test.cue, seed, ["logistic", "balanced", "DFR"])
        yield {"case": f"{name}, {n_rows}", **scores}


def shapes(seeds: range) -> Results:
    """Cells are small with many classes and values, so a group is a class and whether its cue is usual."""
    for shape, seed in (
        (one, seed) for one in [(2, 4, 3), (5, 5, 4), (10, 2, 2), (10, 10, 6)] for seed in seeds
    ):
        train, test = made_up(2000, seed, shape)
        groups = np.c_[test.y, (test.y - test.cue) % min(shape[:2]) == 0]
        yield {"case": str(shape), **compare(train, test, groups, seed, ["logistic", "balanced"])}


def without_shortcut(case: str, seed: int) -> tuple[Rows, Rows]:
    name, _, kind = case.partition(", ")
    rows, test = planted(name, 1000, seed, (0.875, 0.875) if kind == "steady cue" else (0.5, 0.5))
    if kind == "cue as domain":
        rows = rows._replace(domain=rows.cue)
    if kind == "style and shares":
        kept = (rows.domain == 0) | (rows.y == 0) | (np.arange(1000) % 8 == 1)
        moved = np.random.default_rng(seed).normal(size=(2, *rows.X.shape)) * rows.X.std(axis=0)
        X = rows.X + rows.domain[:, None] * (moved[0, 0] + moved[1] / 2)
        rows = Rows(*(part[kept] for part in rows._replace(X=X)))
    return rows, test


NULLS = [f"{name}, {kind}" for name in SETS for kind in ("no cue", "steady cue", "style and shares")]
STYLES = [f"{name}, cue as domain" for name in SETS]


def harm(seeds: range) -> Results:
    for case, seed in ((case, seed) for case in NULLS + STYLES if "shares" not in case for seed in seeds):
        train, test = without_shortcut(case, seed)
        model = ShortcutFreeClassifier().fit(train.X, train.y, domains=train.domain)
        yield {
            "case": case,
            "ours": model.score(test.X, test.y),
            "logistic": np.mean(peer("logistic", train, seed)(test.X) == test.y),
            "p < .05": model.shortcut_.pvalue < 0.05,
            "found": model.shortcut_.status == "found",
        }


def calibration(seeds: range) -> Results:
    # Cases that shared a seed would share their draws of the cue, and so their false alarms.
    for seed, case in enumerate(NULLS * 10 * len(seeds), 100 * seeds.start):
        train = without_shortcut(case, seed)[0]
        found = find_shortcut(train.X, train.y, domains=train.domain)
        levels = {f"p < {level}": found.pvalue < level for level in (0.05, 0.2, 0.5)}
        yield {"case": case, **levels, "found": found.status == "found"}


def seconds(seeds: range) -> Results:
    for n_rows in (3200, 30_000, 300_000):
        train = made_up(n_rows, seeds[0], (2, 2, 2), 512)[0]
        start = time.process_time()
        found = find_shortcut(train.X, train.y, domains=train.domain)
        middle = time.process_time()
        ShortcutFreeClassifier().fit(train.X, train.y, domains=train.domain)
        times = {"find_shortcut": middle - start, "fit": time.process_time() - middle}
        yield {"case": n_rows, **times, "found": found.status == "found"}


def main() -> None:
    tables = {table.__name__: table for table in (accuracy, shapes, harm, calibration, seconds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--first-seed", type=int, default=100, help="the method was designed on lower ones")
    parser.add_argument("--seeds", type=int, default=10)
    flags = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # of guesses and small groups, which are meant
    results = pd.DataFrame(tables[flags.table](range(flags.first_seed, flags.first_seed + flags.seeds)))
    cases = results.groupby("case", sort=False)
    print(
        cases.mean().round(3).to_markdown(), "Standard errors", cases.sem().round(3).to_markdown(), sep="\n\n"
    )


if __name__ == "__main__":
    main()
