"""Run every entrant on the same splits, and report AIF360's scores."""

import os
import time
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hgr_cli._entrants import Adversarial, Entrant, Terms, entrants, hgr
from hgr_cli._report import Report
from hgr_cli._tasks import GAP_METRICS, Task, load_task
from hgr_plugins import FairnessWarning
from hgr_plugins.fairness._features import TableEncoder
from hgr_plugins.fairness._posteriors import default_learner

_FRONTIER_BOUNDS = (0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.13, 0.16, 0.2, 1)


class Run(NamedTuple):
    """One entrant's result on one split. Only HGR has a frontier."""

    row: dict[str, Any]
    frontier: list[dict[str, float]]
    notes: list[str]


def leaderboard(
    dataset: str,
    data_dir: Path | None,
    criterion: str,
    max_gap: float,
    seeds: int,
    jobs: int,
    output_dir: Path,
) -> None:
    """Print the table, and write it with a picture of the frontier."""
    task = load_task(dataset, data_dir)
    output_dir.mkdir(parents=True, exist_ok=True)
    if not os.access(output_dir, os.W_OK):
        raise PermissionError(f"--output-dir {output_dir} is not writable.")
    algorithms, notes = entrants(criterion)
    if task.n_incomplete:
        notes.insert(0, f"As in AIF360, {task.n_incomplete:,} rows with a missing value are left out.")

    calls = [
        delayed(_run)(name, entrant, task, criterion, max_gap, seed)
        for seed in range(seeds)
        for name, entrant in algorithms.items()
    ]
    pending = Parallel(n_jobs=jobs, return_as="generator")(calls)
    runs = list(tqdm(pending, total=len(calls), desc="Fitting", unit="fit", leave=False))
    notes += [f"Warning on split 0: {note}" for run in runs[: len(algorithms)] for note in run.notes]

    report = Report(
        title=f"{dataset}: {criterion} by {task.attribute}, max_gap={max_gap:g}",
        method=(
            f"Test scores by AIF360, mean ± s.d. of {seeds} split(s) of {len(task.features):,} rows. "
            f"Gap: {'the larger of ' * (criterion != 'independence')}"
            f"{' and '.join(f'|{name}|' for name in GAP_METRICS[criterion])}."
        ),
        criterion=criterion,
        rows=pd.DataFrame([run.row for run in runs]),
        frontier=pd.DataFrame([point for run in runs for point in run.frontier]),
        notes=notes,
    )
    print(report.text())
    print("\nWrote", *report.write(output_dir / f"{dataset}-{criterion}"), sep="\n  ")


def _run(name: str, entrant: Entrant, task: Task, criterion: str, max_gap: float, seed: int) -> Run:
    # The network needs one-hot columns. Boosting reads the same categories as codes, several times faster.
    encoded = TableEncoder(task.features, None).transform(task.features)
    assert isinstance(encoded, pd.DataFrame)
    train, test = task.split(seed, None if entrant is Adversarial else encoded)
    learner = default_learner(len(train.labels)).set_params(
        categorical_features=list(encoded.select_dtypes("category")), random_state=seed
    )

    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        start = time.perf_counter()
        fitted = entrant(Terms(task, criterion, max_gap, learner, seed), train)
        seconds = time.perf_counter() - start
        notes = [str(warning.message) for warning in caught if warning.category is FairnessWarning]
        scores = task.score(test, fitted.predict(test), criterion)
        frontier = [
            {"seed": seed, "max_gap": bound}
            | task.score(test, fitted.at(max_gap=bound).predict(test), criterion)
            for bound in (np.unique([max_gap, *_FRONTIER_BOUNDS]) if entrant is hgr else [])
        ]
    return Run({"method": name, "seed": seed} | scores | {"fit_seconds": seconds}, frontier, notes)
