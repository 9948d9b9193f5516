"""MCW against linear classifiers on the same frozen features and the same few rows."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import image_data
import numpy as np
import pandas as pd
import torch
from image_networks import as_tensor, backbone_features, lenet
from scipy.stats import spearmanr
from sklearn.linear_model import BayesianRidge, LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.svm import LinearSVC

from hgr_plugins import MCWClassifier
from hgr_plugins.datasets import data_directory


class Features(NamedTuple):
    """Some rows as each source sees them."""

    parts: list[np.ndarray]
    y: np.ndarray

    def rows(self, rows: np.ndarray) -> "Features":
        return Features([part[rows] for part in self.parts], self.y[rows])

    def of(self, sources: Any) -> "Features":
        return Features([self.parts[i] for i in sources], self.y)

    def with_useless(self, kind: str, seed: int) -> "Features":
        """Double the sources: with Gaussian "noise" of the same size, or with "shuffled" rows."""
        random = np.random.default_rng([seed, len(self.y)])
        useless = [
            random.permutation(part) if kind == "shuffled" else random.normal(0, part.std(), part.shape)
            for part in self.parts
        ]
        return Features(self.parts + useless, self.y)


def standardised_logistic() -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


LEARNERS: dict[str, Callable[[], Any]] = {
    "MCW": MCWClassifier,
    "MCW as written": lambda: MCWClassifier(method="thesis"),
    "LinearSVC": LinearSVC,
    "logistic": lambda: LogisticRegression(max_iter=1000),
    "logistic, standardised": standardised_logistic,
    "logistic, unit rows": lambda: make_pipeline(Normalizer(), LogisticRegression(max_iter=1000)),
    "nearest centroid": NearestCentroid,
}


def accuracy(model: Any, train: Features, test: Features) -> float:
    join: Any = list if isinstance(model, MCWClassifier) else np.hstack
    return 100 * model.fit(join(train.parts), train.y).score(join(test.parts), test.y)


def draws(
    pool: Features, test: Features | None, shots: int, count: int
) -> Iterator[tuple[Features, Features]]:
    """Draw support sets. Without a test set, the rest of the pool is one."""
    for seed in range(count):
        random = np.random.default_rng([shots, seed])
        rows = np.concatenate([random.permutation(np.flatnonzero(pool.y == c))[:shots] for c in set(pool.y)])
        yield pool.rows(rows), test or pool.rows(~np.isin(range(len(pool.y)), rows))


def comparison(pool: Features, test: Features | None, shots: int, count: int) -> dict[str, Any]:
    """Return the mean accuracies, and the standard error of MCW's lead over the best peer."""
    rows = []
    for train, held_out in draws(pool, test, shots, count):
        rows.append({name: accuracy(make(), train, held_out) for name, make in LEARNERS.items()})
        for kind in ("noise", "shuffled"):
            spoiled = train.with_useless(kind, len(rows)), held_out.with_useless(kind, len(rows))
            for name in ("MCW", "logistic") if shots == 1 else ("MCW",):
                rows[-1][f"{name} + {kind}"] = accuracy(LEARNERS[name](), *spoiled)
    table = pd.DataFrame(rows)
    lead = table["MCW"] - table[table[list(LEARNERS)[2:]].mean().idxmax()]
    return table.mean().to_dict() | {"lead": lead.mean(), "its standard error": lead.sem()}


def ablations(pool: Features, test: Features, shots: int, count: int) -> dict[str, float]:
    """The thesis's comparisons. The best single source is picked on the test rows, as a ceiling."""
    sources, singles, rows = range(len(pool.parts)), [], []
    for train, _ in draws(pool, test, shots, count):
        singles.append([accuracy(MCWClassifier(), train.of([i]), test.of([i])) for i in sources])
        ranked = MCWClassifier().fit(*train).ranking_.index
        kept = {"without the last-ranked": ranked[:-1], "without the first-ranked": ranked[1:]}
        rows.append({name: accuracy(MCWClassifier(), train.of(k), test.of(k)) for name, k in kept.items()})
    return {"best single source": np.mean(singles, 0).max()} | pd.DataFrame(rows).mean().to_dict()


def h_score(x: np.ndarray, y: np.ndarray) -> float:
    """Bao et al. (2019)."""
    means = pd.DataFrame(x).groupby(y).transform("mean")
    return float(np.trace(np.linalg.pinv(np.cov(x.T), 1e-10, hermitian=True) @ np.cov(means.T)))


def log_me(x: np.ndarray, y: np.ndarray) -> float:
    """You et al. (2021): the evidence of a Bayesian linear model of each class's indicator."""
    model = BayesianRidge(fit_intercept=False, compute_score=True)
    return float(np.mean([model.fit(x.astype(float), y == c).scores_[-1] for c in set(y)])) / len(y)


def ranking(pool: Features) -> list[dict[str, Any]]:
    """Rank correlation with the cross-validated accuracy of a logistic regression on each source."""
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    truth = [cross_val_score(standardised_logistic(), x, pool.y, cv=folds).mean() for x in pool.parts]
    rows = []
    for shots, count in ((5, 5), (20, 5), (1000, 1)):
        for train, _ in draws(pool, None, shots, count):
            ours = MCWClassifier().fit(*train).ranking_.sort_index()
            scores = {"MCW score": ours["score"], "correlation sum": ours["correlation_sum"]}
            for name, measure in (("H-score", h_score), ("LogME", log_me)):
                scores[name] = [measure(part, train.y) for part in train.parts]
            rows.append(
                {"at most shots": shots} | {k: spearmanr(v, truth).statistic for k, v in scores.items()}
            )
    return rows


@torch.no_grad()
def through(networks: list[Any], images: image_data.Images) -> Features:
    return Features([network(as_tensor(images.x)).numpy() for network in networks], images.y)


def lenet_tables(tasks: image_data.Tasks, options: argparse.Namespace) -> list[pd.DataFrame]:
    networks = [lenet(*task, seed, options.epochs)[:-1] for seed, task in enumerate(tasks.sources)]
    pool, test = through(networks, tasks.train), through(networks, tasks.test)
    table = {
        shots: comparison(pool, test, shots, options.draws) | ablations(pool, test, shots, options.draws)
        for shots in options.shots
    }
    logits = through([lenet(*tasks.train, 0, options.epochs)], tasks.test).parts[0]
    whole = {"LeNet": 100 * np.mean(logits.argmax(1) == test.y), "MCW": accuracy(MCWClassifier(), pool, test)}
    # For the ranking, each source's own task is a target for the other sources too.
    pools = [through(networks[:i] + networks[i + 1 :], task) for i, task in enumerate(tasks.sources)]
    ranks = pd.DataFrame([row for one in (pool, *pools) for row in ranking(one)]).groupby("at most shots")
    sums = pd.DataFrame(  # the thesis's Figure 3-3
        MCWClassifier().fit(*train).ranking_["correlation_sum"].sort_index()
        for train, _ in draws(pool, test, 5, options.draws)
    )
    sums = sums.agg(["mean", "sem"]).add_prefix("correlation sum at 5 shots, ", axis=0)
    return [pd.DataFrame(table), pd.DataFrame({"all target rows": whole}), ranks.mean(), sums]


def pacs_table(options: argparse.Namespace) -> pd.DataFrame:
    table: dict[tuple[str, int], dict[str, float]] = {}
    for domain in ("art_painting", "cartoon", "photo", "sketch"):
        x, y = image_data.read_folders(
            sorted((data_directory(options.data_dir) / "PACS" / domain).iterdir()), 224
        )
        pool = Features([backbone_features(name, 224, x) for name in ("resnet18", "dinov2")], y)
        table |= {(domain, shots): comparison(pool, None, shots, options.draws) for shots in options.shots}
    return pd.DataFrame(table)


def main(arguments: list[str] | None = None) -> list[pd.DataFrame]:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", choices=["cifar100", "tiny_imagenet", "dogs", "pacs"])
    parser.add_argument("--data-dir")
    parser.add_argument("--shots", type=int, nargs="+", default=[1, 5, 20, 100])
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument("--epochs", type=int, default=55)
    options = parser.parse_args(arguments)
    if options.dataset == "pacs":
        tables = [pacs_table(options)]
    else:
        tables = lenet_tables(getattr(image_data, options.dataset)(options.data_dir), options)
    print(*(table.to_markdown(floatfmt=".2f") for table in tables), sep="\n\n")
    return tables


if __name__ == "__main__":
    main()
