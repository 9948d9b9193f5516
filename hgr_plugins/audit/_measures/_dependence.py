"""The maximal correlation, as the audit uses it."""

from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.kinds import is_continuous
from hgr_plugins.audit._table._columns import MIN_ROWS
from hgr_plugins.core import MaximalCorrelationResult, maximal_correlation

NO_DEPENDENCE = MaximalCorrelationResult(0.0, 1.0, 0.0, np.zeros(0), np.zeros(0))


def kind_of(values: Any) -> str:
    return "continuous" if is_continuous(values) else "categorical"


def dependence(x: Any, y: Any, **options: Any) -> MaximalCorrelationResult:
    """Return ``maximal_correlation``. A constant, or too few people, gives zero without any warning."""
    subjects = options.get("subjects")
    if len(y if subjects is None else pd.unique(subjects)) < MIN_ROWS:
        return NO_DEPENDENCE
    if any((pd.DataFrame(one).nunique(dropna=False) < 2).all() for one in (x, y)):
        return NO_DEPENDENCE
    return maximal_correlation(x, y, **options)
