"""What a smaller gap would cost: a fair classifier's frontier, and the lines that fit it again."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._utils.types import Codes
from hgr_plugins._utils.warn import expecting
from hgr_plugins.audit._criteria import kind_of
from hgr_plugins.audit._divisions import SMALL_SHARE
from hgr_plugins.audit._proxies import LEARNER_ROWS
from hgr_plugins.audit._records import YES, Records
from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness import Criterion, FairClassifier, fairness_gap

_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 100, 10
_MOST_GROUPS = 10
_FOLDS = 3
_LEAKING = 0.99  # an accuracy


class Tradeoff(NamedTuple):
    frontier: pd.DataFrame
    max_gap: float
    today: tuple[float, float]  # the gap and the accuracy of the audited decisions, on the same rows
    code: str
    notes: list[str]
    partial: bool  # whether small groups were left out

    @property
    def leaks(self) -> bool:
        """Whether the model is so good that a column must give the label away."""
        return bool(self.free["accuracy"] > _LEAKING)

    @property
    def free(self) -> pd.Series:
        return self.frontier.iloc[-1]

    @property
    def bounded(self) -> pd.Series:
        return self.frontier[self.frontier["max_gap"] == self.max_gap].iloc[0]


@contextmanager
def noting(notes: list[str]) -> Iterator[None]:
    """Keep our warnings for the report, whose reader would never see them otherwise."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        yield
    notes += dict.fromkeys(str(one.message) for one in caught if issubclass(one.category, FairnessWarning))


def weigh_tradeoff(
    records: Records, attribute: Any, decided: Codes, criterion: Criterion, max_gap: float
) -> Tradeoff | str:
    """Fit the frontier, or say why there is none. Each step on the rows adds its own line to the code."""
    assert records.label
    label, kind = records.roles["label"], kind_of(records.table[attribute])
    needed = list(dict.fromkeys([attribute, *records.roles.values()]))
    rows, lines = records.table.dropna(subset=needed), [f"rows = table.dropna(subset={needed!r})"]
    if rows[attribute].nunique() < 2:
        return "only one group has labels"
    notes: list[str] = []
    if kind == "categorical":
        rows = _larger_groups(rows, attribute, lines, notes)
    partial = bool(notes)
    if len(rows) > LEARNER_ROWS:
        rows = rows.sample(LEARNER_ROWS, random_state=0)
        lines.append(f"rows = rows.sample({LEARNER_ROWS}, random_state=0)  # delete this to use them all")
    y, features = records.label.codes[rows.index] == YES, records.features(attribute)
    if not features:
        return "the table has no other columns to predict from"
    if len(rows) < _FEWEST_ROWS or min(y.sum(), (~y).sum()) < _FEWEST_OF_A_CLASS:
        return f"it takes {_FEWEST_ROWS} rows with a label, and {_FEWEST_OF_A_CLASS} of each kind"

    settings: dict[str, Any] = {"criterion": criterion.name, "max_gap": max_gap, "sensitive_type": kind}
    settings["n_folds"] = _FOLDS
    try:
        with noting(notes):
            model = FairClassifier(**settings).fit(rows[features], y, sensitive_features=rows[attribute])
    except ValueError as error:  # the rest of the audit stands without it
        return str(error).rstrip(".")
    decisions = decided[rows.index] == YES
    with expecting(FairnessWarning):  # the fit has said the same of these groups
        gap = fairness_gap(
            y, decisions, sensitive_features=rows[attribute], criterion=criterion.name, sensitive_type=kind
        )
    notes.insert(0, f"The model was fitted and cross-validated on {len(rows):,} rows.")

    types = {name: "category" for name in features if name in records.categorical}
    arguments = ", ".join(f"{name}={value!r}" for name, value in settings.items())
    lines += [
        f"X = rows[{features!r}]" + f".astype({types!r})" * bool(types),
        f"y = rows[{label!r}].isin({records.label.positive!r})",
        f"model = FairClassifier({arguments})",
        f"model.fit(X, y, sensitive_features=rows[{attribute!r}])",
    ]
    today = gap, float(np.mean(y == decisions))
    return Tradeoff(model.frontier_, max_gap, today, "\n".join(lines), notes, partial)


def _larger_groups(rows: pd.DataFrame, attribute: Any, lines: list[str], notes: list[str]) -> pd.DataFrame:
    """Keep the ten largest groups if each has 2% of the rows, and the two largest in any case."""
    sizes = rows[attribute].value_counts().loc[lambda sizes: sizes > 0]
    least = int(min(max(SMALL_SHARE * len(rows), sizes.iloc[:_MOST_GROUPS].min()), sizes.iloc[1]))
    if not (small := (sizes < least).sum()):
        return rows
    lines.append(f"rows = rows[rows.groupby({attribute!r}, observed=True).transform('size') >= {least}]")
    notes.append(f"It leaves out the {small} group(s) of under {least:,} rows.")
    return rows[rows.groupby(attribute, observed=True).transform("size") >= least]
