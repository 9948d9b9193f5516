"""Run every algorithm on the same splits, and report AIF360's scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from hgr_cli._leaderboard._algorithms import hgr
from hgr_cli._leaderboard._registry import Algorithm, Method, available_methods
from hgr_cli._leaderboard._report import Report, SweepReport
from hgr_cli._leaderboard._runs import Job, run_all
from hgr_cli._leaderboard._tasks import BinaryLabelDataset, Task, dataset_task, load_task, table_task
from hgr_plugins._utils.settings import check_count, check_non_negative
from hgr_plugins.audit import as_list, check_writable
from hgr_plugins.fairness import read_criterion

_DEFAULT_SAMPLE = 50_000  # rows; just enough to hold all of Adult


def leaderboard(
    dataset: Any = "adult",
    data_dir: str | Path | None = None,
    criterion: str | Sequence[str] = "independence",
    max_gap: float = 0.02,
    seeds: int = 5,
    jobs: int = 2,
    output_dir: str | Path = "hgr-results",
    *,
    sweep: bool = False,
    scheduler: str | None = None,
    only: Sequence[str] | None = None,
    algorithms: Mapping[str, Algorithm] | None = None,
    attribute: str | None = None,
    name: str = "custom",
    label: Any = None,
    positive: Any = None,
    privileged: Any = None,
    categorical: Any = (),
    ignore: Any = (),
    sample: int | None = None,
    slow_seeds: int | None = None,
    keep: Any = (),
) -> pd.DataFrame:
    """Print and write the tables of ``hgr leaderboard``, and return a row for each fit and criterion.

    Parameters
    ----------
    dataset : {"adult", "compas", "german", "acs_income", "hmda"}, DataFrame or BinaryLabelDataset
    data_dir, criterion, max_gap, seeds, jobs, output_dir, sweep, scheduler, only, sample
        As the command's options. A ``BinaryLabelDataset`` is sampled only if you give ``sample``.
    algorithms : dict of Algorithm, optional
        Your own, by name.
    attribute, name : str, optional
        For your own data set: which protected attribute to use if it has several, and the name of its files.
    label, positive, privileged, categorical, ignore, keep
        For a DataFrame, as the command's options for a file.
    slow_seeds : int, optional
        Fewer splits for the reductions and the adversarial network. A sweep needs them all.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(0)
    >>> table = pd.DataFrame({"skill": random.normal(size=3000), "sex": random.integers(2, size=3000)})
    >>> table["proxy"] = table["sex"] + random.normal(size=3000)
    >>> table["hired"] = table["skill"] + table["sex"] / 2 + random.normal(size=3000) > 0
    >>> from aif360.datasets import BinaryLabelDataset
    >>> data = BinaryLabelDataset(df=table, label_names=["hired"], protected_attribute_names=["sex"])
    >>> from hgr_cli import leaderboard
    >>> rows = leaderboard(data, max_gap=0.05, seeds=1, jobs=1, only=[], name="hiring")
    hiring: independence by sex, max_gap=0.05...
    >>> rows["method"].tolist()
    ['Unconstrained', 'HGRIndependence']
    """
    name = dataset if isinstance(dataset, str) else name
    if not name or Path(name).name != name:
        raise ValueError(f"name must be usable as a file's name; got {name!r}.")
    columns = (label, positive, privileged, categorical, ignore, keep)
    task = _read_task(dataset, data_dir, attribute, columns, sample)
    criteria = [criterion] if isinstance(criterion, str) else list(dict.fromkeys(criterion))
    max_gap, own = check_non_negative(max_gap, "max_gap"), dict(algorithms or {})
    methods, notes = {}, {}
    for one in criteria:
        methods[one], notes[one] = available_methods(read_criterion(one), max_gap, sweep, own)
    seeds = check_count(seeds, "seeds", 1)
    slow_seeds = seeds if slow_seeds is None else check_count(slow_seeds, "slow_seeds", 1)
    if sweep and slow_seeds < seeds:
        raise ValueError(f"slow_seeds={slow_seeds} is not for a sweep, which runs all on the same splits.")
    work = _plan_jobs(methods, seeds, slow_seeds, sweep, only)
    check_writable(folder := Path(output_dir))
    folder.mkdir(parents=True, exist_ok=True)

    runs = run_all(task, work, folder / ".finished", check_count(jobs, "jobs", 1), scheduler)
    rows = pd.DataFrame([row for run in runs for row in run["rows"]])
    for one in criteria:
        its_runs = [run for job, run in zip(work, runs, strict=True) if one in job.criteria]
        position = pd.Index(list(methods[one])).get_indexer
        its_rows = rows[rows["criterion"] == one].sort_values("method", key=position, kind="stable")
        report = (SweepReport if sweep else Report)(name, task, one, max_gap, its_rows, its_runs, notes[one])
        print(report.text())
        print("\nWrote", *report.write(folder), sep="\n  ", end="\n\n")
    if (rows["status"] == "ok").all():
        for run in runs:
            run["file"].unlink(missing_ok=True)
        with suppress(OSError):  # it may hold another leaderboard's fits
            (folder / ".finished").rmdir()
    return rows


def _read_task(dataset: Any, data_dir: Any, attribute: Any, columns: tuple, sample: int | None) -> Task:
    """Read any of the three forms of ``dataset``. ``columns`` holds the arguments of ``table_task``."""
    most = _DEFAULT_SAMPLE if sample is None else check_count(sample, "sample", 100)
    if not isinstance(dataset, str | BinaryLabelDataset):
        return table_task(dataset, attribute, *columns).sampled(most)
    if any(map(as_list, columns)):
        raise ValueError("label= and the other names of columns are for a table of your own.")
    if not isinstance(dataset, str):
        task = dataset_task(dataset, attribute)
        return task if sample is None else task.sampled(most)
    if attribute not in (None, (task := load_task(dataset, data_dir)).attribute):
        raise ValueError(f"attribute={attribute!r} cannot be chosen: {dataset} protects {task.attribute!r}.")
    return task.sampled(most)


def _plan_jobs(
    methods: dict[str, dict[str, Method]],
    seeds: int,
    slow_seeds: int,
    sweep: bool,
    only: Sequence[str] | None,
) -> dict[Job, Method]:
    """List the fits to run. ``methods`` is by criterion and then by name."""
    names = list(dict.fromkeys(name for by_name in methods.values() for name in by_name))
    if unknown := set(only or ()) - set(names):
        raise ValueError(f"only names {sorted(unknown)}, but the algorithms that can run are {names}.")
    work: dict[Job, Method] = {}
    for seed, criterion in product(range(seeds), methods):
        for name, method in methods[criterion].items():
            wanted = only is None or name in only or name == "Unconstrained" or method.fit is hgr
            if wanted and (seed < slow_seeds or not method.slow):
                criteria = (criterion,) if method.constraint else tuple(methods)
                strengths = tuple(map(float, method.sweep_strengths if sweep else [method.strength]))
                fits = [strengths] if method.fit is hgr else [(one,) for one in strengths]
                work |= {Job(name, criteria, fit, seed): method for fit in fits}
    return work
