"""Real domains as features, through DomainBed's own ``train``, with nothing planted and with a planted cue.

The planted cue is a random direction in PACS's features, of a given length in standard deviations of one
feature. It agrees with the class in 95%, 90% and 80% of the training domains, and in 10% of the test domain.
Finished runs are kept and not repeated.
"""

import argparse
import warnings
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from host_runs import finished_run, host_script, read_run
from sklearn.metrics import adjusted_rand_score

from hgr_plugins.datasets import data_directory
from hgr_plugins.shortcuts import find_shortcut

ALGORITHMS = ["ERM", "CORAL", "HGRSeparation", "HGRSufficiency", "MCW"]
RATES = [0.95, 0.9, 0.8]
Arrays = dict[str, Any]
Results = Iterator[dict[str, Any]]


def features(name: str) -> Arrays:
    if name == "amazon":
        from text_data import reviews

        return dict(zip(("x", "y", "domain"), reviews(), strict=True))
    with np.load(data_directory() / "embeddings" / f"{name}.npz") as file:
        return {"x": file["x"].astype(np.float32), "y": file["y"], "domain": file["domain"]}


def subset(data: Arrays, kept: np.ndarray) -> Arrays:
    return {name: values[kept] for name, values in data.items()}


def searched(data: Arrays, held_out: int, seed: int) -> tuple[Any, Arrays]:
    """Search four fifths of the training domains' rows, as the host would give them."""
    trained = data["domain"] != np.unique(data["domain"])[held_out]
    rows = subset(data, trained & (np.random.default_rng(seed).random(len(trained)) < 0.8))
    return find_shortcut(rows["x"], rows["y"], domains=rows["domain"]), rows


def with_cue(n_classes: int, length: float, held_out: int, seed: int) -> Arrays:
    """Draw some of PACS's classes, and add a cue that has a value for each."""
    data, random = features("pacs"), np.random.default_rng([seed, held_out])
    data = subset(data, np.isin(data["y"], random.choice(np.unique(data["y"]), n_classes, replace=False)))
    y, d = (pd.factorize(data[name], sort=True)[0] for name in ("y", "domain"))
    agrees = random.random(len(y)) < np.insert(RATES, held_out, 0.1)[d]
    cue = np.where(agrees, y, (y + random.integers(1, n_classes, len(y))) % n_classes)
    effects = random.normal(size=(n_classes, data["x"].shape[1]))
    effects *= length * np.sqrt(data["x"].var(axis=0).mean() / 2) / np.linalg.norm(effects, axis=1)[:, None]
    return data | {"x": data["x"] + effects[cue], "cue": cue}


def trained(name: str, data: Arrays, held_out: int, seed: int, options: argparse.Namespace) -> Results:
    if not (file := options.output_dir / f"{name}.npz").exists():
        np.savez(file, **data)
    for algorithm in options.algorithms:
        flags = {"dataset": "Embeddings", "data_dir": file, "test_envs": held_out, "steps": options.steps}
        folder = options.output_dir / f"{name}-{options.steps}" / f"{algorithm}-{held_out}-{seed}"
        records, chosen = read_run(finished_run(folder, seed, algorithm=algorithm, **flags))
        last = 100 * records[-1][f"env{held_out}_in_acc"]
        seconds = np.diff([-1, *(one["step"] for one in records)]) @ [one["step_time"] for one in records]
        scores = {"selected": chosen["test"], "last": last, "seconds": seconds}
        yield {"algorithm": algorithm, **scores, "found": records[-1].get("offset", 0) > 0}


def false_finds(seed: int, options: argparse.Namespace) -> Results:
    for name in options.data:
        data = features(name)
        for held_out in range(len(np.unique(data["domain"]))):
            yield {"case": name, "found": searched(data, held_out, seed)[0].status == "found"}
    pacs = features("pacs")
    for number, pair in enumerate(combinations(np.unique(pacs["y"]), 2)):
        shortcut = searched(subset(pacs, np.isin(pacs["y"], pair)), (number + seed) % 4, seed)[0]
        yield {"case": "pairs of PACS's classes", "found": shortcut.status == "found"}


def accuracy(seed: int, options: argparse.Namespace) -> Results:
    for name in options.data:
        data = features(name)
        for held_out, domain in enumerate(np.unique(data["domain"])):
            for row in trained(name, data, held_out, seed, options):
                yield from ({"case": f"{name}: {part}", **row} for part in (domain, "mean"))


def planted(seed: int, options: argparse.Namespace) -> Results:
    for n_classes, length, held_out in ((k, size, d) for k in (2, 7) for size in (4, 8) for d in range(4)):
        data = with_cue(n_classes, length, held_out, seed)
        shortcut, rows = searched(data, held_out, seed)
        right = adjusted_rand_score(rows["cue"], shortcut.cues) > 0.8
        for row in trained(f"cue-{n_classes}-{length}-{held_out}-{seed}", data, held_out, seed, options):
            yield {"case": f"{n_classes} classes, length {length}", **row, "right cue": right}


def main() -> None:
    tables = {table.__name__: table for table in (false_finds, accuracy, planted)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=tables)
    parser.add_argument("--data", nargs="+", default=["pacs", "office_surf", "amazon"])
    parser.add_argument("--algorithms", nargs="+", default=ALGORITHMS)
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[100, 101, 102], help="design used lower ones"
    )
    parser.add_argument("--steps", type=int, default=1001)
    parser.add_argument("--output-dir", type=Path, default=Path("hgr-results/real-domains"))
    options = parser.parse_args()
    options.output_dir.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", UserWarning)  # of unclear cues, which are counted as not found
    results = pd.DataFrame(row for seed in options.seeds for row in tables[options.table](seed, options))
    means = results.groupby([name for name in ("case", "algorithm") if name in results]).mean()
    print(means.reset_index().to_markdown(index=False, floatfmt=".2f"))
    for name in options.data if options.table == "accuracy" else []:
        host_script("collect_results", ["--input_dir", options.output_dir / f"{name}-{options.steps}"], False)


if __name__ == "__main__":
    main()
