"""Present any table in the form that a learner can read."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import check_array

from hgr_plugins._utils.columns import (
    as_array,
    as_columns,
    as_numbers,
    describe,
    inferred_type,
    is_time,
    plain_numbers,
)
from hgr_plugins._utils.kinds import is_numeric
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import warn

MAX_CATEGORIES = 255  # what histogram boosting can hold; rarer categories of a column share one code
_NOTABLE_SHARE_UNSEEN = 0.05


def as_table(X: Any, *, keep_sparse: bool = False) -> Any:
    """Return ``X`` as a frame with its own labels, or as a sparse matrix that can be indexed by row."""
    if sparse.issparse(X):
        X = check_array(X, accept_sparse="csr", ensure_all_finite="allow-nan", input_name="X")
        return X if keep_sparse else pd.DataFrame(X.toarray())
    if isinstance(X := as_array(X), pd.DataFrame):
        as_columns(X, "X", allow_missing=True)
        return X
    # A plain conversion of a list would turn its numbers into text as soon as one column is text.
    dtype = object if isinstance(X, list) else None
    array = check_array(X, dtype=dtype, ensure_all_finite=False, input_name="X")
    return as_columns(array, "X", allow_missing=True)


class TableEncoder:
    """Encode a frame for a learner. An unseen category is no category.

    Categories become codes if the learner is ``native`` to them, as histogram boosting is, and else
    indicators. With ``impute``, a missing number becomes the median and an indicator. Times are standardised.
    """

    # The mean and the spread of each column of times, by its place among the numbers. Format 1 has none.
    time_scales: dict[int, tuple[Any, Any]] = {}
    _as_frame = True

    def __init__(self, X: pd.DataFrame, *, native: bool, impute: bool) -> None:
        self.native = native
        self.is_category = np.array([not _holds_numbers(column) for _, column in X.items()])
        self.encoder = self.imputer = None
        # As microseconds, times would swamp every other column of a linear model or a network.
        self.time_scales = {
            position: (np.nanmean(values := as_numbers(column)), np.nanstd(values) or 1)
            for position, (_, column) in enumerate(X.loc[:, ~self.is_category].items())
            if is_time(column) and column.count()
        }
        if self.is_category.any():
            if self.native:
                self.encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
            else:
                self.encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
            self.encoder.set_params(max_categories=MAX_CATEGORIES).set_output(transform="default")
            levels, codes = self._categories(X)
            # Counting the rows is slow, and matters only where rare categories must be merged.
            self.encoder.fit(levels if len(levels) < MAX_CATEGORIES else np.take_along_axis(levels, codes, 0))
        if impute and not self.is_category.all():
            self.imputer = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
            self.imputer.set_output(transform="default").fit(self._numbers(X))

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | Floats:
        numbers = self._numbers(X)
        if self.imputer is not None:
            numbers = self.imputer.transform(numbers)
        codes = np.empty((len(X), 0)) if self.encoder is None else self._codes(X, self.encoder)
        if not self.native:
            return np.hstack([numbers, codes])
        # Keep the columns' order and names, to which the learner's own settings may refer.
        encoded = np.empty(X.shape)
        encoded[:, ~self.is_category], encoded[:, self.is_category] = numbers, codes
        if not self._as_frame:
            return encoded
        frame = pd.DataFrame(encoded, columns=X.columns.astype(str))
        return frame.astype(dict.fromkeys(frame.columns[self.is_category], "category"))

    def for_arrays(self) -> "TableEncoder":
        """Return an encoder that gives the same codes in a plain array, which is quicker to make."""
        other = copy.copy(self)
        other._as_frame = False
        return other

    def _categories(self, X: pd.DataFrame) -> tuple[np.ndarray, Codes]:
        """Return each column's categories, repeated to one length, and each row's place among them."""
        levels, places = zip(
            *(_as_text(column) for _, column in X.loc[:, self.is_category].items()), strict=True
        )
        return np.column_stack([np.resize(one, max(map(len, levels))) for one in levels]), np.column_stack(
            places
        )

    def _codes(self, X: pd.DataFrame, encoder: Any) -> Floats:
        levels, places = self._categories(X)
        for label, column, rows, known in zip(
            X.columns[self.is_category], levels.T, places.T, encoder.categories_, strict=True
        ):
            if (share := 1 - pd.Index(column, dtype=object).isin(known)[rows].mean()) > _NOTABLE_SHARE_UNSEEN:
                message = f"{describe('X', label)} has categories unseen in fit in {share:.0%} of its rows"
                warn(f"{message}; they count as no category.")
        if self.native:
            return np.take_along_axis(encoder.transform(levels), places, 0)
        return encoder.transform(np.take_along_axis(levels, places, 0))

    def _numbers(self, X: pd.DataFrame) -> Floats:
        X = X.iloc[:, ~self.is_category] if self.is_category.any() else X
        numbers, (plain, values) = np.empty(X.shape, order="F"), plain_numbers(X)
        numbers[:, plain] = values
        for position in sorted({*np.flatnonzero(~plain), *self.time_scales}):
            label, column = X.columns[position], X.iloc[:, position]
            try:
                numbers[:, position] = as_numbers(column)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{describe('X', label)} held numbers in fit, but now: {error}") from error
            if position in self.time_scales:
                if column.count() and not is_time(column):
                    raise ValueError(
                        f"{describe('X', label)} held times in fit, but now holds {column.dtype}."
                    )
                mean, spread = self.time_scales[position]
                numbers[:, position] = (numbers[:, position] - mean) / spread
        return numbers


def _holds_numbers(column: pd.Series) -> bool:
    return is_numeric(column) or inferred_type(column) == "boolean"


def _as_text(column: pd.Series) -> tuple[np.ndarray, Codes]:
    """Spell each category, so that strings, objects and pandas categories encode alike. Number the rows."""
    codes, levels = pd.factorize(column)
    # pandas turns whole numbers into floats when a value is missing; 1.0 is still the category 1.
    spelt = [f"={int(one) if isinstance(one, float) and one.is_integer() else one}" for one in levels]
    spelt += ["missing"] * bool((codes < 0).any())
    return np.array(spelt, dtype=object), codes % len(spelt)
