"""Worst-group accuracy when the background gives the label away in 95% of the training images."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from selective_data import Photos, Split
from torch import nn
from torchvision import models
from torchvision.datasets import MNIST

from hgr_plugins.datasets import data_directory
from hgr_plugins.generalization import EIILClassifier


def planted(data_dir: str | None) -> tuple[Split, Split]:
    """Digits below five or not, drawn on CIFAR-10's ships and planes, or on its deer and frogs."""
    mnist, random = MNIST(data_directory(data_dir)), np.random.default_rng(0)
    splits = []
    with np.load(data_directory(data_dir) / "ood.npz") as cifar:
        for part, rows, agreement in (("train", slice(20_000), 0.95), ("test", slice(-4000, None), 0.5)):
            y = (mnist.targets[rows] < 5).numpy()
            d = y ^ (random.random(len(y)) > agreement)
            kinds = [np.flatnonzero(np.isin(cifar[f"cifar10_{part}_y"], kind)) for kind in ((4, 6), (0, 8))]
            chosen = np.where(d, *(random.choice(kind, len(y)) for kind in reversed(kinds)))
            photos = torch.tensor(cifar[f"cifar10_{part}_x"][chosen, 2:-2, 2:-2]).permute(0, 3, 1, 2) / 255
            ink = mnist.data[rows, None] / 255
            splits.append(Split(2 * (ink + (1 - ink) * photos).contiguous() - 1, y, d))
    return splits[0], splits[1]


def waterbirds(data_dir: str | None) -> tuple[Split, Split]:
    """From ``waterbirds/metadata.csv`` and the images that it names."""
    folder = data_directory(data_dir) / "waterbirds"
    table = pd.read_csv(folder / "metadata.csv")
    train, test = (
        Split(
            Photos([Path(folder, name) for name in rows["img_filename"]]), *rows[["y", "place"]].to_numpy().T
        )
        for rows in (table[table["split"] == part] for part in (0, 2))
    )
    return train, test


def network(options: argparse.Namespace) -> tuple[nn.Module, dict[str, Any]]:
    if options.dataset == "waterbirds":
        resnet = models.resnet50(weights=None if options.untrained else "IMAGENET1K_V1")
        resnet.fc = nn.Linear(2048, 2)
        return resnet, {"lr": 1e-5, "batch_size": 32, "reference_epochs": 1}
    layers = (nn.Conv2d(3, 16, 5, 2), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Flatten())
    return nn.Sequential(*layers, nn.Linear(800, 64), nn.ReLU(), nn.Linear(64, 2)), {"lr": 2e-3}


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", choices=["planted", "waterbirds"], default="planted")
    parser.add_argument("--data-dir")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--untrained", action="store_true", help="do not download ResNet-50's weights")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    options = parser.parse_args(arguments)
    train, test = (planted if options.dataset == "planted" else waterbirds)(options.data_dir)
    methods: dict[str, Any] = {
        "ERM": ({"strength": 0, "validation_fraction": None}, np.zeros(len(train.y))),
        "EIIL, group DRO": ({"learner": "group_dro"}, None),
        "group DRO, true groups": ({"learner": "group_dro"}, train.d != train.y),
    }
    rows = []
    for seed in range(options.seeds):
        torch.manual_seed(seed)
        module, settings = network(options)
        settings |= {"epochs": options.epochs, "device": options.device, "random_state": seed}
        for name, (choices, environments) in methods.items():
            model = EIILClassifier(module, **settings, **choices).fit(train.X, train.y, environments)
            right = 100 * pd.Series(model.predict(test.X) == test.y)
            rows.append(
                {"method": name, "mean": right.mean(), "worst": right.groupby([test.y, test.d]).mean().min()}
            )
    table = pd.DataFrame(rows).groupby("method", sort=False).agg(["mean", "std"])
    print(table.round(1).to_string())
    return table


if __name__ == "__main__":
    main()
