"""How processor time and memory grow with the classes, the groups and the rows. A process a run."""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from hgr_plugins import FairClassifier, MCWClassifier
from hgr_plugins.core import mutual_information
from hgr_plugins.fairness import fairness_gap

Job = Callable[[], dict[str, float]]
TEST_ROWS = 20_000


def many_classes(n_classes: int, n_features: int) -> Job:
    """Fit three rows a class, and predict 2,000 others."""
    random = np.random.default_rng(0)
    y = np.r_[np.arange(3 * n_classes) % n_classes, random.integers(n_classes, size=2000)]
    x = random.standard_normal((n_classes, n_features), np.float32)[y] * (2 / n_features**0.25)
    x += random.standard_normal(x.shape, np.float32)
    return lambda: {"accuracy": MCWClassifier().fit(x[:-2000], y[:-2000]).score(x[-2000:], y[-2000:])}


def many_rows(n_rows: int, kind: str, conditional: bool) -> Job:
    a, b, c, *more = np.random.default_rng(0).normal(size=(7, n_rows))
    x, y, given = {
        "continuous": (a, a + b, c),
        "discrete": (a > 0, a + b > 0, c > 0),
        "mixed": (a + b, a > 0, c),
        "tied": (a.clip(min=0), (a + b).round(2), c.round(1)),
        "2 columns": (np.c_[a, more[0]], a + b, c),
        "5 columns": (np.column_stack([a, *more]), a + b, c),
    }[kind]
    return lambda: {"nats": mutual_information(x, y, given=given if conditional else None)}


def many_cells(n_rows: int, n_classes: int, n_groups: int, criterion: str) -> Job:
    """Fit a table whose features depend on the group, and whose class depends on the features."""
    random = np.random.default_rng(0)
    groups = random.integers(n_groups, size=n_rows + TEST_ROWS)
    x = 0.5 * random.normal(size=(n_groups, 10))[groups] + random.normal(size=(len(groups), 10))
    logits = np.c_[x, x[:, :3] * x[:, 3:6]] @ random.normal(size=(13, n_classes)) / 2
    y, d = (logits + random.gumbel(size=logits.shape)).argmax(axis=1).astype(str), groups.astype(str)

    def job() -> dict[str, float]:
        model = FairClassifier(criterion=criterion, random_state=0).fit(x[:n_rows], y[:n_rows], d[:n_rows])
        decided = model.predict(x[n_rows:])
        gap = fairness_gap(y[n_rows:], decided, sensitive_features=d[n_rows:], criterion=criterion)
        return {"accuracy": np.mean(decided == y[n_rows:]), "gap": gap}

    return job


CASES: dict[str, tuple[Callable[[int], Job], tuple[int, ...]]] = {
    **{
        f"MCW, {width} features": (partial(many_classes, n_features=width), (1000, 3000, 25_000))
        for width in (64, 512)
    },
    **{
        f"information, {kind}{', given' * conditional}": (
            partial(many_rows, kind=kind, conditional=conditional),
            (10_000, 100_000),
        )
        for kind in ("continuous", "discrete", "mixed", "tied", "2 columns", "5 columns")
        for conditional in (False, True)
    },
    **{
        f"fair, {n_classes} classes, {n_groups} groups, {criterion}": (
            partial(many_cells, n_classes=n_classes, n_groups=n_groups, criterion=criterion),
            (5000, 20_000),
        )
        for n_classes, n_groups in ((30, 2), (2, 100))
        for criterion in ("independence", "separation", "sufficiency")
        if n_classes == 2 or criterion == "independence"  # the others are past the limit on classes² × groups
    },
}


def measure(case: str, size: int) -> dict[str, float]:
    """Return the least time of as many runs as start within two seconds, and the process's peak memory."""
    job = CASES[case][0](size)
    times: list[float] = []
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        while sum(times) < 2:
            start = time.process_time()
            results = job()
            times.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return {"seconds": min(times), "peak MB": peak, **results}


def measure_in(checkout: Path, case: str, size: int) -> dict[str, float]:
    command = [sys.executable, __file__, "--run", case, str(size)]
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    return json.loads(subprocess.check_output(command, env=environment))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", default=[""], help="run those whose names hold any of these")
    parser.add_argument("--sizes", nargs="+", type=int, help="classes for MCW, and otherwise rows")
    parser.add_argument("--against", type=Path, help="another checkout, to run each case in as well")
    parser.add_argument("--run", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.run:
        print(json.dumps(measure(options.run[0], int(options.run[1]))))
        return
    if options.against and not (options.against / "hgr_plugins").is_dir():
        parser.error(f"{options.against} holds no hgr_plugins")
    if not (cases := [case for case in CASES if any(part in case for part in options.cases)]):
        parser.error(f"the cases are {list(CASES)}")
    rows = []
    for case in cases:
        for size in options.sizes or CASES[case][1]:
            row = measure_in(Path(__file__).resolve().parents[2], case, size)
            if options.against:
                other = measure_in(options.against, case, size)
                row |= {f"other {name}": value for name, value in other.items()}
                row["times as fast"] = other["seconds"] / row["seconds"]
            rows.append({"case": case, "size": size, **row})
    table = pd.DataFrame(rows)
    for name in table.filter(like="seconds"):
        table[name.replace("seconds", "growth")] = table[name] / table.groupby("case")[name].transform(
            "first"
        )
    print(table.astype(object).where(table.notna(), None).to_markdown(index=False, floatfmt=".3f"))


if __name__ == "__main__":
    main()
