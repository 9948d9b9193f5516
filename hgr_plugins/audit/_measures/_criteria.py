"""How far the decisions, and the score, are from each criterion."""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils.types import Floats
from hgr_plugins.audit._measures._contrasts import Contrasts
from hgr_plugins.audit._measures._dependence import dependence, kind_of
from hgr_plugins.audit._measures._rates import RATES, compared_rates
from hgr_plugins.audit._table._cases import Cases
from hgr_plugins.audit._table._groupings import AuditGrouping
from hgr_plugins.core import MaximalCorrelationResult
from hgr_plugins.fairness import Criterion, table_hgr

_MOST_ROWS = 200_000  # which give a score's maximal correlation to within 0.005
_COLUMNS = ["attribute", "criterion", "rows", "gap", "gap_low", "gap_high", "hgr", "pvalue", "beyond_chance"]


def criteria_table(
    grouping: AuditGrouping,
    cases: Cases,
    counts: Floats,
    contrasts: dict[str, Contrasts],
    adjusted: dict[str, Contrasts],
    adverse: bool,
) -> pd.DataFrame:
    """Return a row for each criterion on which two of the compared groups can be set side by side."""
    found, pvalues = [], {name: one.pvalue() for name, one in contrasts.items() if one.main.any()}
    for criterion in cases.criteria:
        names = compared_rates(criterion, adverse)
        if not (measured := [name for name in names if name in pvalues]):
            continue
        cells = np.any([RATES[name].among for name in names], axis=0)
        table = (counts * cells[..., None])[..., grouping.compared]
        row = {"attribute": grouping.name, "criterion": criterion.name, "rows": round(table.sum())}
        row |= _gap_columns([contrasts[name] for name in measured], "")
        row |= {"hgr": table_hgr(table, criterion), "pvalue": min(pvalues[name] for name in measured)}
        if cases.score is not None:
            rows = cells[cases.decided, cases.labels] & grouping.compared[grouping.codes]
            row["score_hgr"], row["score_pvalue"] = _score_hgr(criterion, grouping, cases, rows)
        if set(names) <= set(adjusted) and any(adjusted[name].main.any() for name in names):
            row |= _gap_columns([adjusted[name] for name in names], "adjusted_")
        found.append(row)
    return pd.DataFrame(
        found, columns=list(dict.fromkeys([*_COLUMNS, *(key for row in found for key in row)]))
    )


def _gap_columns(contrasts: list[Contrasts], prefix: str) -> dict[str, Any]:
    low, gap, high = np.max([one.gap() for one in contrasts], axis=0)
    figures = {"gap": gap, "gap_low": low, "gap_high": high, "beyond_chance": bool(low > 0)}
    return {prefix + name: value for name, value in figures.items()}


def _score_hgr(
    criterion: Criterion, grouping: AuditGrouping, cases: Cases, rows: np.ndarray
) -> MaximalCorrelationResult:
    assert cases.score is not None
    rows = np.flatnonzero(rows)
    if len(rows) > _MOST_ROWS:
        rows = np.random.default_rng(0).choice(rows, _MOST_ROWS, replace=False)
    outcome, given = criterion.roles(cases.score[rows], cases.labels[rows])
    # A score's values may be too many to condition on one by one. For two values the kind changes nothing.
    kinds = {"x_type": kind_of(outcome), "y_type": "categorical", "given_type": "continuous"}
    subjects = None if cases.subjects is None else cases.subjects[rows]
    return dependence(outcome, grouping.codes[rows], given=given, subjects=subjects, **kinds)
