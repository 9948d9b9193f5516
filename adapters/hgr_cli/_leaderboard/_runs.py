"""Run fits in parallel, and keep each finished one so that an interrupted leaderboard resumes."""

import json
import time
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hgr_cli._leaderboard._algorithms import Terms, hgr
from hgr_cli._leaderboard._learner import shared_learner
from hgr_cli._leaderboard._registry import Entry
from hgr_cli._leaderboard._tasks import Task
from hgr_plugins._input.encoding import TableEncoder
from hgr_plugins.audit import write_together
from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness import read_criterion

_FRONTIER_BOUNDS = (0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.13, 0.16, 0.2, 1)
_SLOW_IMPORTS = {"OxonFair": "oxonfair", "fairret": "torch._dynamo"}


class Job(NamedTuple):
    """One fit. HGR needs only one for all its ``strengths``, and some peers only one for all ``criteria``."""

    method: str
    criteria: tuple[str, ...]
    strengths: tuple[float, ...]
    seed: int


def run_all(
    task: Task, work: dict[Job, Entry], journal: Path, jobs: int, scheduler: str | None
) -> list[dict[str, Any]]:
    """Return each job's ``rows``, ``frontier`` and ``notes``. Finished ones are read from ``journal``."""
    context = joblib.hash([metadata.version("hgr-plugins"), task.fingerprint()])
    files = {job: journal / f"{joblib.hash([context, repr(job)])}.json" for job in work}
    results = {job: result for job, file in files.items() if (result := _finished(file))}
    ours = [job for job, entry in work.items() if entry.entrant is hgr]
    # Ours first. Then the slow peers, so that no worker is left alone with one at the end.
    waiting = sorted(
        (job for job in work if job not in results), key=lambda job: (job not in ours, not work[job].slow)
    )
    # The networks need one-hot columns. Boosting reads the same categories as codes, several times faster.
    encoded: pd.DataFrame = TableEncoder(task.features, native=True, impute=False).transform(task.features)
    for name, column in encoded.select_dtypes(
        "category"
    ).items():  # AIF360 takes no missing code for a rare one
        encoded[name] = column.astype(float).fillna(len(column.cat.categories)).astype("category")
    calls = [joblib.delayed(_attempt)(job, work[job], task, encoded) for job in waiting]
    with _backend(scheduler):
        pending = joblib.Parallel(-1 if scheduler else jobs, return_as="generator_unordered", batch_size=1)
        with closing(pending(calls)) as done:  # which ends the workers, if this loop is interrupted
            for job, result in tqdm(
                done, "Fitting", len(work), leave=False, unit="fit", initial=len(results)
            ):
                results[job] = result
                if job in ours and results.keys() >= set(ours) and any(work[one].slow for one in waiting):
                    tqdm.write(_early_rows([row for one in ours for row in results[one]["rows"]]))
                if result["rows"][0]["status"] == "ok":
                    write_together(journal, {files[job].name: json.dumps(result).encode()})
    return [results[job] | {"file": files[job]} for job in work]


def _early_rows(rows: list[dict[str, Any]]) -> str:
    means = pd.DataFrame(rows).groupby(["method", "strength"], sort=False)[["accuracy", "gap"]].mean()
    return "".join(
        f"{method} at max_gap={bound:g}: accuracy {accuracy:.3f}, gap {gap:.3f}. The peers follow.\n"
        for (method, bound), accuracy, gap in means.itertuples()
    )


def _finished(file: Path) -> dict[str, Any] | None:
    """Return a fit's result, or None if it must be run: a crash or a full disk can leave a file in part."""
    try:
        result = json.loads(file.read_bytes())
        return {part: result[part] for part in ("rows", "frontier", "notes")}
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise ValueError("scheduler needs Dask. In the clone, run: pip install '.[dask]'") from error
    with Client(scheduler), joblib.parallel_config("dask") as config:
        # If the cluster has a single thread, joblib would run everything here instead.
        threads = config["backend"].effective_n_jobs
        config["backend"].effective_n_jobs = lambda n_jobs: max(threads(n_jobs), 2)
        yield


def _attempt(job: Job, entry: Entry, task: Task, encoded: pd.DataFrame) -> tuple[Job, dict[str, Any]]:
    try:
        return job, _run(job, entry, task, encoded)
    except Exception as error:  # a peer's failure is one of the results
        reason = f"failed: {type(error).__name__}: {' '.join(str(error).split()):.200}"
        unknown = dict.fromkeys(["accuracy", "balanced_accuracy", "gap", "fit_seconds"], np.nan)
        rows = [row | unknown | {"status": reason} for row in _blank_rows(job)]
        return job, {"rows": rows, "frontier": [], "notes": []}


def _blank_rows(job: Job) -> list[dict[str, Any]]:
    return [
        {"criterion": criterion, "method": job.method, "strength": strength, "seed": job.seed}
        for criterion in job.criteria
        for strength in job.strengths
    ]


def _run(job: Job, entry: Entry, task: Task, encoded: pd.DataFrame) -> dict[str, Any]:
    train, test = task.split(job.seed, None if entry.one_hot else encoded)
    learner = shared_learner(len(train.labels), list(encoded.select_dtypes("category")), job.seed)
    criterion, strength = read_criterion(job.criteria[0]), job.strengths[0]
    if job.method in _SLOW_IMPORTS:
        import_module(_SLOW_IMPORTS[job.method])  # before the clock starts

    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        start = time.perf_counter()
        fitted = entry.entrant(Terms(task, criterion, strength, learner, job.seed), train)
        models = {strength: fitted} | {bound: fitted.at(max_gap=bound) for bound in job.strengths[1:]}
        cost = {"fit_seconds": (time.perf_counter() - start) / len(models), "status": "ok"}
        notes = [str(warning.message) for warning in caught if issubclass(warning.category, FairnessWarning)]
        predicted = {key: model.predict(test.copy(deepcopy=True)) for key, model in models.items()}
        rows = [
            row | task.score(test, predicted[row["strength"]], read_criterion(row["criterion"])) | cost
            for row in _blank_rows(job)
        ]
        frontier = [
            {"seed": job.seed, "max_gap": bound}
            | task.score(test, fitted.at(max_gap=bound).predict(test), criterion)
            for bound in (np.unique([strength, *_FRONTIER_BOUNDS]) if entry.entrant is hgr else [])
        ]
    return {"rows": rows, "frontier": frontier, "notes": notes if entry.entrant is hgr else []}
