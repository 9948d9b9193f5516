"""Present any table in the form that a learner can read."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import check_array

from hgr_plugins._input.columns import (
    as_array,
    as_columns,
    as_numbers,
    describe_column,
    is_text,
    is_time,
    plain_numbers,
)
from hgr_plugins._input.one_hot import OneHot, find_one_hot
from hgr_plugins._input.spellings import as_text
from hgr_plugins._stored import Stored
from hgr_plugins._utils import Codes, Floats, warn
from hgr_plugins.exceptions import UnseenCategoryWarning

MAX_CATEGORIES = 255  # what histogram boosting can hold; rarer categories of a column share one code
FEWEST_PEOPLE = 5  # who must share a text value before a model may store it; a rule of thumb for privacy
_NOTABLE_SHARE_UNSEEN = 0.05  # of the rows; a rule of thumb that only decides a warning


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


def common_values(column: pd.Series, subjects: Codes | None = None) -> pd.Index:
    """Return the values that enough people share for a model to hold them, the commonest first."""
    codes, values = pd.factorize(column)
    if subjects is not None:
        codes = codes[~pd.DataFrame({"value": codes, "subject": subjects}).duplicated()]
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    order = np.argsort(-counts, kind="stable")
    return pd.Index(values.tolist(), dtype=object)[order[counts[order] >= fewest_people(len(column))]]


def fewest_people(n_rows: int) -> int:
    """Return how many people must share a value. Under 80 rows all values are rare, so fewer will do."""
    return min(FEWEST_PEOPLE, 1 + n_rows // 20)


class TableEncoder(Stored):
    """Encode a frame for a learner. A rare or unseen category gets no code, and is not stored.

    Categories become codes for a learner with ``native`` support, such as histogram boosting, and otherwise
    indicators. With ``impute``, a missing number becomes the median and an indicator. Times are standardised.
    With ``join_one_hot``, a native learner gets one-hot columns as one column of categories, which is faster.
    A ``ColumnTransformer`` would reorder the columns, and takes two to four times as long on Adult.
    """

    _as_frame = True

    def __init__(
        self,
        X: pd.DataFrame,
        *,
        native: bool,
        impute: bool,
        subjects: Codes | None = None,
        join_one_hot: bool = False,
    ) -> None:
        self.native = native
        self.is_category = np.array([is_text(column) for _, column in X.items()])
        self.rare_shares: Sequence[float] = ()  # of the rows, in each column of categories
        self.one_hot: Sequence[OneHot] = find_one_hot(X) if join_one_hot else ()
        self.encoder = self.imputer = None
        # The mean and the spread of each column of times. As microseconds they would swamp the other columns.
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
            self.encoder.fit(self._common_categories(X, subjects))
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
        is_category, kept = self.is_category.copy(), np.ones(X.shape[1], bool)
        for family in self.one_hot:
            first, *others = family.positions
            encoded[:, first] = 1 + family.codes(encoded[:, family.positions])
            is_category[first], kept[others] = True, False
        encoded = encoded[:, kept] if self.one_hot else encoded
        if not self._as_frame:
            return encoded
        frame = pd.DataFrame(encoded, columns=X.columns[kept].astype(str))
        return frame.astype(dict.fromkeys(frame.columns[is_category[kept]], "category"))

    def for_arrays(self) -> "TableEncoder":
        """Return an encoder that gives the same codes in a plain array, which is quicker to make."""
        other = copy.copy(self)
        other._as_frame = False
        return other

    def _common_categories(self, X: pd.DataFrame, subjects: Codes | None) -> np.ndarray:
        """Return a table with each column's common categories and no others. Note the share of the rest."""
        columns, shares = [], []
        for names, codes in self._categories(X):
            common = common_values(pd.Series(codes), subjects).to_numpy(np.intp)
            rows = codes[np.isin(codes, common)]
            shares.append(1 - len(rows) / len(codes))
            # Counting the rows is slow, and matters only where the rarer categories must share a code.
            kept = rows if len(common) >= MAX_CATEGORIES else common
            columns.append(names[kept] if len(kept) else np.array(["missing"], object))
        self.rare_shares = shares
        return _stack_repeating(columns)

    def _categories(self, X: pd.DataFrame) -> list[tuple[np.ndarray, Codes]]:
        return [_factorize_as_text(column) for _, column in X.loc[:, self.is_category].items()]

    def _codes(self, X: pd.DataFrame, encoder: Any) -> Floats:
        """Encode the columns of categories, and warn if many rows have unseen ones."""
        names, codes = zip(*self._categories(X), strict=True)
        for position, label in enumerate(X.columns[self.is_category]):
            is_known = pd.Index(names[position], dtype=object).isin(encoder.categories_[position])
            share = 1 - is_known[codes[position]].mean()
            rare = self.rare_shares[position] if self.rare_shares else 0
            # Allow for the share that was rare in the fit, and about three standard errors of it.
            by_chance = rare + 3 * np.sqrt(rare / len(X)) + 3 / len(X) if rare else 0
            if share > _NOTABLE_SHARE_UNSEEN + by_chance:
                name = describe_column("X", label)
                message = f"{name} has categories unseen in fit in {share:.0%} of its rows"
                warn(f"{message}; they count as no category.", UnseenCategoryWarning)
        levels, rows = _stack_repeating(names), np.column_stack(codes)
        if self.native:  # encoding each category once is faster than encoding each row
            return np.take_along_axis(encoder.transform(levels), rows, 0)
        return encoder.transform(np.take_along_axis(levels, rows, 0))

    def _numbers(self, X: pd.DataFrame) -> Floats:
        """Return the other columns as floats, with the times standardised."""
        X = X.iloc[:, ~self.is_category] if self.is_category.any() else X
        plain, values = plain_numbers(X)
        numbers = np.empty(X.shape, order="F")
        numbers[:, plain] = values
        for position in sorted({*np.flatnonzero(~plain), *self.time_scales}):
            name, column = describe_column("X", X.columns[position]), X.iloc[:, position]
            try:
                numbers[:, position] = as_numbers(column)
            except (TypeError, ValueError) as error:
                raise ValueError(f"{name} held numbers in fit, but now: {error}") from error
            if position in self.time_scales:
                if column.count() and not is_time(column):
                    raise ValueError(f"{name} held times in fit, but now holds {column.dtype}.")
                mean, spread = self.time_scales[position]
                numbers[:, position] = (numbers[:, position] - mean) / spread
        return numbers


def _factorize_as_text(column: pd.Series) -> tuple[np.ndarray, Codes]:
    """Return a column's categories as text, so that every dtype encodes alike, and each row's code."""
    codes, levels = pd.factorize(column)
    names = [f"={as_text(level)}" for level in levels]  # the prefix keeps them apart from "missing"
    if (codes < 0).any():
        names.append("missing")
    return np.array(names, dtype=object), codes % len(names)  # −1 becomes the last code


def _stack_repeating(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Make a table of columns of unequal lengths, by repeating the shorter ones."""
    return np.column_stack([np.resize(column, max(map(len, columns))) for column in columns])
