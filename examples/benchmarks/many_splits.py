"""HGR's defaults on many splits. Three splits cannot tell a bias in the held-out gap from its noise."""

import argparse
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
from joblib import Parallel, delayed

from hgr_cli import Setup, hgr, load_task
from hgr_plugins.fairness import read_criterion

BOUNDS = {"independence": 0.01, "separation": 0.02}


def one_split(dataset: str, criterion: str, seed: int, data_dir: Path | None) -> list[dict[str, Any]]:
    warnings.simplefilter("ignore")
    task, asked = load_task(dataset, data_dir), read_criterion(criterion)
    train, test = task.split(seed)
    fitted = hgr(Setup(task, asked, BOUNDS[criterion], None, seed), train)
    return [
        {"data": dataset, "criterion": criterion, "max_gap": bound}
        | task.score(test, fitted.at(max_gap=bound).predict(test), asked)
        for bound in (BOUNDS[criterion], 1)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--datasets", nargs="+", default=["adult", "compas", "german"])
    options = parser.parse_args()
    runs = Parallel(n_jobs=2)(
        delayed(one_split)(dataset, criterion, seed, options.data_dir)
        for dataset in options.datasets
        for criterion in BOUNDS
        for seed in range(100, 130)
    )
    rows = pd.DataFrame([row for run in runs for row in run])
    table = rows.groupby(["data", "criterion", "max_gap"], sort=False).agg(
        accuracy=("accuracy", "mean"),
        accuracy_sd=("accuracy", "std"),
        gap=("gap", "mean"),
        gap_sd=("gap", "std"),
    )
    print(table.reset_index().to_markdown(index=False, floatfmt=".4f"))


if __name__ == "__main__":
    main()
