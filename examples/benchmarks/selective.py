"""Selective classification: the two areas of the thesis's Table 5.2, for each way of training."""

import argparse
import sys
from typing import Any

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from selective_data import Split, adult, celeba, celeba64, civil_comments, hatexplain
from sklearn.isotonic import IsotonicRegression
from torch import nn

from hgr_plugins.fairness import CoverageDisplay, MarginDisplay, coverage_curves, selective_areas
from hgr_plugins.neural import NeuralFairClassifier

# The thesis's strength is 0.7, on the hidden layer.
METHODS: dict[str, dict[str, Any]] = {
    "cross-entropy": {"strength": 0},
    "group DRO": {"penalty": "group_dro"},
    "MI bound": {"penalty": "mi_bound", "penalize": "features", "strength": 0.7},
    "HGR": {"strength": 0.7},
    "HGR, strength 10": {"strength": 10},
}
DATA = {one.__name__: one for one in (adult, celeba, celeba64, hatexplain)}
MIN_COVERAGE = 0.19  # as in the replication by Peters et al.


def calibrate_by_group(model: NeuralFairClassifier, train: Split, test: Split) -> np.ndarray:
    """Make the scores sufficient after training. Unlike the rest, this needs the attribute at prediction."""
    known, scores = (model.predict_proba(split.X)[:, 1] for split in (train, test))
    for group in np.unique(test.d):
        curve = IsotonicRegression(out_of_bounds="clip").fit(
            known[train.d == group], train.y[train.d == group]
        )
        scores[test.d == group] = curve.predict(scores[test.d == group])
    return scores


def network(options: argparse.Namespace, train: Split) -> dict[str, Any]:
    if options.dataset == "civilcomments":
        return {
            "module": nn.Sequential(nn.Linear(train.X.shape[1], 80), nn.ReLU(), nn.Linear(80, 2)),
            "lr": 1e-3,
        }
    if options.dataset == "celeba":
        from torchvision.models import resnet50

        module = resnet50(weights=None if options.untrained else "IMAGENET1K_V1")
        module.fc = nn.Linear(module.fc.in_features, 2)
        return {"module": module, "lr": 1e-4, "batch_size": 128, "epochs": 10, "verbose": True}
    return {}


def draw(scores: dict[str, np.ndarray], test: Split, path: str) -> None:
    """The thesis's Figures 5-6 to 5-8 and B-1, with a column for each way of training."""
    figure = Figure(figsize=(2.6 * len(scores), 6.5), layout="constrained")
    columns = figure.subplots(3, len(scores), sharey="row", squeeze=False).T
    for axes, (name, proba) in zip(columns, scores.items(), strict=True):
        CoverageDisplay.from_predictions(
            test.y, proba, sensitive_features=test.d, axes=axes[:2], min_coverage=MIN_COVERAGE
        )
        MarginDisplay.from_predictions(test.y, proba, sensitive_features=test.d, ax=axes[2])
        axes[0].set_title(name)
    figure.savefig(path, dpi=75)


def main(arguments: list[str] | None = None) -> pd.DataFrame:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", choices=[*DATA, "civilcomments"], default="adult")
    parser.add_argument("--data-dir")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--epochs", type=int, help="by default 20, or 10 for CelebA")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--bert", default="google-bert/bert-base-uncased", help="a model's name or folder")
    parser.add_argument("--untrained", action="store_true", help="do not download ResNet-50's weights")
    parser.add_argument("--plot", metavar="FILE", help="draw the first seed's precisions and margins")
    options = parser.parse_args(arguments)
    if options.dataset == "civilcomments":
        train, test = civil_comments(options.data_dir, options.bert, options.device)
    else:
        train, test = DATA[options.dataset](options.data_dir)
    rows = []
    first: dict[str, np.ndarray] = {}
    for seed in range(options.seeds):
        torch.manual_seed(seed)
        shared = network(options, train) | ({"epochs": options.epochs} if options.epochs else {})
        for name in options.methods:
            model = NeuralFairClassifier(
                criterion="sufficiency", random_state=seed, device=options.device, **shared, **METHODS[name]
            ).fit(*train)
            scores = {name: model.predict_proba(test.X)}
            if name == "cross-entropy":
                scores["calibrated by group"] = calibrate_by_group(model, train, test)
            first = first if seed else first | {name: scores[name]}
            for label, proba in scores.items():
                curves = coverage_curves(test.y, proba, sensitive_features=test.d, min_coverage=MIN_COVERAGE)
                rows.append({"method": label} | selective_areas(curves)._asdict())
                print(rows[-1], file=sys.stderr)
    table = pd.DataFrame(rows).groupby("method", sort=False).agg(["mean", "sem"])
    print(table.to_markdown(floatfmt=".3f"))
    if options.plot:
        draw(first, test, options.plot)
    return table


if __name__ == "__main__":
    main()
