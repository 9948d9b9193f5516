"""CIFAR-10 against other images, on a frozen ResNet-18, beside pytorch-ood's detectors and by its AUROC.

The peers get the same inputs, head, optimiser and schedule, and all the rows; ours holds out a tenth.
"""

import argparse
from collections.abc import Callable
from typing import Any

import image_data
import numpy as np
import pandas as pd
import torch
from image_networks import backbone_features
from pytorch_ood.detector import KNN, EnergyBased, Mahalanobis, MaxSoftmax
from pytorch_ood.loss import OutlierExposureLoss
from pytorch_ood.metrics import OODMetrics
from torch import Tensor, nn

from hgr_plugins.datasets import data_directory
from hgr_pytorch_ood import HGRDetector

EXPOSED = 1800  # of the Tiny ImageNet images; the rest are the validation outliers
Scores = dict[str, Callable[[Tensor], Tensor]]


def load(options: argparse.Namespace) -> dict[str, Tensor]:
    with np.load(data_directory(options.data_dir) / "ood.npz") as arrays:
        images = {name.removesuffix("_x"): arrays[name] for name in arrays if name.endswith("_x")}
        data = {part: torch.tensor(arrays[f"cifar10_{part}_y"]).long() for part in ("train", "test")}
    if options.lsun:
        images["lsun"] = image_data.lsun(options.data_dir)
    data |= {name: torch.tensor(backbone_features("resnet18", 128, x)) for name, x in images.items()}
    tiny = data.pop("known_outliers")
    tiny = tiny[np.random.default_rng(0).permutation(len(tiny))]
    return data | {"known": tiny[:EXPOSED], "tiny": tiny[EXPOSED:]}


def peers(x: Tensor, y: Tensor, known: Tensor | None, seed: int) -> tuple[Scores, Callable[[Tensor], Any]]:
    torch.manual_seed(seed)
    spread = x.std(0).clamp(min=1e-6)
    network = nn.Sequential(nn.Linear(x.shape[1], 128), nn.ReLU(), nn.Linear(128, 10))
    epochs, steps = 20, -(-len(x) // 128)
    optimizer = torch.optim.AdamW(network.parameters(), 1e-3, weight_decay=4000 / len(x))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, epochs * steps)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).tensor_split(steps):
            batch, labels = x[rows], y[rows]
            if known is not None:
                batch = torch.cat([batch, known[torch.randint(len(known), rows.shape)]])
                labels = torch.cat([labels, torch.full_like(labels, -1)])
            optimizer.zero_grad()
            OutlierExposureLoss(alpha=0.5)(network(batch / spread), labels).backward()
            optimizer.step()
            schedule.step()
    network.requires_grad_(False)

    def hidden(x: Tensor) -> Tensor:
        return network[:-1](x / spread)

    def logits(x: Tensor) -> Tensor:
        return network[-1](hidden(x))

    scores: Scores = {
        "softmax": MaxSoftmax(logits),
        "energy": EnergyBased(logits),
        "energy of centred logits": EnergyBased(lambda x: logits(x) - logits(x).mean(1, keepdim=True)),
    }
    for name, encoder in (("head", hidden), ("ResNet", nn.Identity())):
        scores[f"Mahalanobis, {name}"] = Mahalanobis(encoder).fit_features(encoder(x), y)
        scores[f"50 neighbours, {name}"] = KNN(encoder, k=50).fit_features(encoder(x), y)
    return scores, lambda x: logits(x).argmax(1).numpy()


def ours(x: Tensor, y: Tensor, known: Tensor | None, seed: int, **settings: Any) -> tuple[Scores, Any]:
    if known is not None:
        x, y = torch.cat([x, known]), torch.cat([y, torch.full((len(known),), -1)])
    detector = HGRDetector(nn.Identity(), random_state=seed, **settings).fit_features(x, y)

    def scored_by(name: str) -> Callable[[Tensor], Tensor]:
        def score(x: Tensor) -> Tensor:
            detector.estimator.set_params(score_type=name)
            return detector(x)

        return score

    names = ["auto", "softmax", "energy", "cluster"]
    return {name: scored_by(name) for name in names}, detector.estimator.classify


def auroc(inliers: Tensor, outliers: Tensor) -> float:
    metrics = OODMetrics()
    metrics.update(inliers, torch.zeros(len(inliers), dtype=torch.long))
    metrics.update(outliers, torch.full((len(outliers),), -1))
    return 100 * metrics.compute()["AUROC"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--lsun", action="store_true", help="also test on LSUN's validation images")
    options = parser.parse_args()
    data, rows = load(options), []
    variants: dict[str, dict[str, Any]] = {"HGR": {}, "HGR, strength 1": {"strength": 1}}
    variants |= {f"HGR, {k} clusters": {"n_clusters": k} for k in (10, 200, 500)}
    for known in (None, data["known"]):
        if known is not None:
            variants["the thesis's loss"] = {"outlier_term": "thesis"}
        for seed in range(options.seeds):
            given = data["cifar10_train"], data["train"], known, seed
            models = {"peers": peers(*given)} | {name: ours(*given, **v) for name, v in variants.items()}
            for training, (scores, classify) in models.items():
                accuracy = 100 * np.mean(classify(data["cifar10_test"]) == data["test"].numpy())
                for name, score in scores.items():
                    usual = score(data["cifar10_test"])
                    row = {"exposed": known is not None, "training": training, "score": name}
                    row |= {
                        k: auroc(usual, score(data[k]))
                        for k in ("tiny", "svhn", "cifar100", "lsun")
                        if k in data
                    }
                    rows.append(row | {"accuracy": accuracy})
    table = pd.DataFrame(rows).groupby(["exposed", "training", "score"], sort=False)
    print(table.mean().reset_index().to_markdown(index=False, floatfmt=".2f"))
    print("\nMedian standard deviation over seeds:", table.std().median().round(2).to_dict())


if __name__ == "__main__":
    main()
