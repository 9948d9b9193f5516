"""Give each learner the table in a form that it can read, with the user's columns in the user's order."""

import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags

from hgr_plugins._input.cleaning import is_prose
from hgr_plugins._input.columns import inferred_type, is_text
from hgr_plugins._input.encoding import MAX_CATEGORIES, TableEncoder, as_table, common_values
from hgr_plugins._utils import Codes
from hgr_plugins.fairness._posteriors._inspection import is_estimator, library, names_columns, parts_of
from hgr_plugins.fairness._posteriors._learners import BOOSTING

_RARE = "(rare)"
# Both are rules of thumb that limit memory.
_WIDE = 500  # sparse columns, beyond which a linear model learns the groups, as boosting needs a dense copy
_WORDS = 2**15  # hashed columns for each column of free text
_FORBIDDEN = {"xgboost": r"[\[\]<]", "lightgbm": r'[\[\]{}":,]'}  # in the names of columns


def default_encoder(X: Any, subjects: Codes | None) -> Any:
    """Return the encoder for our own learner, or None for a wide sparse matrix, which stays as it is."""
    if sparse.issparse(X) and X.shape[1] > _WIDE:
        return None
    X = X if isinstance(X, pd.DataFrame) else as_table(X)
    if any(is_prose(column) for _, column in X.items()):
        return WordEncoder(X, subjects)
    return TableEncoder(X, native=True, impute=False, subjects=subjects, join_one_hot=True)


def learner_encoder(learner: Any, X: pd.DataFrame, subjects: Codes | None, parameters: Any) -> Any:
    """Return the encoder for a user's learner, which gets these fit ``parameters``."""
    if isinstance(learner, BOOSTING):
        return TableEncoder(X, native=True, impute=False, subjects=subjects)
    return LearnerEncoder(learner, X, subjects, any("cat" in key for key in parameters))


def reads_raw_tables(learner: Any) -> bool:
    """Tell whether a learner has a step of its own that selects or encodes columns."""
    return reads_words(learner) or any(
        isinstance(step, ColumnTransformer | OneHotEncoder | OrdinalEncoder)
        or get_tags(step).input_tags.string
        or get_tags(step).input_tags.categorical
        for step in parts_of(learner)[1:]
        if hasattr(step, "transform")
    )


def reads_words(learner: Any) -> bool:
    """Tell whether a learner has a vectoriser of text, or CatBoost's ``text_features``."""
    parts = parts_of(learner) if is_estimator(learner) else []
    return any(hasattr(part, "analyzer") or part.get_params().get("text_features") for part in parts)


def learns_categories(learner: Any) -> bool:
    """Tell whether text reaches only encoders that learn its categories, and no code that interprets it."""
    return not reads_words(learner) and all(
        library(part) == "sklearn"
        and getattr(part, "func", None) is None
        and isinstance(getattr(part, "categories", "auto"), str)
        and isinstance(getattr(part, "drop", None), str | None)
        for part in parts_of(learner)
        if hasattr(part, "transform")
    )


def takes_sparse(learner: Any) -> bool:
    return library(learner) == "catboost" or get_tags(learner).input_tags.sparse


def _takes_missing(learner: Any) -> bool:
    """Tell whether a learner reads missing values, or has an imputer of its own."""
    if isinstance(learner, Pipeline):
        steps = parts_of(learner)[1:]
        return any(hasattr(step, "add_indicator") for step in steps) or all(map(_takes_missing, steps))
    return library(learner) == "catboost" or get_tags(learner).input_tags.allow_nan


def _takes_categories(learner: Any) -> bool:
    """Tell whether the models inside a learner all read pandas categories, and get the table directly."""
    return not isinstance(learner, Pipeline) and all(
        isinstance(part, BOOSTING)
        or library(part) == "lightgbm"
        or (library(part) == "xgboost" and part.enable_categorical)
        for part in parts_of(learner)
        if len(parts_of(part)) == 1
    )


class LearnerEncoder:
    """Returns a frame in which each of the user's columns keeps its place and its name.

    Text becomes pandas categories where the learner reads those. It becomes one column of codes where the
    learner's settings refer to columns, and otherwise indicators named ``column=value``. Where the learner
    takes no missing numbers they become the median, and indicators of them follow the last column.
    """

    def __init__(self, learner: Any, X: pd.DataFrame, subjects: Codes | None, names_categories: bool) -> None:
        libraries = {library(part) for part in parts_of(learner)}
        self.as_categories = _takes_categories(learner)
        refers_to_columns = names_categories or names_columns(learner) or library(learner) == "catboost"
        self.one_each = self.as_categories or refers_to_columns  # whether text stays one column
        self.forbidden = "|".join(_FORBIDDEN[one] for one in sorted(libraries & _FORBIDDEN.keys()))
        self.keeps_integers = "catboost" in libraries  # it refuses fractions as categories
        table = TableEncoder(X, native=self.one_each, impute=not _takes_missing(learner), subjects=subjects)
        if self.one_each and table.imputer is not None:
            table.imputer.add_indicator = False
        self.table: Any = table.for_arrays()
        self.text_columns = np.flatnonzero(self.table.is_category).tolist()

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        values = np.asarray(self.table.transform(X))
        if not self.one_each:
            places, names = self._indicator_columns(X.columns)
            return pd.DataFrame(values[:, places], columns=self._names(names, X.columns))
        frame = pd.DataFrame(values, columns=self._names(list(map(str, X.columns)), X.columns))
        for place, position in enumerate(self.text_columns):
            codes = np.nan_to_num(values[:, position], nan=-1).astype(int)
            count = min(len(self.table.encoder.categories_[place]), MAX_CATEGORIES)
            column = pd.Categorical.from_codes(codes, range(count)) if self.as_categories else codes
            frame.isetitem(position, column)
        for position, dtype in enumerate(X.dtypes):
            if self.keeps_integers and dtype.kind in "biu":
                frame.isetitem(position, np.nan_to_num(values[:, position], nan=-1).astype(int))
        return frame

    def _indicator_columns(self, labels: pd.Index) -> tuple[Codes, list[str]]:
        """Return the positions that put the encoded columns in the user's order, and their names."""
        table, numbers = self.table, np.flatnonzero(~self.table.is_category)
        columns = [(position, str(labels[position])) for position in numbers.tolist()]
        if table.imputer is not None:
            missing = numbers[table.imputer.indicator_.features_]
            columns += [(len(labels), f"{labels[position]} is missing") for position in missing]
        if table.encoder is not None:
            for name in table.encoder.get_feature_names_out(list(map(str, self.text_columns))):
                position, _, value = name.partition("_")
                suffix = value if value.startswith("=") else f" is {value}"
                columns.append((int(position), f"{labels[int(position)]}{suffix}"))
        order = np.argsort([position for position, _ in columns], kind="stable")
        return order, [columns[place][1] for place in order]

    def _names(self, names: list[str], labels: pd.Index) -> list[str] | None:
        """Return the names as the learner allows them, or None where the user gave none."""
        allowed = [re.sub(self.forbidden, "_", name) for name in names] if self.forbidden else names
        named = all(isinstance(label, str) for label in labels)
        return allowed if named and len(set(allowed)) == len(allowed) else None


class RareValueMerger:
    """Gives rare text values one name, so that a learner's own encoder does not store them."""

    def __init__(self, X: pd.DataFrame, subjects: Codes | None) -> None:
        self.common = {}
        for position, (_, column) in enumerate(X.items()):
            if is_text(column) and inferred_type(column.astype(object)) == "string":
                common = common_values(column, subjects)
                if len(common) < column.nunique():
                    self.common[position] = common

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X.copy(deep=False)
        for position, common in self.common.items():
            column = X.iloc[:, position]
            merged = column.astype(object).where(column.isin(common) | column.isna(), _RARE)
            if is_text(column):
                merged = merged.astype("category" if column.dtype == "category" else column.dtype)
            X.isetitem(position, merged)
        return X


class WordEncoder:
    """Returns a sparse matrix of a table with free text. Words are hashed, so none is stored."""

    def __init__(self, X: pd.DataFrame, subjects: Codes | None) -> None:
        self.prose = np.array([is_prose(column) for _, column in X.items()])
        rest = X.loc[:, ~self.prose]
        self.table = TableEncoder(rest, native=False, impute=True, subjects=subjects) if rest.size else None

    def transform(self, X: pd.DataFrame) -> Any:
        words = HashingVectorizer(n_features=_WORDS, alternate_sign=False)
        texts = X.loc[:, self.prose].astype(object).fillna("").astype(str)
        parts = [words.transform(column) for _, column in texts.items()]
        if self.table:
            parts.append(sparse.csr_array(self.table.transform(X.loc[:, ~self.prose])))
        return sparse.hstack(parts, format="csr")
