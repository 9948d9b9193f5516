"""``drop_prot_attr``: keep the protected attributes out of the features, under whatever name they come."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator

from hgr_plugins._input.recodings import attribute_columns
from hgr_plugins.fairness import constrained_widths


def columns_to_drop(X: Any, attributes: pd.DataFrame, learner: Any = None) -> list[Any]:
    """Return the columns that have an attribute's name, or that merely recode one.

    If the learner has a constraint for each column of X, they stay in place, and the fit makes them constant.
    The fit searches the other columns again, since more can show once it has left out rows of zero weight.
    """
    if not isinstance(X, pd.DataFrame) and not sparse.issparse(X):
        return []
    will_be_fitted = learner is not None and not isinstance(learner, FrozenEstimator)
    if will_be_fitted and X.shape[1] in constrained_widths(learner):
        return []
    names = [name for name in attributes if isinstance(name, str)]
    dropped = list(dict.fromkeys(names + attribute_columns(X, attributes)))
    if not drop_columns(X, dropped).shape[1]:
        raise ValueError("X holds nothing but the protected attribute, which drop_prot_attr=True leaves out.")
    return dropped


def drop_columns(X: Any, dropped: list[Any], labels: Sequence[Any] = ()) -> Any:
    """Return a table without those columns. An array as wide as fit's ``labels`` loses them by position."""
    unlabelled = sparse.issparse(X) or (isinstance(X, pd.DataFrame) and isinstance(X.columns, pd.RangeIndex))
    if not unlabelled:
        return X.drop(columns=dropped, errors="ignore") if isinstance(X, pd.DataFrame) else X
    labels = labels if len(labels) else range(X.shape[1])
    if not dropped or X.shape[1] != len(labels):
        return X
    kept = [position for position, label in enumerate(labels) if label not in dropped]
    return X[:, kept] if sparse.issparse(X) else X.iloc[:, kept].set_axis(pd.RangeIndex(len(kept)), axis=1)
