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
    describe,
    is_text,
    is_time,
    plain_numbers,
)
from hgr_plugins._input.one_hot import OneHot, find_one_hot
from hgr_plugins._stored import Stored
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins._utils.warn import warn
from hgr_plugins.exceptions import UnseenCategoryWarning

MAX_CATEGORIES = 255  # what histogram boosting can hold; rarer categories of a column share one code
FEWEST_PEOPLE = 5  # who must share a text value before a model may hold it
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


def common_values(column: pd.Series, subjects: Codes | None = None) -> pd.Index:
    """Return the values that enough people share for a model to hold them, the commonest first."""
    codes, values = pd.factorize(column)
    if subjects is not None:
        codes = codes[~pd.DataFrame({"value": codes, "subject": subjects}).duplicated()]
    counts = np.bincount(codes[codes >= 0], minlength=len(values))
    order = np.argsort(-counts, kind="stable")
    return pd.Index(values.tolist(), dtype=object)[order[counts[order] >= fewest_people(len(column))]]


def fewest_people(n_rows: int) -> int:
    """In a table of under 80 rows every category is rare, so fewer people are enough there."""
    return min(FEWEST_PEOPLE, 1 + n_rows // 20)


class TableEncoder(Stored):
    """Encode a frame for a learner. A rare or unseen category is no category, and is not stored.

    Categories become codes if the learner is ``native`` to them, as histogram boosting is, and else
    indicators. With ``impute``, a missing number becomes the median and an indicator. Times are standardised.
    With ``join_one_hot``, a native learner gets one-hot columns as one column of categories, which is faster.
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
        levels, places = self._categories(X)
        columns, shares = [], []
        for names, codes in zip(levels.T, places.T, strict=True):
            common = common_values(pd.Series(codes), subjects).to_numpy(np.intp)
            rows = codes[np.isin(codes, common)]
            shares.append(1 - len(rows) / len(codes))
            # Counting the rows is slow, and matters only where the rarer categories must share a code.
            columns.append(
                names[rows if len(common) >= MAX_CATEGORIES else common] if len(rows) else ["missing"]
            )
        self.rare_shares = shares
        return np.column_stack([np.resize(np.array(one, object), max(map(len, columns))) for one in columns])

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
        for place, (label, known) in enumerate(
            zip(X.columns[self.is_category], encoder.categories_, strict=True)
        ):
            share = 1 - pd.Index(levels[:, place], dtype=object).isin(known)[places[:, place]].mean()
            rare = self.rare_shares[place] if self.rare_shares else 0
            by_chance = rare and rare + 3 * np.sqrt(rare / len(X)) + 3 / len(X)
            if share > _NOTABLE_SHARE_UNSEEN + by_chance:
                message = f"{describe('X', label)} has categories unseen in fit in {share:.0%} of its rows"
                warn(f"{message}; they count as no category.", UnseenCategoryWarning)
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


def _as_text(column: pd.Series) -> tuple[np.ndarray, Codes]:
    """Spell each category, so that strings, objects and pandas categories encode alike. Number the rows."""
    codes, levels = pd.factorize(column)
    # pandas turns whole numbers into floats when a value is missing; 1.0 is still the category 1.
    spelt = [f"={int(one) if isinstance(one, float) and one.is_integer() else one}" for one in levels]
    spelt += ["missing"] * bool((codes < 0).any())
    return np.array(spelt, dtype=object), codes % len(spelt)
