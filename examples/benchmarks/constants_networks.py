"""Cases for ``constants.py`` that train small networks: the offset learner, EIIL and the neural penalties."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from constants_fairness import split
from constants_features import shift
from shortcut_data import NO_CUE, Domains, colour, flipped, marked, patch, table
from sklearn.metrics import r2_score
from torch import nn

from hgr_plugins import maximal_correlation
from hgr_plugins.fairness import fairness_gap
from hgr_plugins.generalization import EIILClassifier, MIBoundLearner, OffsetLearner
from hgr_plugins.neural import NeuralFairClassifier, NeuralFairRegressor

Scores = dict[str, float]


def small_digits(mark: Any, n_rows: int) -> Domains:
    return [(nn.functional.avg_pool2d(x[:n_rows], 2), y[:n_rows]) for x, y in marked(mark, (0.05, 0.3, 0.9))]


def from_features(name: str) -> Domains:
    train, test = shift(name)
    classes = np.unique(train.y)
    parts = [(train.X[train.domain == one], train.y[train.domain == one]) for one in np.unique(train.domain)]
    return [(torch.tensor(x).float(), torch.tensor(classes.searchsorted(y))) for x, y in [*parts, test[:2]]]


def weak_cue() -> Domains:
    """The signal alone is far more accurate than the cue, so the offset may be released."""
    domains = [(x, flipped((x[:, :4].sum(1) > 0).long(), 0.1)) for x, _ in table(5000)]
    for (x, y), rate in zip(domains, (0.15, 0.4, 0.95), strict=True):
        x[:, -1] = 2 * flipped(y, rate) - 1
    return domains


def categories() -> Domains:
    signals = [torch.randint(2, (3000, 7)) for _ in range(3)]
    labels = [flipped((x.sum(1) > 3).long(), 0.25) for x in signals]
    cues = [flipped(y, rate) for y, rate in zip(labels, (0.1, 0.3, 0.9), strict=True)]
    return [
        (torch.column_stack([x, cue]).float(), y) for x, cue, y in zip(signals, cues, labels, strict=True)
    ]


DATA: dict[str, Callable[[], Domains]] = {
    "colour": partial(small_digits, colour, 5000),
    "patch": partial(small_digits, patch, 5000),
    "few coloured digits": partial(small_digits, colour, 1000),
    "column": partial(table, 5000, (0.1, 0.25, 0.9)),
    "weak cue": weak_cue,
    "no cue": partial(table, 5000, NO_CUE),
    "categories": categories,
    **{name: partial(from_features, name) for name in ("Amazon's cue", "CelebA's cue", "PACS")},
}


@cache
def data(name: str) -> Domains:
    torch.manual_seed(0)
    return DATA[name]()


def trained(make: Callable[..., Any], name: str, noise: float, seed: int, steps: int = 150) -> Scores:
    """Score on the last domain, half-way and at the end. ``noise`` augments each draw."""
    *domains, (x_test, y_test) = data(name)
    torch.manual_seed(seed)
    sizes = {"n_classes": int(y_test.max()) + 1, "n_domains": len(domains)}
    featurizer = nn.Sequential(nn.Flatten(), nn.Linear(x_test[0].numel(), 64), nn.ReLU())
    learner = make(featurizer, nn.Linear(64, sizes["n_classes"]), x_test.shape[1:], **sizes)
    spread, scores = noise * domains[0][0].std(0), {}
    for step in range(1, steps + 1):
        batches = [(x[rows], y[rows]) for x, y in domains for rows in [torch.randint(len(y), (64,))]]
        learner.train().update([(x + spread * torch.randn_like(x) if noise else x, y) for x, y in batches])
        if step in (steps // 2, steps):
            right = learner.eval()(x_test).argmax(1) == y_test
            scores[f"accuracy at step {step}"] = 100 * right.double().mean().item()
    return scores


def offset(
    name: str, probe: str | None = None, noise: float = 0, steps: int = 200
) -> Callable[[int], Scores]:
    def make(featurizer: nn.Module, classifier: nn.Module, shape: Any, **sizes: Any) -> OffsetLearner:
        settings: dict[str, Any] = {"lr": 0.003, "search_rows": 8192, "probe": probe}
        return OffsetLearner(featurizer, classifier, input_shape=shape, **settings, **sizes)

    return partial(trained, make, name, noise, steps=steps)


def bounded(featurizer: nn.Module, classifier: nn.Module, shape: Any, **sizes: Any) -> MIBoundLearner:
    return MIBoundLearner(featurizer, classifier, n_features=64, lr=0.003, strength=10, **sizes)


def inferred(learner: str, seed: int) -> Scores:
    *domains, (x_test, y_test) = data("column")
    x, y = (torch.cat(parts).numpy() for parts in zip(*domains, strict=True))
    model = EIILClassifier(learner=learner, epochs=5, lr=0.005, random_state=seed).fit(x, y)
    return {"accuracy": 100 * model.score(x_test.numpy(), y_test.numpy())}


def penalised(seed: int, **settings: Any) -> Scores:
    train, test = split("Adult", 4000)
    predicted = NeuralFairClassifier(random_state=seed, **settings).fit(*train).predict(test.X)
    criterion = settings.get("criterion", "independence")
    gap = fairness_gap(test.y, predicted, sensitive_features=test.d, criterion=criterion)
    return {"accuracy": 100 * np.mean(predicted == test.y), "gap": 100 * gap}


def regressed(seed: int, adapted: bool = False, **settings: Any) -> Scores:
    """On Communities and Crime, with the share of white residents as a continuous attribute."""
    train, test = (
        rows._replace(X=rows.X.drop(columns="racePctWhite"), d=rows.X["racePctWhite"].to_numpy())
        for rows in split("Communities", 1200)
    )
    model = NeuralFairRegressor(epochs=20, strength=0 if adapted else 1, random_state=seed, **settings)
    model.fit(*train)
    if adapted:
        model = model.set_params(strength=1).adapt(*train.take(slice(30)), training_data=train[:2])
    predicted = model.predict(test.X)
    return {
        "R²": 100 * r2_score(test.y, predicted),
        "HGR": 100 * maximal_correlation(predicted, test.d).statistic,
    }


CASES = {
    **{f"offset, {name}": offset(name) for name in ("colour", "patch", "column", "no cue", "categories")},
    **{f"offset, {name}": offset(name, "inputs") for name in ("Amazon's cue", "CelebA's cue", "PACS")},
    **{f"offset, {name}, augmented": offset(name, "inputs", 0.5) for name in ("Amazon's cue", "PACS")},
    "offset, weak cue": offset("weak cue", steps=1200),
    "offset, augmented digits": offset("few coloured digits", "featurizer", 0.2),
    "information bound": partial(trained, bounded, "column", 0),
    **{f"EIIL, {learner}": partial(inferred, learner) for learner in ("irm", "group_dro", "hgr")},
    "network, parity": penalised,
    "network, soft-HGR": partial(penalised, penalty="soft_hgr", epochs=10),
    "network, adversary": partial(penalised, penalty="laftr", epochs=10),
    "network, continuous": regressed,
    "network, separation": partial(regressed, criterion="separation"),
    "network, χ²": partial(regressed, penalty="chi2"),
    "network, adapted": partial(regressed, adapted=True),
}
