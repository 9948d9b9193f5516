"""The time of a step against ERM's, on DomainBed's own network. The algorithms take turns on each batch."""

import argparse
import time

import pandas as pd
import torch
from domainbed import algorithms, datasets, hparams_registry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=384, help="the default covers the search and two audits")
    steps = parser.parse_args().steps
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(0)
    data = datasets.ColoredMNIST(None, [2], {})
    entrants = {
        "ERM": ("ERM", {}),
        "HGRSufficiency": ("HGRSufficiency", {}),
        "soft_hgr": ("HGRSufficiency", {"hgr_objective": "soft_hgr"}),
        "MISufficiency": ("MISufficiency", {}),
    }
    models = {
        label: algorithms.get_algorithm_class(name)(
            data.input_shape, 2, 2, hparams_registry.default_hparams(name, "ColoredMNIST") | changes
        ).to(device)
        for label, (name, changes) in entrants.items()
    }
    rows = []
    for step in range(steps):
        batches = [
            tuple(part.to(device) for part in data[d][torch.randint(len(data[d]), (64,))]) for d in (0, 1)
        ]
        row = {"phase": models["HGRSufficiency"].learner.phase}
        # The two penalties cost the same at every step, so a few steps measure them.
        for label in list(models)[: None if 5 <= step < 25 else 2]:
            start = time.perf_counter()
            models[label].update(batches)
            row[label] = time.perf_counter() - start
        rows.append(row)
    times = pd.DataFrame(rows)
    for label in list(models)[1:]:
        for phase, part in times.dropna(subset=label).groupby("phase", sort=False):
            ratio = part[label].sum() / part["ERM"].sum()
            print(f"{label}, {phase}, {len(part)} steps: {ratio:.2f} × ERM's {part['ERM'].mean():.3f} s")


if __name__ == "__main__":
    main()
