"""Hide columns from a model by making them constant, so that a learner which names them still works."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hgr_plugins._utils.columns import is_text, is_time
from hgr_plugins._utils.tables import common_values

Blanks = dict[int, Any]  # by position, a column of one row


def column_labels(X: Any) -> list[Any]:
    return list(range(X.shape[1]) if sparse.issparse(X) else X.columns)


def filler(X: Any, position: int, *, neutral: bool = False) -> pd.Series | None:
    """Return what to fill a column with: its commonest value, or one of nobody's if that is rare."""
    if sparse.issparse(X):
        return None
    column = X.iloc[:, position]
    if not neutral and len(common := common_values(column)):
        return pd.Series(common[:1].tolist(), dtype=_plain_dtype(column))
    if is_time(column):
        return pd.Series([pd.Timestamp(0)])
    return pd.Series([""] if is_text(column) else [0], dtype=_plain_dtype(column))


def _plain_dtype(column: pd.Series) -> Any:
    """A pandas category would carry all the column's values along."""
    return "category" if column.dtype == "category" else column.dtype


def blanked(X: Any, blanks: Blanks) -> Any:
    if not blanks:
        return X
    if sparse.issparse(X):
        return X @ sparse.diags_array(1.0 - np.isin(np.arange(X.shape[1]), list(blanks)))
    X = X.copy()
    for position, value in blanks.items():
        X.isetitem(position, value.repeat(len(X)).array)
    return X


def shuffled(X: Any, position: int, order: np.ndarray) -> Any:
    """Return the table with the values of one column in another order."""
    if sparse.issparse(X):
        return blanked(X, {position: None}) + (X - blanked(X, {position: None}))[order]
    X = X.copy()
    X.isetitem(position, X.iloc[order, position].array)
    return X
