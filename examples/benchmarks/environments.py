"""EIIL on the talk's ColoredMNIST: two training environments pooled, 14 × 14 pixels, and a perceptron."""

import argparse
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torchvision.datasets import MNIST

from hgr_plugins.datasets import data_directory
from hgr_plugins.generalization import EIILClassifier, infer_environments

METHODS: dict[str, dict[str, Any]] = {
    "ERM": {"strength": 0, "validation_fraction": None},
    "IRM, true environments": {},
    "EIIL, IRM": {"learner": "irm"},
    "EIIL, group DRO": {"learner": "group_dro"},
    "EIIL, HGR": {"learner": "hgr"},
    "EIIL, equal weights alone": {"strength": 0},
}


class Coloured(NamedTuple):
    x: Tensor
    y: Tensor
    colour: Tensor


def coloured(images: Tensor, digits: Tensor, noise: float, flips: Tensor | float) -> Coloured:
    y = (digits < 5) ^ (torch.rand(len(digits)) < noise)
    colour = y ^ (torch.rand(len(y)) < flips)
    channels = torch.stack([colour, ~colour], 1)[..., None]
    return Coloured(
        (images[:, None, ::2, ::2].flatten(2) * channels).flatten(1) / 255, y.long(), colour.long()
    )


def perceptron(seed: int, width: int = 256) -> nn.Sequential:
    torch.manual_seed(seed)
    hidden = nn.Linear(392, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(width, 1))


def slope(logits: Tensor, y: Tensor) -> Tensor:
    """Return the derivative of each row's loss in a scale on the logits."""
    return (logits.sigmoid() - y) * logits


def published_irm(train: Coloured, seed: int) -> nn.Module:
    """IRMv1 with the tuned settings of Arjovsky et al. (2019): full batches, and a late, heavy penalty."""
    module, y = perceptron(seed, 390), train.y.float()
    for parameter in module.parameters():
        (nn.init.xavier_uniform_ if parameter.ndim > 1 else nn.init.zeros_)(parameter)
    optimizer = torch.optim.Adam(module.parameters(), 4.9e-4)
    for step in range(501):
        logits, strength = module(train.x)[:, 0], 1 if step < 190 else 91_257
        slopes = slope(logits, y).view(2, -1).mean(1)  # each half is an environment
        decay = 1.1e-3 * sum(one.square().sum() for one in module.parameters())
        fit = nn.functional.binary_cross_entropy_with_logits(logits, y) + decay
        optimizer.zero_grad()
        (fit / strength + slopes.square().mean()).backward()
        optimizer.step()
    return module


def measure(name: str, seed: int, timed: bool, **sets: Coloured) -> dict[str, Any]:
    train = sets["train"]
    if name.startswith("IRM"):
        module = published_irm(train, seed)
        return {key: np.mean(((module(x)[:, 0] > 0) == y).numpy()) for key, (x, y, _) in sets.items()}
    model = EIILClassifier(perceptron(seed), random_state=seed, epochs=5).set_params(**METHODS[name])
    model.fit(train.x, train.y, torch.zeros_like(train.y) if name == "ERM" else None)
    shares = {key: model.score(x, y) for key, (x, y, _) in sets.items()}
    if name != "ERM":
        shares["agreement"] = np.mean(model.environments_ == (train.colour != train.y).numpy())
    elif timed:
        time_inference(model.module_(train.x).detach()[:, 0], train.y)
    return shares


def run(names: list[str], noise: float, seed: int, data_dir: str | None) -> list[dict[str, Any]]:
    mnist = MNIST(data_directory(data_dir))
    torch.manual_seed(seed)
    # MNIST's even and odd rows differ in handwriting, which would tell a network the environment.
    flips = torch.tensor([0.2, 0.1]).repeat_interleave(25_000)
    train = coloured(mnist.data[:50_000], mnist.targets[:50_000], noise, flips)
    test = coloured(mnist.data[50_000:], mnist.targets[50_000:], noise, 0.9)
    rows = []
    for name in names:
        shares = measure(name, seed, not seed and noise == 0.25, train=train, test=test)
        rows.append({"method": name, "noise": noise} | {key: 100 * share for key, share in shares.items()})
    return rows


def time_inference(logits: Tensor, y: Tensor) -> None:
    g = slope(logits, y).double()
    for method in ("exact", "gradient"):
        start = time.process_time()
        q = infer_environments(logits, y, method=method)
        seconds = time.process_time() - start
        print(f"{method}: {seconds:.4f} s, objective {g[q == 1].sum() ** 2 + g[q == 0].sum() ** 2:.6g}")


def draw(table: pd.DataFrame, path: Path) -> None:
    import matplotlib.pyplot as plt

    figure, axes = plt.subplots(1, 3, figsize=(10, 3), layout="constrained", sharey=True)
    titles = {"train": "Training accuracy", "test": "Test accuracy", "agreement": "Environments match colour"}
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        table[column].unstack("method").plot(ax=ax, marker="o", title=title, legend=column == "train")
        ax.set(xlabel="Label noise", ylabel="%")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--sweep", type=Path, metavar="PNG", help="vary the label noise, and draw that here")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    options = parser.parse_args()
    names = ["ERM", "EIIL, IRM"] if options.sweep else options.methods
    noises = [0, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3] if options.sweep else [0.25]
    rows = [
        r for noise in noises for s in range(options.seeds) for r in run(names, noise, s, options.data_dir)
    ]
    table = pd.DataFrame(rows).groupby(["method", "noise"], sort=False)
    print(table.agg(["mean", "std"]).round(1).to_string())
    if options.sweep:
        draw(table.mean(), options.sweep)


if __name__ == "__main__":
    main()
