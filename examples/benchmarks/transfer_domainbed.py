"""MCW on a DomainBed data set: one source network for each training domain, and a few test-domain rows."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from domainbed import algorithms, datasets, hparams_registry
from torch.utils.data import DataLoader, RandomSampler, Subset
from transfer import Features, comparison

from hgr_domainbed import load_featurizer


def train_source(dataset: Any, domain: int, hparams: dict[str, Any], steps: int, path: Path) -> None:
    """Train the host's ERM on one domain, without its script's evaluation, which takes longer on a CPU."""
    model = algorithms.ERM(dataset.input_shape, dataset.num_classes, 1, hparams)
    sampler = RandomSampler(dataset[domain], num_samples=steps * hparams["batch_size"])
    for batch in DataLoader(dataset[domain], hparams["batch_size"], sampler=sampler):
        model.update([batch])
    path.parent.mkdir(parents=True, exist_ok=True)
    saved = {"input_shape": dataset.input_shape, "hparams": hparams, "dict": model.state_dict()}
    torch.save({f"model_{key}": value for key, value in saved.items()}, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="RotatedMNIST", choices=datasets.DATASETS)
    parser.add_argument("--data-dir")
    parser.add_argument("--test-env", type=int, default=0)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--draws", type=int, default=40)
    parser.add_argument(
        "--sources",
        type=Path,
        default=Path("hgr-results/sources"),
        help="holds <dataset>/<domain>/model.pkl, from the host's script; missing ones are trained",
    )
    options = parser.parse_args()
    torch.manual_seed(0)
    hparams = hparams_registry.default_hparams("ERM", options.dataset)
    dataset = datasets.get_dataset_class(options.dataset)(options.data_dir, [options.test_env], hparams)
    target = dataset[options.test_env]
    batches = list(DataLoader(Subset(target, torch.randperm(len(target))[:1500].tolist()), 64))
    parts = []
    for domain in sorted(set(range(len(dataset))) - {options.test_env}):
        path = options.sources / options.dataset / str(domain) / "model.pkl"
        if not path.exists():
            train_source(dataset, domain, hparams, options.steps, path)
        source = load_featurizer(path).requires_grad_(False)
        parts.append(np.vstack([source(x) for x, _ in batches]))
    pool = Features(parts, np.concatenate([y for _, y in batches]))
    table = {shots: comparison(pool, None, shots, options.draws) for shots in (1, 5, 20, 100)}
    print(pd.DataFrame(table).to_markdown(floatfmt=".2f"))


if __name__ == "__main__":
    main()
