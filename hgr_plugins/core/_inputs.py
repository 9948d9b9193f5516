"""Turn variables as users hold them into checked columns, integer codes and weights."""

from collections.abc import Mapping, Sequence, Sized
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import column_or_1d

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Kinds = str | Sequence[str] | Mapping[Any, str] | None

KINDS = ("categorical", "continuous")
MAX_GUESSED_CATEGORIES = 20
_MAX_CLASSES = 25_000


def as_columns(values: Any, name: str, *, allow_missing: bool = False) -> pd.DataFrame:
    """Return one or several variables as a frame. Rows are taken by position, whatever their index."""
    if values is None or isinstance(values, str) or np.isscalar(values) or sparse.issparse(values):
        raise ValueError(f"{name} must be a dense array with one value a row; got {values!r:.60}.")
    if isinstance(values, pd.Index):
        values = values.to_frame(index=False)
    elif not isinstance(values, pd.DataFrame | pd.Series | pd.Categorical | Mapping | list):
        values = np.asarray(values) if hasattr(values, "__array__") else list(values)
    if getattr(values, "ndim", 1) > 2:
        raise ValueError(f"{name} must have one or two dimensions; got shape {values.shape}.")
    frame = pd.DataFrame(values).reset_index(drop=True).infer_objects()
    if frame.empty:
        raise ValueError(f"{name} is empty: its shape is {frame.shape}.")
    for label, column in frame.items():
        if column.dtype.kind == "c":
            raise ValueError(f"Complex data not supported in {name}.")
        if not allow_missing:
            _refuse(column.isna(), "missing (NaN, None or NA)", describe(name, label))
        if column.dtype.kind == "f":
            _refuse(column.abs() == np.inf, "infinite", describe(name, label))
    return frame


def as_column(values: Any, name: str) -> pd.Series:
    """Return a single variable without missing values."""
    frame = as_columns(values, name)
    if frame.shape[1] != 1:
        raise ValueError(f"{name} must be a single column; got shape {frame.shape}.")
    return frame.iloc[:, 0]


def read_target(y: Any) -> pd.Series:
    """Return y as one column, with scikit-learn's warning if it came as a table."""
    labels = as_column(y, "y")
    if np.ndim(np.asarray(y)) == 2:
        column_or_1d(np.asarray(y), warn=True)
    return labels


def read_classes(labels: pd.Series) -> np.ndarray:
    """Return class labels as a plain array, whatever dtype of pandas held them."""
    codes, distinct = pd.factorize(labels)
    if len({isinstance(label, str) for label in distinct}) > 1:
        raise ValueError(f"y mixes text and numbers: {distinct.tolist()[:10]}.")
    classes = np.asarray(distinct.tolist())
    if is_fractional(pd.Series(classes)) or classes.dtype == object:
        raise ValueError(
            f"Unknown label type: y must hold classes, not continuous values; got {classes[:5]}."
        )
    if len(classes) > _MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes)} classes, and the limit is {_MAX_CLASSES}. Is it an identifier?"
        )
    return classes[codes]


def describe(name: str, label: Any) -> str:
    """Name an argument in a message, with its column where that has a name."""
    return f"{name} (column {label!r})" if isinstance(label, str) else name


def _refuse(bad: pd.Series, what: str, name: str) -> None:
    if bad.any():
        first = bad.fillna(False).to_numpy(dtype=bool).argmax()
        raise ValueError(f"{name} has {bad.sum()} {what} value(s), the first at position {first}.")


def check_lengths(**variables: Sized | None) -> None:
    """Raise unless all the variables that are not None have the same number of rows."""
    lengths = {name: len(values) for name, values in variables.items() if values is not None}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Inconsistent numbers of rows (samples): {listed}.")


def check_weights(sample_weight: ArrayLike | None, n_rows: int) -> Floats:
    """Return finite, non-negative weights that are not all zero."""
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    column = as_column(sample_weight, "sample_weight")
    if not pd.api.types.is_numeric_dtype(column):
        raise ValueError(f"sample_weight must hold numbers; got dtype {column.dtype}.")
    if len(column) != n_rows:
        raise ValueError(f"sample_weight has length {len(column)}, but the data has {n_rows} rows.")
    _refuse(column < 0, "negative", "sample_weight")
    if not column.any():
        raise ValueError("sample_weight must contain at least one non-zero weight; all are zero.")
    return column.to_numpy(dtype=np.float64, copy=True)


def check_count(value: Any, name: str, minimum: int) -> int:
    """Return an integer setting of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}; got {value!r}.")
    return int(value)


def check_non_negative(value: Any, name: str) -> float:
    """Return a finite setting that is zero or more."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) < np.inf:
        raise ValueError(f"{name} must be a finite number that is not negative; got {value!r}.")
    return float(value)


def check_share(value: Any, name: str) -> float:
    """Return a setting strictly between 0 and 1."""
    if not 0 < check_non_negative(value, name) < 1:
        raise ValueError(f"{name} must lie between 0 and 1; got {value!r}.")
    return value


def check_level(confidence_level: float) -> float:
    """Return a confidence level strictly between 0 and 1."""
    return check_share(confidence_level, "confidence_level")


def is_ordered_quantity(column: pd.Series) -> bool:
    """Tell whether a column holds numbers, dates or durations."""
    return column.dtype.kind in "iufmM"


def is_fractional(column: pd.Series) -> bool:
    """Tell whether a column holds numbers that are not all whole."""
    return column.dtype.kind == "f" and bool((column.dropna() % 1 != 0).any())


def refuse_continuous(frame: pd.DataFrame, name: str, remedy: str) -> None:
    """Raise if a column holds many fractional values, which should not become a category each."""
    for label, column in frame.items():
        if is_fractional(column) and column.nunique() > MAX_GUESSED_CATEGORIES:
            raise ValueError(f"{describe(name, label)} is continuous, but must be discrete. {remedy}")


def as_numbers(column: pd.Series) -> Floats:
    """Return the values of a continuous column. Times are in microseconds, whatever unit they came in."""
    if column.dtype.kind in "mM":
        column = column.dt.as_unit("us")
    return np.asarray(pd.to_numeric(column.astype(object) if column.dtype == "category" else column), float)


def continuous_columns(
    frame: pd.DataFrame, kinds: Kinds, keyword: str, most_categories: int = MAX_GUESSED_CATEGORIES
) -> list[bool]:
    """Tell for each column whether it is continuous, by the user's word or else by a guess.

    ``kinds`` is one kind for all columns, a list with one for each, or a mapping from some column names.
    The guess is that quantities with more than ``most_categories`` distinct values are continuous.
    """
    stated: list[Any]
    if isinstance(kinds, Mapping):
        if unknown := [label for label in kinds if label not in frame.columns]:
            raise ValueError(f"{keyword} names {unknown}, but the columns are {list(frame.columns)}.")
        stated = [kinds.get(label) for label in frame.columns]
    else:
        stated = list(kinds) if isinstance(kinds, list | tuple) else [kinds] * frame.shape[1]
    if len(stated) != frame.shape[1]:
        raise ValueError(f"{keyword} lists {len(stated)} kinds for {frame.shape[1]} columns.")

    continuous = []
    for (label, column), kind in zip(frame.items(), stated, strict=True):
        if kind is None:
            continuous.append(is_ordered_quantity(column) and column.nunique() > most_categories)
            continue
        if kind not in KINDS:
            raise ValueError(f"{keyword} must be one of {KINDS}; got {kind!r}.")
        if kind == "continuous":
            try:
                as_numbers(column)
            except (TypeError, ValueError) as error:
                message = f"{describe(keyword, label)} says 'continuous', but the values are not numbers."
                raise ValueError(message) from error
        continuous.append(kind == "continuous")
    return continuous


def joint_codes(*columns: Any) -> Codes:
    """Number the distinct rows of the columns in order of first appearance.

    That order makes every later result independent of how the categories are spelt.
    """
    codes = pd.factorize(columns[0], use_na_sentinel=False)[0]
    for column in columns[1:]:
        more = joint_codes(column)
        codes = joint_codes(codes * (more.max() + 1) + more)
    return codes


def quantile_bins(values: Floats, n_bins: int, weights: Floats | None = None) -> Codes:
    """Number each value's bin, among at most ``n_bins`` of near-equal weight. Ties share a bin."""
    distinct, position = np.unique(values, return_inverse=True)
    if len(distinct) <= n_bins:
        return position
    mass = np.bincount(position, weights)
    middle = (np.cumsum(mass) - mass / 2) / mass.sum()
    return np.minimum(middle * n_bins, n_bins - 1).astype(np.intp)[position]
