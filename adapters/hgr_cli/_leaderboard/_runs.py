"""Run fits in parallel, and keep each finished one so that an interrupted leaderboard resumes."""

import json
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from hgr_cli._leaderboard._algorithms import Setup, hgr, hgr_reduction
from hgr_cli._leaderboard._learner import shared_learner
from hgr_cli._leaderboard._registry import Method
from hgr_cli._leaderboard._tasks import Task
from hgr_cli._signals import exit_if_signalled
from hgr_plugins.audit import write_together
from hgr_plugins.exceptions import FairnessWarning, UnreachableBoundError
from hgr_plugins.fairness import read_criterion

# The points of HGR's curve in the picture and in the frontier's file.
_FRONTIER_BOUNDS = (0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.13, 0.16, 0.2, 1)
_SLOW_IMPORTS = {"OxonFair": "oxonfair", "fairret": "torch._dynamo"}  # kept out of a fit's time


class Job(NamedTuple):
    """One fit. HGR needs only one for all its ``strengths``, and some peers only one for all ``criteria``."""

    method: str
    criteria: tuple[str, ...]
    strengths: tuple[float, ...]
    seed: int


def run_all(
    task: Task, work: dict[Job, Method], saved: Path, jobs: int, scheduler: str | None
) -> list[dict[str, Any]]:
    """Return each job's ``rows``, ``frontier`` and ``notes``.

    Each finished job leaves a file in the folder ``saved``. This process writes it, since Dask's workers may
    have other disks, to which ``joblib.Memory`` would write.
    """
    context = joblib.hash([metadata.version("hgr-plugins"), task.fingerprint()])
    files = {
        job: saved / f"{joblib.hash([context, repr((job, work[job].fingerprint))])}.json" for job in work
    }
    results = {job: result for job, file in files.items() if (result := _saved_result(file))}
    ours = [job for job, method in work.items() if method.fit is hgr]
    # Ours first. Then the slow peers, so that no worker is left alone with one at the end.
    waiting = [job for job in work if job not in results]
    waiting.sort(key=lambda job: (job not in ours, not work[job].slow))
    encoded = task.coded_features()
    calls = [joblib.delayed(_try_run)(job, work[job], task, encoded) for job in waiting]
    with _backend(scheduler):
        pending = joblib.Parallel(-1 if scheduler else jobs, return_as="generator_unordered", batch_size=1)
        with closing(pending(calls)) as done:  # which ends the workers, if this loop is interrupted
            progress = tqdm(done, "Fitting", len(work), leave=False, unit="fit", initial=len(results))
            for job, result in progress:
                exit_if_signalled()  # a fit that the signal cut short is no result
                results[job] = result
                if job in ours and results.keys() >= set(ours) and any(work[one].slow for one in waiting):
                    tqdm.write(_early_summary([row for one in ours for row in results[one]["rows"]]))
                if result["rows"][0]["status"] == "ok":
                    write_together(saved, {files[job].name: json.dumps(result).encode()})
    return [results[job] | {"file": files[job]} for job in work]


def _early_summary(rows: list[dict[str, Any]]) -> str:
    """Describe HGR's results, to print while the slow peers still run."""
    means = pd.DataFrame(rows).groupby(["method", "strength"], sort=False)[["accuracy", "gap"]].mean()
    return "".join(
        f"{method} at max_gap={bound:g}: accuracy {accuracy:.3f}, gap {gap:.3f}. The peers follow.\n"
        for (method, bound), accuracy, gap in means.itertuples()
    )


def _saved_result(file: Path) -> dict[str, Any] | None:
    """Return a fit's result, or None if it must be run: a crash or a full disk can leave a file in part."""
    try:
        result = json.loads(file.read_bytes())
        return {part: result[part] for part in ("rows", "frontier", "notes")}
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        return None


def renew_workers() -> None:
    """End the workers that joblib keeps between runs, which hold a user's modules as first imported."""
    get_reusable_executor(reuse=True).shutdown()


@contextmanager
def _backend(scheduler: str | None) -> Iterator[None]:
    """Send joblib's work to a Dask cluster, if there is a ``scheduler``."""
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


def _try_run(job: Job, method: Method, task: Task, encoded: pd.DataFrame) -> tuple[Job, dict[str, Any]]:
    """Run a job. If it raises, its rows get the error as their status, and no scores."""
    try:
        return job, _run(job, method, task, encoded)
    except (Exception, SystemExit) as error:  # a method's failure is one of the results
        # A peer would return a model that misses the bound, so our refusal to do so does not fail the run.
        refused = isinstance(error, UnreachableBoundError) and method.fit is hgr_reduction
        outcome = "refused" if refused else "failed"
        reason = f"{outcome}: {type(error).__name__}: {' '.join(str(error).split()):.200}"
        unknown = dict.fromkeys(["accuracy", "balanced_accuracy", "gap", "fit_seconds"], np.nan)
        rows = [row | unknown | {"status": reason} for row in _row_keys(job)]
        return job, {"rows": rows, "frontier": [], "notes": []}


def _row_keys(job: Job) -> list[dict[str, Any]]:
    """Return the identifying columns of each row that a job adds to the results."""
    return [
        {"criterion": criterion, "method": job.method, "strength": strength, "seed": job.seed}
        for criterion in job.criteria
        for strength in job.strengths
    ]


def _run(job: Job, method: Method, task: Task, encoded: pd.DataFrame) -> dict[str, Any]:
    """Fit one method on one split, and score it on the test rows."""
    train, test = task.split(job.seed, None if method.one_hot else encoded)
    learner = shared_learner(len(train.labels), list(encoded.select_dtypes("category")), job.seed)
    criterion, strength = read_criterion(job.criteria[0]), job.strengths[-1]  # of several bounds, the loosest
    if job.method in _SLOW_IMPORTS:
        import_module(_SLOW_IMPORTS[job.method])  # before the clock starts

    with threadpool_limits(1), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        start = time.perf_counter()
        fitted = method.fit(Setup(task, criterion, strength, learner, job.seed), train)
        models = _at_bounds(fitted, job.strengths[:-1]) | {strength: fitted}
        cost = {"fit_seconds": (time.perf_counter() - start) / len(models), "status": "ok"}
        notes = [str(warning.message) for warning in caught if issubclass(warning.category, FairnessWarning)]
        predicted = {key: model.predict(test.copy(deepcopy=True)) for key, model in models.items()}
        rows = [
            row | task.score(test, predicted[row["strength"]], read_criterion(row["criterion"])) | cost
            for row in _row_keys(job)
            if row["strength"] in models
        ]
        curve = _at_bounds(fitted, sorted({strength, *_FRONTIER_BOUNDS}) if method.fit is hgr else [])
        frontier = [
            {"seed": job.seed, "max_gap": float(bound)} | task.score(test, model.predict(test), criterion)
            for bound, model in curve.items()
        ]
    return {"rows": rows, "frontier": frontier, "notes": notes if method.fit is hgr else []}


def _at_bounds(fitted: Any, bounds: Iterable[float]) -> dict[float, Any]:
    """Return HGR's rule at each of the bounds that some rule meets."""
    models = {}
    for bound in bounds:
        with suppress(UnreachableBoundError):
            models[bound] = fitted.at(max_gap=bound)
    return models
