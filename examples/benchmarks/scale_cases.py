"""A job for each kind of estimator, at any number of rows. Preparing one is not timed."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from hgr_plugins import DiscreteFairClassifier, ModalDecomposition, maximal_correlation
from hgr_plugins.datasets import load_adult

Job = Callable[[], Any]


def pairs(n_rows: int) -> Job:
    x, noise = np.random.default_rng(0).normal(size=(2, n_rows))
    return partial(maximal_correlation, x, x**2 + noise)


def categories(n_rows: int) -> Job:
    random = np.random.default_rng(0)
    x = random.integers(100_000, size=n_rows)
    y = (x + random.integers(300, size=n_rows)) % 1000
    return partial(ModalDecomposition(5).fit, x, y)


def adult(model: Any, n_rows: int, columns: list[str]) -> Job:
    """Resample a few of Adult's columns. With all of them, the copies of a row would count only once."""
    X, y = load_adult()
    rows = np.random.default_rng(0).integers(len(X), size=n_rows)
    X, y = X.iloc[rows], y.iloc[rows]
    return partial(model.fit, X[columns], y, sensitive_features=X["sex"])


def numbers(n_rows: int, width: int = 32) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).normal(size=(n_rows, width + 1))
    return X[:, 1:], X[:, :3].sum(1) > 0, X[:, 1] > 0


def fitted(name: str, n_arguments: int, n_rows: int, width: int = 32, **settings: Any) -> Job:
    """Torch is imported here, so that the other cases do not count its memory."""
    module, _, estimator = f"hgr_plugins.{name}".rpartition(".")
    if settings:
        import_module("torch._dynamo")  # which the first optimiser would import
    return partial(
        getattr(import_module(module), estimator)(**settings).fit, *numbers(n_rows, width)[:n_arguments]
    )


def network(name: str, n_arguments: int) -> tuple[Callable[[int], Job], int]:
    return partial(fitted, name, n_arguments, epochs=3), 30_000


def streamed(n_rows: int) -> Job:
    import torch
    import torch._dynamo

    from hgr_plugins.generalization import OffsetLearner

    X, y, _ = numbers(n_rows)
    batches = list(zip(torch.tensor(X).float().split(64), torch.tensor(y).split(64), strict=True))
    layers = torch.nn.Linear(32, 32), torch.nn.Linear(32, 2)
    learner = OffsetLearner(*layers, n_classes=2, n_domains=2, input_shape=(32,))
    return lambda: [learner.update(batches[i : i + 2]) for i in range(0, len(batches) - 1, 2)]


# Each case, and its usual number of rows.
CASES: dict[str, tuple[Callable[[int], Job], int]] = {
    "maximal_correlation": (pairs, 100_000),
    "ModalDecomposition": (categories, 1_000_000),
    "FairClassifier": (partial(fitted, "FairClassifier", 3), 30_000),
    "DiscreteFairClassifier": (partial(adult, DiscreteFairClassifier(), columns=["age", "race"]), 48_842),
    "MCWClassifier": (partial(fitted, "MCWClassifier", 2, width=512), 5000),
    "NeuralFairClassifier": network("neural.NeuralFairClassifier", 3),
    "HGROutlierDetector": network("outliers.HGROutlierDetector", 2),
    "OffsetLearner": (streamed, 38_400),
}
