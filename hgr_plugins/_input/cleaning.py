"""Prepare X for any model: hide the columns that none may read, and give each category one spelling."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hgr_plugins._input.columns import is_text, is_time
from hgr_plugins._input.encoding import common_values
from hgr_plugins._input.identifiers import is_identifier, people_column
from hgr_plugins._input.recodings import attribute_columns
from hgr_plugins._input.repeats import Repeats, find_repeats, group_codes
from hgr_plugins._input.sample import Sample
from hgr_plugins._input.spellings import Spellings, respell, usual_spellings
from hgr_plugins._utils import Codes, joint_codes

HiddenColumns = dict[int, Any]  # by position, the value to fill in, as a column of one row


class TableCleaner:
    """Hides identifiers and copies of the attribute in X, and merges the spellings of its categories.

    A hidden column becomes constant but keeps its place, so a learner's settings still find the others.
    """

    def __init__(self) -> None:
        self.dropped: dict[Any, str] = {}  # why each column is left out, by its label
        self.hidden_columns: HiddenColumns = {}
        self.usual: dict[Any, dict[str, Any]] = {}  # the usual spellings in each text column, by its label
        self.merged: Spellings = {}

    def fit_transform(
        self, sample: Sample, *, drop_attribute: bool, keep_prose: bool = False
    ) -> tuple[Any, Repeats]:
        """Return the clean X, and which of its rows repeat.

        ``keep_prose`` is for a learner that reads text by its words, where every row has its own text.
        """
        X, attribute, subjects = sample.X, sample.attribute_table(), sample.subjects
        if not (isinstance(X, pd.DataFrame) or sparse.issparse(X)):
            positions = np.arange(len(sample.weights))
            return X, Repeats(positions if subjects is None else joint_codes(subjects), positions)
        labels = column_labels(X)
        recoding = attribute_columns(X, attribute) if drop_attribute and attribute is not None else []
        self.dropped = dict.fromkeys(recoding, "attribute")
        others = _full_columns(X) if sparse.issparse(X) else X
        others = others.drop(columns=recoding, errors="ignore") if recoding else others
        groups = None if attribute is None else group_codes(attribute)
        y = None if sample.y is None else joint_codes(sample.y)
        for label, column in others.items():
            if not (keep_prose and is_prose(column)) and is_identifier(column, groups, y):
                self.dropped[label] = "identifier"
        if subjects is None and groups is not None:
            subjects = people_column(others, groups, y)
        self._check_something_is_left(labels)
        self.hidden_columns = {
            position: fill_value(X, position, neutral=self.dropped[label] == "identifier")
            for position, label in enumerate(labels)
            if label in self.dropped
        }
        if isinstance(X, pd.DataFrame):
            self._learn_spellings(X, subjects)
        X = self.transform(X)
        return X, find_repeats(X, sample.y, attribute, subjects)

    def transform(self, X: Any) -> Any:
        return hide_columns(self.with_usual_spellings(X), self.hidden_columns)

    def with_usual_spellings(self, X: Any) -> Any:
        """Return X with the spellings of the fit, but with no column hidden."""
        if not self.usual or not isinstance(X, pd.DataFrame):
            return X
        for position in np.flatnonzero([label in self.usual for label in X]):
            column, changes = respell(X.iloc[:, position], self.usual[X.columns[position]])
            if changes:
                X = X.copy()
                X.isetitem(position, column)
        return X

    def restore_hidden_columns(self, X: Any, labels: Any) -> Any:
        """Add back the hidden columns of the fit, if they are all that X lacks."""
        if not self.dropped or labels is None or not isinstance(X, pd.DataFrame) or X.shape[1] >= len(labels):
            return X
        expected = [label for label in labels if label in X or label not in self.dropped]
        named = all(isinstance(label, str) for label in labels)
        return X.reindex(columns=labels) if named and expected == list(X) else X

    def _learn_spellings(self, X: pd.DataFrame, subjects: Codes | None) -> None:
        """Record the usual spelling of each common value in each text column."""
        for label, column in X.items():
            if label not in self.dropped and is_text(column):
                usual = usual_spellings(column)
                column, changes = respell(column, usual)
                common = set(common_values(column, subjects))  # a rare value could identify someone
                self.usual[label] = {key: value for key, value in usual.items() if value in common}
                self.merged |= {old: new for old, new in changes.items() if new in common}

    def _check_something_is_left(self, labels: list[Any]) -> None:
        if not self.dropped or any(label not in self.dropped for label in labels):
            return
        if "identifier" in self.dropped.values():
            raise ValueError(
                f"X holds nothing but columns that no model may read: {self.dropped}. Add features. If such "
                "whole numbers are a measurement, pass them as fractions, such as column / column.max()."
            )
        raise ValueError("X holds nothing but the protected attribute, which drop_prot_attr=True leaves out.")


def _full_columns(X: Any) -> pd.DataFrame:
    """Return the columns of a sparse matrix that are mostly filled, as an identifier is."""
    columns = np.flatnonzero(np.bincount(X.indices, minlength=X.shape[1]) > X.shape[0] / 2)
    return pd.DataFrame(X[:, columns].toarray(), columns=columns.tolist())


def is_prose(column: pd.Series) -> bool:
    """Tell whether a column holds free text: many different values, most of them of several words."""
    if not is_text(column) or 2 * column.nunique() <= column.count():
        return False
    return bool(column.dropna().iloc[:200].astype(str).str.strip().str.count(r"\s+").median() >= 2)


def record_cleaning(estimator: Any, cleaner: TableCleaner, sample: Sample) -> None:
    """Set the fitted attributes that say what was done to the user's input."""
    estimator.dropped_columns_ = dict(cleaner.dropped)
    estimator.merged_spellings_ = ({"X": cleaner.merged} if cleaner.merged else {}) | sample.spellings


def column_labels(X: Any) -> list[Any]:
    return list(range(X.shape[1]) if sparse.issparse(X) else X.columns)


def fill_value(X: Any, position: int, *, neutral: bool = False) -> pd.Series | None:
    """Return a column's commonest value, or zero or empty text if that is rare or ``neutral`` is set."""
    if sparse.issparse(X):
        return None
    column = X.iloc[:, position]
    if not neutral and len(common := common_values(column)):
        return pd.Series(common[:1].tolist(), dtype=_plain_dtype(column))
    if is_time(column):
        return pd.Series([pd.Timestamp(0)])
    return pd.Series([""] if is_text(column) else [0], dtype=_plain_dtype(column))


def _plain_dtype(column: pd.Series) -> Any:
    """Return a column's dtype without its list of categories, which would store every value."""
    return "category" if column.dtype == "category" else column.dtype


def hide_columns(X: Any, hidden: HiddenColumns) -> Any:
    """Return X with a constant in each of these columns, which is zero if X is sparse."""
    if not hidden:
        return X
    if sparse.issparse(X):
        return X @ sparse.diags_array(1.0 - np.isin(np.arange(X.shape[1]), list(hidden)))
    X = X.copy()
    for position, value in hidden.items():
        X.isetitem(position, value.repeat(len(X)).array)
    return X


def shuffled(X: Any, position: int, order: np.ndarray) -> Any:
    """Return the table with the values of one column in another order."""
    if sparse.issparse(X):
        return hide_columns(X, {position: None}) + (X - hide_columns(X, {position: None}))[order]
    X = X.copy()
    X.isetitem(position, X.iloc[order, position].array)
    return X
