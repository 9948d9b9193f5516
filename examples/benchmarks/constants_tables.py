"""Cases for ``constants.py``: reading a table, the audit, and the measure of dependence."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from audit import scored
from dependence import conditional, designs
from policy_data import Rows, table
from real_shortcuts import embeddings
from scipy import sparse

from hgr_plugins import maximal_correlation
from hgr_plugins._input.cleaning import TableCleaner
from hgr_plugins._input.kinds import guess_kind
from hgr_plugins._input.sample import read_fit
from hgr_plugins.audit import audit, read_audit_sample

Scores = dict[str, float]


@cache
def sample(name: str, n_rows: int) -> Rows:
    rows = table(name)
    return rows.take(np.random.default_rng(0).permutation(len(rows.y))[:n_rows])


def untidy_tables() -> Iterator[tuple[str, Any, np.ndarray, np.ndarray]]:
    """Yield real tables as they are, and with identifiers, copies or the attribute put in."""
    random = np.random.default_rng(0)
    for name in ("Adult", "COMPAS", "HMDA", "ACSIncome"):
        yield from ((f"{name}, {n_rows} rows", *sample(name, n_rows)) for n_rows in (30, 200, 4000))
    for n_rows in (60, 2000):
        X, y, d = rows = sample("Adult", n_rows)
        numbers = np.arange(n_rows)
        added = {
            "row numbers": numbers,
            "row numbers of four files": numbers % (n_rows // 4),
            "scattered numbers": random.permutation(3 * n_rows)[:n_rows],
            "names, a fifth repeated": [f"p{i}" for i in numbers % (n_rows * 4 // 5)],
            "the attribute recoded": 7 * d + 3,
        }
        yield from ((f"{n_rows} rows, {key}", X.assign(added=one), y, d) for key, one in added.items())
        yield (
            f"{n_rows} rows, banded age as attribute",
            X.assign(added=X["age"] // 20),
            y,
            X["age"].to_numpy(),
        )
        for share in (0.03, 0.15, 1):
            yield f"{n_rows} rows, {share:.0%} copied", *rows.take(np.r_[numbers, : int(share * n_rows)])
        for visits in (2, 10):
            X, y, d = rows.take(people := numbers // visits)
            X = X.assign(person=2 * people, age=X["age"] + random.integers(-3, 4, n_rows))
            yield f"{n_rows} rows, {visits} visits", X, y, d ^ (random.random(n_rows) < 0.005)
    faces, mortgages = [one[:300] for one in embeddings("celeba")], sample("HMDA", 300)
    for name, (x, y, d) in {"faces": faces, "HMDA": mortgages}.items():
        x = np.nan_to_num(np.asarray(x, float)).repeat(3, axis=0)
        for noise in (0.01, 0.1, 0.3):
            jittered = x + noise * x.std(axis=0) * random.normal(size=x.shape)
            yield f"{name}, near-copies at {noise}", jittered, y.repeat(3), d.repeat(3)
    words = sparse.random(500, 3000, 0.01, "csr", random_state=0)[np.arange(600) % 500]
    yield "sparse, with copies", words, np.arange(600) % 2, np.arange(600) % 4 // 2


def cleaning(seed: int) -> Scores:
    scores = {}
    for name, X, y, d in untidy_tables():
        cleaner = TableCleaner()
        repeats = cleaner.fit_transform(read_fit(X, y, d, read_X=_as_table), drop_attribute=True)[1]
        scores[f"{name}, any column dropped"] = 100.0 * bool(cleaner.dropped)
        scores[f"{name}, independent rows"] = 100 * len(repeats.first_of_subjects) / len(y)
    return scores


def _as_table(X: Any) -> Any:
    return X if sparse.issparse(X) else pd.DataFrame(X)


def kinds(seed: int) -> Scores:
    """Whether each column of whole numbers is taken for codes, beside the other columns."""
    tables = [(name, n, sample(name, n).X) for name in ("Adult", "ACSIncome") for n in (300, 1500, 8000)]
    return {
        f"{name}, {n_rows} rows, {label}": 100.0
        * (guess_kind(column, [X.drop(columns=label)]) != "continuous")
        for name, n_rows, X in tables
        for label, column in X.select_dtypes("number").items()
    }


def leaks(seed: int) -> Scores:
    """Whether each real column, and each one that follows from the label, is taken to give the label away."""
    scores, random = {}, np.random.default_rng(0)
    for name, n_rows in [(name, n_rows) for name in ("Adult", "COMPAS", "HMDA") for n_rows in (150, 4000)]:
        X, y, d = sample(name, n_rows)
        rare = y != np.bincount(y).argmax()
        added = {f"label, {share:.0%} flipped": y ^ (random.random(n_rows) < share) for share in (0.01, 0.1)}
        added["amount"] = np.where(rare & (random.random(n_rows) < 0.5), random.random(n_rows), np.nan)
        for key, tried in {"real": X, **{key: X.assign(added=one) for key, one in added.items()}}.items():
            read = read_audit_sample(tried.assign(y=y, d=d), "d", {"label": "y"})
            scores[f"{name}, {n_rows} rows, {key}"] = 100.0 * bool(read.leaks)
    return scores


def counts(seed: int) -> Scores:
    """Whether tables of counts, and small tables of people, are taken for counts."""
    X, y, d = sample("Adult", 4000)
    people, scores = X.assign(y=y, d=d), {}
    tables: dict[str, pd.DataFrame] = {}
    for margin in ("race", "relationship", "education", "occupation"):
        counted = people.groupby(["d", "y", margin], observed=True).size()
        tables |= {f"{margin}, as {name}": counted.reset_index(name=name) for name in ("n", "workers")}
        tables[f"{margin}, 12 people"] = people[["d", "y", margin, "age"]].groupby("y").head(6)
    for name, one in tables.items():
        try:
            read_audit_sample(one, "d", {"decision": "y"})
        except ValueError as error:
            if "count=" not in str(error):
                raise
            scores[name] = 100.0
        scores.setdefault(name, 0.0)
    return scores


@cache
def decisions() -> pd.DataFrame:
    X, y, d = sample("Adult", 3000)
    return scored(X, pd.Series(y, X.index)).assign(sex=d)


def audited(columns: list[str], seed: int, **roles: Any) -> Scores:
    """The report's rates, gaps and correlations, with their intervals."""
    report = audit(decisions()[columns], decision="decision", **roles)
    tables = {"groups": report.groups, "criteria": report.criteria, "proxies": report.proxies}
    shares = {name: one.select_dtypes(float).filter(regex="rate|gap|hgr") for name, one in tables.items()}
    figures = {f"{name}, {key}": one for name, part in shares.items() for key, one in part.stack().items()}
    return (100 * pd.Series(figures).dropna()).to_dict() | {"has a model": 100.0 * bool(len(report.frontier))}


def dependence(cases: Any, seed: int) -> Scores:
    """The estimate, and the ends of its interval, where the truth is known."""
    scores: Scores = {}
    for name, _, x, y, given in cases(np.random.default_rng(0), 1000):
        result = maximal_correlation(x, y, given=given, random_state=seed)
        figures = zip(
            ("estimate", "low", "high"), (result.statistic, *result.confidence_interval()), strict=True
        )
        scores |= {f"{name}, {key}": 100 * one for key, one in figures}
    return scores


_USUAL = ["sex", "decision", "age", "hours-per-week", "education-num"]
CASES = {
    **{case.__name__: case for case in (cleaning, kinds, leaks, counts)},
    "audit": partial(audited, [*_USUAL, "race", "label"], attribute=["sex", "race"], label="label"),
    "audit given numbers": partial(audited, _USUAL, attribute="sex", given=_USUAL[2:]),
    "audit given categories": partial(
        audited, [*_USUAL[:2], "workclass", "education"], attribute="sex", given=["workclass", "education"]
    ),
    "dependence": partial(dependence, designs),
    "conditional dependence": partial(dependence, conditional),
}
