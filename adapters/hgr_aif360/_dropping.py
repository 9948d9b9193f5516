"""``drop_prot_attr``: keep the protected attributes out of the features, under whatever name they come."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy import sparse

from hgr_plugins._utils.copies import copied_columns
from hgr_plugins._utils.warn import warn


def columns_to_drop(X: Any, attributes: pd.DataFrame) -> list[Any]:
    """Return the columns that have an attribute's name, or that merely recode one."""
    if not isinstance(X, pd.DataFrame) and not sparse.issparse(X):
        return []
    named = [name for name in attributes if isinstance(name, str)]
    known = attributes.notna().all(axis=1).to_numpy()
    copies = copied_columns(X[known], attributes[known]) if known.any() else []
    if recoding := [label for label in copies if label not in named]:
        warn(
            f"The column(s) {recoding} only recode the protected attribute, so they are left out with it. "
            "Drop them yourself to end this warning, or pass drop_prot_attr=False to let the model read them."
        )
    if not without(X, named + recoding).shape[1]:
        raise ValueError("X holds nothing but the protected attribute, which drop_prot_attr=True leaves out.")
    return named + recoding


def without(X: Any, dropped: list[Any], labels: Sequence[Any] = ()) -> Any:
    """Return a table without those columns. An array as wide as fit's ``labels`` loses them by position."""
    unlabelled = sparse.issparse(X) or (isinstance(X, pd.DataFrame) and isinstance(X.columns, pd.RangeIndex))
    if not unlabelled:
        return X.drop(columns=dropped, errors="ignore") if isinstance(X, pd.DataFrame) else X
    labels = labels if len(labels) else range(X.shape[1])
    if not dropped or X.shape[1] != len(labels):
        return X
    kept = [position for position, label in enumerate(labels) if label not in dropped]
    return X[:, kept] if sparse.issparse(X) else X.iloc[:, kept].set_axis(pd.RangeIndex(len(kept)), axis=1)
