"""Run every algorithm on the same splits, and report AIF360's scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd

from hgr_cli._leaderboard._algorithms import hgr
from hgr_cli._leaderboard._formats import as_latex, as_markdown, as_text
from hgr_cli._leaderboard._registry import Method, available_methods, own_method
from hgr_cli._leaderboard._report import Report, file_stem
from hgr_cli._leaderboard._runs import Job, renew_workers, run_all
from hgr_cli._leaderboard._table import run_table
from hgr_cli._leaderboard._tasks import BinaryLabelDataset, Task, dataset_task, load_task, table_task
from hgr_plugins._utils.settings import check_choice, check_count, check_non_negative
from hgr_plugins.audit import as_list, check_writable, write_together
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
    algorithms: Mapping[str, Any] | None = None,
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
    costs: str | None = None,
) -> pd.DataFrame:
    """Print and write the table of ``hgr leaderboard``, and return a row for each fit and criterion.

    Parameters
    ----------
    dataset : {"adult", "compas", "german", "acs_income", "hmda"}, DataFrame or BinaryLabelDataset
        For several in one table, give a list of those names, or a dict of any of these by name.
    data_dir, criterion, max_gap, seeds, jobs, output_dir, sweep, scheduler, only, sample, costs
        As the command's options. A ``BinaryLabelDataset`` is sampled only if you give ``sample``.
    algorithms : dict, optional
        Your own methods, by name. Each is an unfitted estimator, a function as for ``--method``, or an
        ``Algorithm``. They run whatever ``only`` says.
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
    >>> from sklearn.linear_model import LogisticRegression
    >>> mine = {"Mine": LogisticRegression()}
    >>> rows = leaderboard({"hiring": data}, max_gap=0.05, seeds=1, jobs=1, only=[], algorithms=mine)
    Method...
    >>> rows["method"].tolist()
    ['Unconstrained', 'HGRIndependence', 'Mine']
    """
    criteria = list(dict.fromkeys(as_list(criterion)))
    if not criteria:
        raise ValueError("criterion is empty.")
    max_gap, jobs = check_non_negative(max_gap, "max_gap"), check_count(jobs, "jobs", 1)
    costs = None if costs is None else check_choice(costs, "costs", ("equal", "balanced"))
    if not isinstance(algorithms, Mapping | None):
        raise ValueError(f"algorithms must be a dict of methods by name; got {algorithms!r:.80}.")
    own = {key: own_method(key, given, max_gap) for key, given in (algorithms or {}).items()}
    methods, notes = {}, []
    for one in criteria:
        methods[one], its_notes = available_methods(read_criterion(one), max_gap, sweep, own)
        notes += its_notes
    seeds = check_count(seeds, "seeds", 1)
    slow_seeds = seeds if slow_seeds is None else check_count(slow_seeds, "slow_seeds", 1)
    if sweep and slow_seeds < seeds:
        raise ValueError(f"slow_seeds={slow_seeds} is not for a sweep, which runs all on the same splits.")
    work = _plan_jobs(methods, seeds, slow_seeds, sweep, only)
    columns = (label, positive, privileged, categorical, ignore, keep)
    tasks = _read_tasks(_by_name(dataset, name), data_dir, attribute, columns, sample)
    check_writable(folder := Path(output_dir))
    for key, one in product(tasks, criteria):
        _check_same_source(folder / f"{file_stem([key], [one], sweep)}.csv", tasks[key])

    if own and jobs > 1:
        renew_workers()
    reports, tables = [], []
    for key, task in tasks.items():
        task = task.with_costs(costs)
        runs = run_all(task, work, folder / ".finished", jobs, scheduler)
        rows = pd.DataFrame([row for run in runs for row in run["rows"]]).assign(
            costs=task.costs, dataset=key
        )
        tables.append(rows)
        for one in criteria:
            its_runs = [run for job, run in zip(work, runs, strict=True) if one in job.criteria]
            position = pd.Index(list(methods[one])).get_indexer
            its_rows = rows[rows["criterion"] == one].sort_values("method", key=position, kind="stable")
            reports.append(
                Report(key, task, read_criterion(one), None if sweep else max_gap, its_rows, its_runs)
            )
    _publish(reports, notes, folder, file_stem(list(tasks), criteria, sweep))
    rows = pd.concat(tables, ignore_index=True)
    if not rows["status"].str.startswith("failed").any():
        for report in reports:
            for run in report.runs:
                run["file"].unlink(missing_ok=True)
        with suppress(OSError):  # it may hold another leaderboard's fits
            (folder / ".finished").rmdir()
    return rows


def _publish(reports: list[Report], more_notes: list[str], folder: Path, stem: str) -> None:
    """Print the run's table, and write it with each report's files. They appear together or not at all."""
    table = run_table(reports)
    notes = list(dict.fromkeys([*(note for report in reports for note in report.notes()), *more_notes]))
    print(as_text(table, notes))
    contents = {
        f"{stem}.md": as_markdown(table, notes, [f"{report.stem}.png" for report in reports]).encode(),
        f"{stem}.tex": as_latex(table).encode(),
    }
    contents |= {name: content for report in reports for name, content in report.files().items()}
    print("\nWrote", *write_together(folder, contents), sep="\n  ")


def _check_same_source(file: Path, task: Task) -> None:
    """Refuse to replace the results of another file or attribute that has the same name."""
    with suppress(FileNotFoundError, KeyError, IndexError, pd.errors.EmptyDataError, pd.errors.ParserError):
        if pd.read_csv(file, nrows=1, encoding_errors="ignore")["source"].iloc[0] != task.source_id:
            raise ValueError(
                f"{file} holds the results of another file or attribute. Pass another output_dir=."
            )


def _by_name(dataset: Any, name: str) -> dict[str, Any]:
    """Return the data sets by the names of their files."""
    if isinstance(dataset, str | list | tuple):
        if not all(isinstance(one, str) for one in as_list(dataset)):
            raise ValueError("dataset may list only names. Give your own data sets as a dict, by name.")
        dataset = {one: one for one in as_list(dataset)}
    named = dict(dataset) if isinstance(dataset, Mapping) else {name: dataset}
    if not named:
        raise ValueError("dataset is empty.")
    for key in named:
        if not isinstance(key, str) or not key or Path(key).name != key:
            raise ValueError(f"name must be usable as a file's name; got {key!r}.")
    if len({key.casefold() for key in named}) < len(named):
        raise ValueError(f"The data sets' names must differ in more than letter case; got {list(named)}.")
    return named


def _read_tasks(
    datasets: dict[str, Any], data_dir: Any, attribute: Any, columns: tuple, sample: int | None
) -> dict[str, Task]:
    """Read any of the forms of a data set. ``columns`` holds the arguments of ``table_task``."""
    most = _DEFAULT_SAMPLE if sample is None else check_count(sample, "sample", 100)
    if any(map(as_list, columns)) and all(
        isinstance(one, str | BinaryLabelDataset) for one in datasets.values()
    ):
        raise ValueError("label= and the other names of columns are for a table of your own.")
    only_names = all(isinstance(one, str) for one in datasets.values())
    tasks = {}
    for name, one in datasets.items():
        if isinstance(one, BinaryLabelDataset):
            task = dataset_task(one, attribute)
            tasks[name] = task if sample is None else task.sampled(most)
            continue
        if isinstance(one, str):
            task = load_task(one, data_dir)
            if only_names and attribute not in (None, task.attribute):
                raise ValueError(
                    f"attribute={attribute!r} cannot be chosen: {one} protects {task.attribute!r}."
                )
        else:
            task = one if isinstance(one, Task) else table_task(one, attribute, *columns)
        tasks[name] = task.sampled(most)
    return tasks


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
            always = name == "Unconstrained" or method.fit is hgr or method.fingerprint
            wanted = always or only is None or name in only
            if wanted and (seed < slow_seeds or not method.slow):
                criteria = (criterion,) if method.constraint else tuple(methods)
                strengths = tuple(map(float, method.sweep_strengths if sweep else [method.strength]))
                fits = [strengths] if method.fit is hgr else [(one,) for one in strengths]
                work |= {Job(name, criteria, fit, seed): method for fit in fits}
    return work
