"""Run every entrant on the same splits, and report AIF360's scores."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from hgr_cli._leaderboard._algorithms import hgr
from hgr_cli._leaderboard._registry import Algorithm, Entry, roster
from hgr_cli._leaderboard._report import Report
from hgr_cli._leaderboard._runs import Job, run_all
from hgr_cli._leaderboard._sweep_report import SweepReport
from hgr_cli._leaderboard._tasks import BinaryLabelDataset, Task, load_task, table_task, task_of
from hgr_plugins._utils.settings import check_count, check_non_negative
from hgr_plugins.audit import as_list, check_writable
from hgr_plugins.fairness import read_criterion

_SAMPLE = 50_000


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

    References
    ----------
    - Bellamy et al. (2018). AI Fairness 360.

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
    rosters = {one: roster(read_criterion(one), max_gap, sweep, own) for one in criteria}
    seeds = check_count(seeds, "seeds", 1)
    slow_seeds = seeds if slow_seeds is None else check_count(slow_seeds, "slow_seeds", 1)
    if sweep and slow_seeds < seeds:
        raise ValueError(
            f"slow_seeds={slow_seeds} is not for a sweep, which compares all on the same splits."
        )
    work = _plan({one: found for one, (found, _) in rosters.items()}, seeds, slow_seeds, sweep, only)
    check_writable(folder := Path(output_dir))
    folder.mkdir(parents=True, exist_ok=True)

    runs = run_all(task, work, folder / ".finished", check_count(jobs, "jobs", 1), scheduler)
    rows = pd.DataFrame([row for run in runs for row in run["rows"]])
    for one, (found, notes) in rosters.items():
        own_runs = [run for job, run in zip(work, runs, strict=True) if one in job.criteria]
        ordered = rows[rows["criterion"] == one].sort_values(
            "method", key=pd.Index(list(found)).get_indexer, kind="stable"
        )
        report = _report(name, task, one, None if sweep else max_gap, ordered, own_runs, notes)
        print(report.text())
        print("\nWrote", *report.write(folder / f"{name}-{one}{'-sweep' * sweep}"), sep="\n  ", end="\n\n")
    if (rows["status"] == "ok").all():
        for run in runs:
            run["file"].unlink(missing_ok=True)
        with suppress(OSError):  # it may hold another leaderboard's fits
            (folder / ".finished").rmdir()
    return rows


def _read_task(dataset: Any, data_dir: Any, attribute: Any, columns: tuple, sample: int | None) -> Task:
    most = _SAMPLE if sample is None else check_count(sample, "sample", 100)
    if not isinstance(dataset, str | BinaryLabelDataset):
        return table_task(dataset, attribute, *columns).sampled(most)
    if any(map(as_list, columns)):
        raise ValueError("label= and the other names of columns are for a table of your own.")
    if not isinstance(dataset, str):
        task = task_of(dataset, attribute)
        return task if sample is None else task.sampled(most)
    if attribute not in (None, (task := load_task(dataset, data_dir)).attribute):
        raise ValueError(f"attribute={attribute!r} cannot be chosen: {dataset} protects {task.attribute!r}.")
    return task.sampled(most)


def _plan(
    rosters: dict[str, dict[str, Entry]], seeds: int, slow_seeds: int, sweep: bool, only: Sequence[str] | None
) -> dict[Job, Entry]:
    names = list(dict.fromkeys(name for found in rosters.values() for name in found))
    if unknown := set(only or ()) - set(names):
        raise ValueError(f"only names {sorted(unknown)}, but the algorithms that can run are {names}.")
    work: dict[Job, Entry] = {}
    for seed in range(seeds):
        for criterion, found in rosters.items():
            for name, entry in found.items():
                asked = only is None or name in only or name == "Unconstrained" or entry.entrant is hgr
                if asked and (seed < slow_seeds or not entry.slow):
                    criteria = tuple(rosters) if entry.any_criterion else (criterion,)
                    strengths = tuple(map(float, entry.swept if sweep else [entry.default]))
                    fits = [strengths] if entry.entrant is hgr else [(one,) for one in strengths]
                    work |= {Job(name, criteria, fit, seed): entry for fit in fits}
    return work


def _report(
    name: str,
    task: Task,
    criterion: str,
    max_gap: float | None,
    rows: pd.DataFrame,
    runs: list[dict[str, Any]],
    notes: list[str],
) -> Report:
    rows, metrics = rows.drop(columns="criterion"), read_criterion(criterion).aif360_metrics
    notes = [*task.notes, *_like_for_like(rows, read_criterion(criterion).aif360_algorithm), *notes]
    if max_gap is not None:
        notes += [
            f"Warning on split 0: {n}" for run in runs if not run["rows"][0]["seed"] for n in run["notes"]
        ]
    failures = rows[rows["status"] != "ok"].groupby(["method", "status"]).size()
    notes += [f"{count} fit(s) of {method} {status}" for (method, status), count in failures.items()]
    return (SweepReport if max_gap is None else Report)(
        title=f"{name}: {criterion} by {task.attribute}"
        + ("" if max_gap is None else f", max_gap={max_gap:g}"),
        method=(
            f"Test scores by AIF360 over {rows['seed'].nunique()} split(s) of {len(task.features):,} rows. "
            f"Gap: {'the larger of ' * (len(metrics) > 1)}"
            f"{' and '.join(f'|{metric}|' for metric in metrics)}."
        ),
        criterion=criterion,
        rows=rows.drop(columns=[] if max_gap is None else ["strength"]),
        frontier=pd.DataFrame([point for run in runs for point in run["frontier"]]),
        notes=notes,
    )


def _like_for_like(rows: pd.DataFrame, ours: str) -> list[str]:
    """Where some peers ran on fewer splits, give our scores on just those."""
    splits = rows.groupby("method", sort=False)["seed"].nunique()
    if (fewest := splits.min()) == splits.max():
        return []
    same = rows[(rows["method"] == ours) & (rows["seed"] < fewest)]
    return [
        f"{', '.join(splits.index[splits == fewest])} ran on the first {fewest} split(s) only. There "
        f"{ours} has accuracy {same['accuracy'].mean():.3f} and gap {same['gap'].mean():.3f}. "
        f"--seeds {splits.max()} runs them on all."
    ]
