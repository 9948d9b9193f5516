"""A sparse, labelled contingency table that adds up across chunks and machines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from hgr_plugins._input.columns import as_columns, check_lengths, check_same_order, check_weights
from hgr_plugins._utils import Codes


@dataclass(frozen=True, eq=False)
class JointCounts:
    """Counts of the pairs (x, y). ``a + b`` equals the counts of both sets of rows together.

    Attributes
    ----------
    table : sparse array of shape (n_x, n_y)
        The total weight of each pair.
    x_categories, y_categories : pandas.Index
        The sorted labels of the rows and columns; a ``MultiIndex`` for a variable with several columns.

    Examples
    --------
    >>> from hgr_plugins.core import JointCounts
    >>> counts = JointCounts.from_data(["a", "b"], [0, 1]) + JointCounts.from_data(["b", "c"], [1, 1])
    >>> counts.x_categories.tolist(), counts.table.toarray().tolist()
    (['a', 'b', 'c'], [[1.0, 0.0], [0.0, 2.0], [0.0, 1.0]])
    """

    table: sparse.csr_array
    x_categories: pd.Index
    y_categories: pd.Index

    @classmethod
    def from_data(cls, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> "JointCounts":
        """Count the rows. Each distinct value, or row of values, is a category."""
        check_same_order(X=X, y=y, sample_weight=sample_weight)
        X, y = as_columns(X, "X"), as_columns(y, "y")
        check_lengths(X=X, y=y)
        weights = check_weights(sample_weight, len(X))
        if not (kept := weights > 0).all():
            X, y, weights = X[kept], y[kept], weights[kept]
        return cls._from_cells(weights, *_categorise(as_symbols(X)), *_categorise(as_symbols(y)))

    @classmethod
    def _from_cells(
        cls, weights: np.ndarray, x: Codes, x_categories: pd.Index, y: Codes, y_categories: pd.Index
    ) -> "JointCounts":
        shape = (len(x_categories), len(y_categories))
        return cls(sparse.csr_array((weights, (x, y)), shape=shape), x_categories, y_categories)

    def __add__(self, other: "JointCounts") -> "JointCounts":
        if not isinstance(other, JointCounts):
            return NotImplemented
        mine, theirs = self.table.tocoo(), other.table.tocoo()
        x, x_categories = _union(self.x_categories, other.x_categories, "X")
        y, y_categories = _union(self.y_categories, other.y_categories, "y")
        rows = x[np.concatenate([mine.row, theirs.row + len(self.x_categories)])]
        columns = y[np.concatenate([mine.col, theirs.col + len(self.y_categories)])]
        weights = np.concatenate([mine.data, theirs.data])
        return self._from_cells(weights, rows, x_categories, columns, y_categories)


def as_symbols(frame: pd.DataFrame) -> pd.Index:
    """Return each row as one label. Pandas categories become plain values, so that chunks can differ."""
    columns = [
        column.astype(column.cat.categories.dtype) if column.dtype == "category" else column
        for _, column in frame.items()
    ]
    return pd.Index(columns[0]) if len(columns) == 1 else pd.MultiIndex.from_arrays(columns)


def check_same_columns(known: pd.Index, new: pd.Index, name: str) -> None:
    """Raise unless two sets of symbols have the same width, and the same names where both have names."""
    if known.nlevels != new.nlevels:
        raise ValueError(f"{name} has {new.nlevels} columns, but had {known.nlevels} before.")
    named = all(isinstance(label, str) for label in [*known.names, *new.names])
    if named and known.names != new.names:
        raise ValueError(f"{name} has the columns {list(new.names)}, but had {list(known.names)} before.")


def _categorise(symbols: pd.Index) -> tuple[Codes, pd.Index]:
    """Return each label's code, and the sorted distinct labels."""
    codes, categories = symbols.factorize(sort=True)
    return codes, categories.set_names(symbols.names)


def _union(first: pd.Index, second: pd.Index, name: str) -> tuple[Codes, pd.Index]:
    """Merge two sets of labels. The codes are for those of ``first`` followed by those of ``second``."""
    check_same_columns(first, second, name)
    return _categorise(first.append(second).set_names(first.names))
