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
    "IRM, true environments": {
        "strength": 1e5,
        "validation_fraction": None,
        "batch_size": 2000,
        "epochs": 20,
    },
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


def fit(name: str, train: Coloured, seed: int) -> EIILClassifier:
    torch.manual_seed(seed)
    module: nn.Module = nn.Sequential(
        nn.Linear(392, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 1)
    )
    if name.startswith("IRM"):  # as published, the penalty starts after some plain training
        module = fit("ERM", train, seed).module_
    known = {"ERM": torch.zeros_like(train.y), "IRM, true environments": torch.arange(len(train.y)) % 2}
    model = EIILClassifier(module, random_state=seed, epochs=5).set_params(**METHODS[name])
    return model.fit(train.x, train.y, known.get(name))


def run(names: list[str], noise: float, seed: int, data_dir: str | None) -> list[dict[str, Any]]:
    mnist = MNIST(data_directory(data_dir))
    torch.manual_seed(seed)
    train = coloured(mnist.data[:50_000], mnist.targets[:50_000], noise, torch.tensor([0.2, 0.1] * 25_000))
    test = coloured(mnist.data[50_000:], mnist.targets[50_000:], noise, 0.9)
    rows = []
    for name in names:
        model = fit(name, train, seed)
        shares = {"train": model.score(train.x, train.y), "test": model.score(test.x, test.y)}
        if name.startswith("EIIL"):
            shares["agreement"] = np.mean(model.environments_ == (train.colour != train.y).numpy())
        rows.append({"method": name, "noise": noise} | {key: 100 * share for key, share in shares.items()})
        if name == "ERM" and not seed and noise == 0.25:
            time_inference(model.module_(train.x).detach()[:, 0], train.y)
    return rows


def time_inference(logits: Tensor, y: Tensor) -> None:
    g = ((logits.sigmoid() - y) * logits).double()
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
    options = parser.parse_args()
    names = list(METHODS)[: 3 if options.sweep else None]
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
