"""How much each tuned constant matters: halve it, double it, and see how far the scores move.

A *case* is a small task, mostly on real data, with scores from 0 to 100 such as an accuracy or a gap. Only
the cases that read a constant are run for it. A share of a half or more has its odds halved and doubled, and
a factor between 1 and 2 its excess over 1. A tuple or dictionary is scaled as a whole, and a grid keeps every
other point. The results replace their rows in ``docs/results/constants.csv``, where the rows named "seed"
show how far another seed moves each case. All of it takes about an hour on two cores.
"""

import argparse
import cProfile
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

TABLE = Path(__file__).resolve().parents[2] / "docs" / "results" / "constants.csv"
SUITES = ("tables", "fairness", "features", "networks")  # each is a module constants_<suite> with CASES
# Every fit reads its table, so the constants of these packages keep to the suite that is made for them.
OF_TABLES = ("_input.", "audit.", "core.")
Case = Callable[[int], dict[str, float]]


class Baseline(NamedTuple):
    suite: str
    case: Case
    scores: pd.Series
    read: set[tuple[str, str]]  # each function's file, with each global name in it


BASELINES: dict[str, Baseline] = {}  # which the forked workers inherit


def baseline(suite: str, case: Case) -> Baseline:
    with cProfile.Profile() as profile:
        scores = case(0)
    functions = [entry.code for entry in profile.getstats() if not isinstance(entry.code, str)]
    if case(0) != scores:
        raise RuntimeError(f"{case} is not repeatable, so a change in it would mean nothing.")
    read = {(code.co_filename, name) for code in functions for name in code.co_names}
    return Baseline(suite, case, pd.Series(scores, dtype=float), read)


def holders(constant: str) -> tuple[str, Any, list[Any]]:
    """Return a constant's bare name, its value, and the modules that define or import it."""
    path, _, name = constant.rpartition(".")
    value = getattr(home := import_module(f"hgr_plugins.{path}"), name)
    ours = [module for key, module in sys.modules.items() if key.startswith("hgr_plugins.")]
    return name, value, [home] if name[0] == "_" else [one for one in ours if vars(one).get(name) is value]


def scaled(value: Any, factor: float) -> Any:
    if isinstance(value, np.ndarray):
        return value[::-2][::-1]
    if isinstance(value, dict):
        return {key: scaled(one, factor) for key, one in value.items()}
    if isinstance(value, tuple):
        return tuple(scaled(one, factor) for one in value)
    if 0.5 <= value < 1:
        return round(factor * value / (1 - value + factor * value), 4)
    if 1 < value < 2:
        return round(1 + factor * (value - 1), 4)
    return round(value * factor, 6) if isinstance(value, float) else round(value * factor) or value


def shown(value: Any) -> str:
    return f"{len(value)} points" if isinstance(value, np.ndarray) else str(value)


@contextmanager
def changed(constant: str, factor: float) -> Iterator[None]:
    name, value, modules = holders(constant)
    with ExitStack() as stack:
        for module in modules:
            stack.enter_context(mock.patch.object(module, name, scaled(value, factor)))
        yield


def compared(names: list[str], seed: int) -> dict[str, Any]:
    """Run some cases again. Count those that move by a tenth of a point, and name those that now fail."""
    largest, failed = {"": 0.0}, []
    for name in names:
        try:
            scores = pd.Series(BASELINES[name].case(seed))
        except (ValueError, TypeError, IndexError, RuntimeError):
            failed.append(name)
            continue
        moves = (scores - BASELINES[name].scores).fillna(100).round(1)  # a score may also come or go
        largest[f"{name}: {moves.abs().idxmax()}"] = moves[moves.abs().idxmax()]
    where, moved = max(largest, key=lambda key: abs(largest[key])), np.count_nonzero([*largest.values()])
    found = {"largest move": largest[where], "in": where, "errors": "; ".join(failed)}
    return {"cases": len(names), "cases moved": moved} | found


def measured(constant: str) -> list[dict[str, Any]]:
    if constant == "seed":
        rows = [{"constant": "seed", "value": 0, "tried": 1} | compared([name], 1) for name in BASELINES]
        return [row for row in rows if row["cases moved"]]
    name, value, modules = holders(constant)
    places = {(module.__file__, name) for module in modules}
    names = [key for key, one in BASELINES.items() if one.read & places]
    of_tables = constant.startswith(OF_TABLES)
    names, rows = [key for key in names if (BASELINES[key].suite == "tables") == of_tables] or names, []
    for factor in (0.5,) if isinstance(value, np.ndarray) else (0.5, 2):
        with changed(constant, factor):
            row = {"constant": constant, "value": shown(value), "tried": shown(scaled(value, factor))}
            rows += [row | compared(names, 0)] if names else []
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("constants", nargs="*", help="such as shortcuts._head._DEPENDENCE; by default all")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    suites = {suite: import_module(f"constants_{suite}").CASES for suite in SUITES}
    threadpool_limits(1)
    BASELINES.update(
        {name: baseline(suite, case) for suite in suites for name, case in suites[suite].items()}
    )
    table = pd.read_csv(TABLE, dtype=str, keep_default_na=False)
    constants = options.constants or list(table["constant"].unique())
    with get_context("fork").Pool(options.jobs) as pool:
        for constant, rows in zip(constants, pool.imap(measured, constants), strict=True):
            print(constant, "is measured" if rows else "is read by no case", flush=True)
            if rows:
                table = pd.concat([table[table["constant"] != constant], pd.DataFrame(rows)])
                table.sort_values("constant", kind="stable").to_csv(TABLE, index=False)


if __name__ == "__main__":
    main()
