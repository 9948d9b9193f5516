"""How far the decisions, and the score, are from each criterion."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils.kinds import is_quantity
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import expecting
from hgr_plugins.audit._divisions import Division
from hgr_plugins.audit._records import EMPTY, MIN_ROWS
from hgr_plugins.core import MaximalCorrelationResult, maximal_correlation
from hgr_plugins.exceptions import EmptyGroupWarning
from hgr_plugins.fairness import Criterion, fairness_gap, fairness_gap_interval

CRITERIA_COLUMNS = ["attribute", "criterion", "rows", "gap", "gap_low", "gap_high", "hgr", "pvalue"]
NO_DEPENDENCE = MaximalCorrelationResult(0.0, 1.0, 0.0, np.zeros(0), np.zeros(0))


def kind_of(values: Any) -> str:
    return "continuous" if is_quantity(values) else "categorical"


def dependence(x: Any, y: Any, **options: Any) -> MaximalCorrelationResult:
    """Return ``maximal_correlation``. A constant is no surprise in an audit, so it draws no warning."""
    if any((pd.DataFrame(one).nunique(dropna=False) < 2).all() for one in (x, y)):
        return NO_DEPENDENCE
    return maximal_correlation(x, y, **options)


def measure_criteria(
    division: Division, decided: Codes, labels: Codes, score: Floats | None, criteria: Sequence[Criterion]
) -> Iterator[dict[str, Any]]:
    """Yield a row for each criterion on which two of the compared groups can be set side by side."""
    for criterion in criteria:
        rows = division.compared[division.codes] & ((labels != EMPTY) | (criterion.given is None))
        groups, y, decision = division.codes[rows], labels[rows], decided[rows]
        given = criterion.roles(decision, y)[1]
        subjects = None if division.subjects is None else division.subjects[rows]
        strata = pd.Series(groups).groupby(np.zeros_like(y) if given is None else given)
        if len(groups) < MIN_ROWS or strata.nunique().max() < 2:
            continue
        options: dict[str, Any] = {"criterion": criterion.name, "sensitive_type": "categorical"}
        with expecting(EmptyGroupWarning):  # the table of rates has a dash there
            gap = fairness_gap(y, decision, sensitive_features=groups, **options)
            interval = fairness_gap_interval(
                y, decision, sensitive_features=groups, subjects=subjects, **options
            )
        values = [
            division.name,
            criterion.name,
            len(y),
            gap,
            *interval,
            *_hgr(criterion, decision, y, groups, subjects),
        ]
        row = dict(zip(CRITERIA_COLUMNS, values, strict=True))
        if score is not None:
            row["score_hgr"], row["score_pvalue"] = _hgr(criterion, score[rows], y, groups, subjects)
        yield row


def _hgr(
    criterion: Criterion, predicted: np.ndarray, y: Codes, groups: Codes, subjects: Codes | None
) -> MaximalCorrelationResult:
    outcome, given = criterion.roles(predicted, y)
    # A score's values may be too many to condition on one by one. For two values the kind changes nothing.
    kinds = {"x_type": kind_of(outcome), "y_type": "categorical", "given_type": "continuous"}
    return dependence(outcome, groups, given=given, subjects=subjects, **kinds)
