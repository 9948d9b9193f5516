"""What ``hgr audit`` finds, and what it costs. A process for each command."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_predict

from hgr_plugins.audit import audit
from hgr_plugins.datasets import load_acs_income, load_adult

ROOT = Path(__file__).resolve().parents[2]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
# A child's peak memory starts from its parent's, so a small process stands between.
WATCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "hgr_cli", *sys.argv[1:]], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""
DRAWS = 200
Rows = Iterator[dict[str, Any]]


def cost(*arguments: Any) -> dict[str, float]:
    """Run a command, and return the processor time of it and its workers, and the largest one's memory."""
    paths = {"PYTHONPATH": os.pathsep.join([str(ROOT), str(ROOT / "adapters")])}
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-c", WATCHER, *map(str, arguments)]
        printed = subprocess.check_output(command, cwd=folder, env=os.environ | ONE_THREAD | paths)
    return dict(zip(["CPU seconds", "peak MB"], map(float, printed.split()), strict=True))


def scored(X: pd.DataFrame, y: pd.Series) -> pd.DataFrame:
    """Add the label, and the out-of-fold scores and decisions of a small model."""
    codes = X.apply(lambda column: pd.factorize(column, sort=True)[0])
    model = HistGradientBoostingClassifier(max_iter=20, learning_rate=0.3, random_state=0)
    score = cross_val_predict(model, codes, y, cv=2, method="predict_proba")[:, 1]
    return X.assign(label=y.astype(int), score=score.round(4), decision=(score > 0.5).astype(int))


def audit_cost(table: pd.DataFrame, *options: str) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        table.to_csv(file := Path(folder, "table.csv"), index=False)
        roles = [word for role in ("label", "decision", "score") for word in (f"--{role}", role)]
        return {"rows": len(table)} | cost("audit", file, *roles, *options)


def adult() -> Rows:
    X, y = load_adult()
    yield audit_cost(scored(X, y == ">50K"), "--attribute", "sex", "race")


def acs_income() -> Rows:
    table = scored(*load_acs_income())
    options = "--attribute", "SEX", "RAC1P", "--categorical", "OCCP", "POBP"
    for share in (0.1, 0.5, 1):
        yield audit_cost(table.sample(frac=share, random_state=0), *options)


def proxies() -> Rows:
    """Add columns to Adult that depend on sex, but not linearly, and rank them all."""
    X, y = load_adult()
    random, female = np.random.default_rng(0), (X["sex"] == "Female").to_numpy()
    noise, sign = random.normal(size=len(X)), random.choice([-1, 1], len(X))
    truthful = female ^ (random.random((2, len(X))) < 0.05)
    added = {
        "U shape": sign * 3 * female + noise,
        "30 codes": 3 * random.integers(10, size=len(X)) + np.where(truthful[0], 1, 1 + sign),
        "missing values": np.where(truthful[1], np.nan, noise),
        "ID": random.permutation(len(X)),
    }
    table = X.assign(**added, rich=y == ">50K")
    for column, hgr in audit(table, attribute="sex", decision="rich").proxies[["column", "hgr"]].to_numpy():
        numbers = pd.to_numeric(table[column], errors="coerce")
        pearson = abs(np.corrcoef(numbers.fillna(numbers.mean()), female)[0, 1]) if numbers.count() else None
        yield {"column": column, "hgr": hgr, "|Pearson|": pearson}


def chance() -> Rows:
    """Count the reports that find a difference between equal groups. The control follows the group."""
    for case in ("a decision", "and a label", "two attributes", "given a control"):
        alarms = 0
        for draw in range(DRAWS):
            random, n_groups = np.random.default_rng(draw), 2 + draw % 9
            n_rows, rate = random.choice([300, 1000, 5000]), random.choice([0.1, 0.3, 0.5])
            group = random.choice(n_groups, n_rows, p=random.dirichlet(np.full(n_groups, 3)))
            skill = random.normal(size=n_rows) + (group % 2) * (case == "given a control")
            noisy = skill + random.normal(size=(2, n_rows))
            decision, label = noisy > np.quantile(noisy, 1 - rate)
            table = pd.DataFrame({"group": group, "decision": decision})
            roles: dict[str, Any] = {"attribute": ["group"], "decision": "decision"}
            if case in ("and a label", "two attributes"):
                table["label"], roles["label"] = label, "label"
            if case == "two attributes":
                table["sex"], roles["attribute"] = random.integers(2, size=n_rows), ["group", "sex"]
            if case == "given a control":
                table["skill"], roles["given"] = skill, "skill"
            findings = [
                line for line in audit(table, **roles).findings if "alike" in line or "given" not in roles
            ]
            alarms += any("beyond chance" in line for line in findings)
        yield {"equal groups, with": case, "reports": DRAWS, "beyond chance": alarms}


CASES = {case.__name__: case for case in (chance, proxies, adult, acs_income)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    for case in parser.parse_args().cases:
        table = pd.DataFrame(CASES[case]())
        if "CPU seconds" in table and len(table) > 1:
            table["over the first"] = table["CPU seconds"] / table["CPU seconds"][0]
        cells = table.astype(object).where(table.notna(), None)
        print(f"\n{case}\n\n{cells.to_markdown(index=False, floatfmt='.2f')}")


if __name__ == "__main__":
    main()
