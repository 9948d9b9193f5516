"""Hide columns from a model by making them constant, so that a learner which names them still works."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

Blanks = dict[int, Any]  # by position, a column of one row


def column_labels(X: Any) -> list[Any]:
    return list(range(X.shape[1]) if sparse.issparse(X) else X.columns)


def read_blanks(names: list[Any], X: Any) -> Blanks:
    """Return the commonest value of each column that the user names."""
    labels = column_labels(X)
    if unknown := [name for name in names if name not in labels or isinstance(name, bool | np.bool_)]:
        raise ValueError(f"adjustment_excludes names {unknown}, but the columns of X are {labels!r:.300}.")
    positions = [position for position, label in enumerate(labels) if label in names]
    if len(positions) == len(labels):
        raise ValueError("adjustment_excludes names every column of X, which leaves nothing to adjust by.")
    return {
        position: None if sparse.issparse(X) else _commonest(X.iloc[:, position]) for position in positions
    }


def _commonest(column: pd.Series) -> pd.Series:
    codes = pd.factorize(column)[0]
    return column.iloc[
        [(codes == np.bincount(codes[codes >= 0], minlength=1).argmax()).argmax()]
    ].reset_index(drop=True)


def blanked(X: Any, blanks: Blanks) -> Any:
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
