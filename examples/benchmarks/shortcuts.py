"""DomainBed's algorithms on many kinds of shortcut, with a small network so that a run takes seconds.

The hyperparameters, the 80/20 splits and the training-domain rule, with a checkpoint every 100 steps, are the
host's. The network is not, so none of this is a leaderboard entry.
"""

import argparse
import json
import math
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import pandas as pd
import torch
from domainbed import algorithms, hparams_registry, networks
from domainbed.lib.misc import seed_hash
from shortcut_data import CASES, Domains
from torch import Tensor, nn

WIDTH = 128
SCORED_ROWS = 5000


def small_featurizer(shape: Sequence[int], hparams: Any) -> nn.Module:
    """Two layers of 128 units, on half-size images."""
    image = len(shape) == 3
    network: Any = nn.Sequential(
        nn.AvgPool2d(2) if image else nn.Identity(),
        nn.Flatten(),
        nn.Linear(math.prod(shape) // (4 if image else 1), WIDTH),
        nn.ReLU(),
        nn.Linear(WIDTH, WIDTH),
        nn.ReLU(),
    )
    network.n_outputs = WIDTH
    return network


@torch.no_grad()
def accuracy(model: Any, x: Tensor, y: Tensor) -> float:
    decisions = torch.cat([model.predict(part).argmax(1) for part in x[:SCORED_ROWS].split(128)])
    return 100 * (decisions == y[:SCORED_ROWS]).float().mean().item()


def run(
    name: str,
    hparams: dict[str, Any],
    training: Domains,
    validation: Domains,
    test: tuple[Tensor, Tensor],
    steps: int,
) -> dict[str, Any]:
    """Train once, and return the checkpoint with the best validation accuracy."""
    n_classes = int(test[1].max()) + 1
    model = algorithms.get_algorithm_class(name)(tuple(test[0].shape[1:]), n_classes, len(training), hparams)
    best = {"validation": -1.0}
    for step in range(1, steps + 1):
        draws = [torch.randint(len(y), (hparams["batch_size"],)) for _, y in training]
        losses = model.update([(x[rows], y[rows]) for (x, y), rows in zip(training, draws, strict=True)])
        if step % 100 == 0 or step == steps:
            model.eval()
            score = sum(accuracy(model, *domain) for domain in validation) / len(validation)
            if score > best["validation"]:
                best = {"validation": score, "test": accuracy(model, *test)}
            model.train()
    return best | {"offset": losses.get("offset", 0)}


def trial(case: str, seed: int, options: argparse.Namespace) -> list[dict[str, Any]]:
    torch.manual_seed(seed)
    *domains, test = CASES[case]()
    orders = [torch.randperm(len(y)).tensor_split([len(y) // 5]) for _, y in domains]
    validation, training = (
        [(x[order[part]], y[order[part]]) for (x, y), order in zip(domains, orders, strict=True)]
        for part in (0, 1)
    )
    rows = []
    for name in options.algorithms:
        for draw in range(options.draws):
            hparams = hparams_registry.default_hparams(name, "ColoredMNIST")
            if draw:
                hparams = hparams_registry.random_hparams(name, "ColoredMNIST", seed_hash(draw, seed))
            torch.manual_seed(seed_hash(draw, seed))
            result = run(name, hparams | options.hparams, training, validation, test, options.steps)
            rows.append({"case": case, "algorithm": name, "seed": seed, "draw": draw} | result)
            print(rows[-1])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--algorithms", nargs="+", default=["ERM", "HGRSufficiency"])
    parser.add_argument("--hparams", type=json.loads, default={})
    parser.add_argument("--draws", type=int, default=1, help="hyperparameter draws; the first is the default")
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11])
    parser.add_argument("--steps", type=int, default=1500)
    options = parser.parse_args()
    networks.Featurizer = small_featurizer
    with redirect_stdout(sys.stderr):
        runs = pd.DataFrame(
            [row for case in options.cases for seed in options.seeds for row in trial(case, seed, options)]
        )
    chosen = runs.loc[runs.groupby(["case", "algorithm", "seed"], sort=False)["validation"].idxmax()]
    table = chosen.groupby(["case", "algorithm"], sort=False).agg(
        validation=("validation", "mean"),
        test=("test", "mean"),
        worst=("test", "min"),
        offset_on=("offset", "sum"),
    )
    print(table.reset_index().to_markdown(index=False, floatfmt=".1f"))


if __name__ == "__main__":
    main()
