"""Turn values as users hold them into checked columns."""

import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from hgr_plugins._utils import Floats

_FEW_ROWS = 1000  # up to which a frame's numbers are read in one piece; it only affects speed and memory
_NUMBERS_AS_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal")

# What pandas infers of a column of objects, and how that becomes one of its own kinds of time.
_TIMES: dict[str, Callable[[pd.Series], pd.Series]] = {
    "date": partial(pd.to_datetime, utc=True),
    "datetime": partial(pd.to_datetime, utc=True),
    "time": lambda column: pd.to_timedelta(column.map(str, na_action="ignore")),
    "timedelta": pd.to_timedelta,
    "period": lambda column: column.infer_objects().dt.to_timestamp(),
}


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_array(values: Any) -> Any:
    """Return a tensor as a NumPy array, any library's table or column as pandas, and the rest as it is."""
    if is_tensor(values):
        half = values.is_floating_point() and values.element_size() < 4
        return (values.float() if half else values).numpy(force=True)
    if isinstance(values, pd.DataFrame | pd.Series):
        return values
    wrapped = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(wrapped, nw.Series):
        return _from_narwhals(wrapped)
    if isinstance(wrapped, nw.DataFrame | nw.LazyFrame):
        table = wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped
        return pd.DataFrame({column.name: _from_narwhals(column) for column in table.iter_columns()})
    return values


def _from_narwhals(column: Any) -> pd.Series:
    """Convert a column to pandas through NumPy, since polars' own conversion needs pyarrow."""
    categorical = column.dtype in (nw.Categorical, nw.Enum)
    values = column.to_list() if categorical else column.to_numpy()
    return pd.Series(values, name=column.name or None, dtype="category" if categorical else None)


def _without_arrow(column: pd.Series) -> pd.Series:
    """Convert a column of an Arrow dtype to pandas' usual dtype."""
    if not isinstance(column.dtype, pd.ArrowDtype):
        return column
    return column.array.__arrow_array__().to_pandas().set_axis(column.index).rename(column.name)


def as_columns(values: Any, name: str, *, allow_missing: bool = False) -> pd.DataFrame:
    """Return one or several variables as a frame. Rows are taken by position, whatever their index."""
    if values is None or isinstance(values, str) or np.isscalar(values) or sparse.issparse(values):
        raise ValueError(f"{name} must be a dense array with one value a row; got {values!r:.60}.")
    values = as_array(values)
    if isinstance(values, pd.Index):
        values = values.to_frame(index=False)
    elif not isinstance(values, pd.DataFrame | pd.Series | pd.Categorical | Mapping | list):
        values = np.asarray(values) if hasattr(values, "__array__") else list(values)
    if getattr(values, "ndim", 1) > 2:
        raise ValueError(f"{name} must have one or two dimensions; got shape {values.shape}.")
    frame = pd.DataFrame(values).reset_index(drop=True).infer_objects()
    if frame.empty:
        raise ValueError(f"{name} is empty: its shape is {frame.shape}.")
    for position in np.flatnonzero([isinstance(dtype, pd.ArrowDtype) for dtype in frame.dtypes]):
        frame.isetitem(position, _without_arrow(frame.iloc[:, position]))
    plain, numbers = plain_numbers(frame)
    all_valid = not np.isinf(numbers).any() and (allow_missing or not np.isnan(numbers).any())
    for position in np.flatnonzero(~(plain & all_valid)):
        label, column = frame.columns[position], frame.iloc[:, position]
        if column.dtype.kind == "c":
            raise ValueError(f"Complex data not supported in {name}.")
        if not allow_missing:
            _refuse(column.isna(), "missing (NaN, None or NA)", describe_column(name, label))
        if column.dtype.kind == "f":
            _refuse(column.abs() == np.inf, "infinite", describe_column(name, label))
    return frame


def plain_numbers(frame: pd.DataFrame) -> tuple[np.ndarray, Floats]:
    """Mark the columns of a short frame that hold NumPy's numbers, and return those in one array.

    Going column by column would be most of the time that a prediction for one row takes.
    """
    plain = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes], bool)
    plain &= len(frame) <= _FEW_ROWS
    return plain, (frame if plain.all() else frame.iloc[:, plain]).to_numpy(float)


def as_column(values: Any, name: str, *, allow_missing: bool = False) -> pd.Series:
    """Return a single variable."""
    frame = as_columns(values, name, allow_missing=allow_missing)
    if frame.shape[1] != 1:
        raise ValueError(f"{name} must be a single column; got shape {frame.shape}.")
    return frame.iloc[:, 0]


def inferred_type(column: pd.Series) -> str:
    """Return pandas' word for what a column holds, ignoring its missing values."""
    return pd.api.types.infer_dtype(column.dropna() if column.dtype == object else column)


def is_numeric(values: pd.Series | np.ndarray) -> bool:
    """Tell whether a column holds numbers, dates or durations."""
    if values.dtype.kind in "iufmM" or not isinstance(values, pd.Series):
        return values.dtype.kind in "iufmM"
    return is_time(values) or inferred_type(values) in _NUMBERS_AS_OBJECTS


def is_text(column: pd.Series) -> bool:
    """Tell whether a column holds text or pandas categories, rather than numbers, times or booleans."""
    return not (is_numeric(column) or inferred_type(column) == "boolean")


def is_fractional(values: pd.Series | np.ndarray) -> bool:
    """Tell whether a column holds numbers that are not all whole."""
    if values.dtype.kind != "f":
        return False
    numbers = values if isinstance(values, np.ndarray) else values.to_numpy(float, na_value=np.nan)
    return bool((numbers > np.floor(numbers)).any())


def is_time(column: pd.Series) -> bool:
    """Tell whether a column holds dates, times of day, periods or durations, in any dtype."""
    return column.dtype.kind in "mM" or inferred_type(column) in _TIMES


def as_numbers(column: pd.Series) -> Floats:
    """Return a continuous column, with NaN where it is missing. Times are in microseconds, in any dtype."""
    column = _without_arrow(column)
    if column.dtype == "category":
        column = column.astype(object)
    if not is_time(column):
        return pd.to_numeric(column).to_numpy(float, na_value=np.nan)
    if column.dtype.kind not in "mM":
        column = _TIMES[inferred_type(column)](column)
    return np.where(column.isna(), np.nan, pd.to_numeric(column.dt.as_unit("us")))


def fill_with_median(column: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Return a continuous column with the median for its missing values, and a mask of those."""
    numbers = pd.Series(as_numbers(column))
    return numbers.fillna(numbers.median() if numbers.count() else 0), numbers.isna()


def describe_column(name: str, label: Any) -> str:
    """Name an argument in a message, with its column where that has a name."""
    return f"{name} (column {label!r})" if isinstance(label, str) else name


def _refuse(bad: pd.Series, what: str, name: str) -> None:
    """Raise if any row is marked ``bad``, and say how many are and where the first is."""
    if bad.any():
        first = bad.fillna(False).to_numpy(dtype=bool).argmax()
        raise ValueError(f"{name} has {bad.sum()} {what} value(s), the first at position {first}.")


def check_lengths(**variables: Any) -> int:
    """Return the number of rows, which all the variables that are not None must share."""
    lengths = {
        name: values.shape[0] if sparse.issparse(values) else len(values)
        for name, values in variables.items()
        if values is not None
    }
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"Inconsistent numbers of rows (samples): {listed}.")
    return max(lengths.values())


def check_same_order(**arguments: Any) -> None:
    """Raise if two arguments have the same index labels in different orders. We match rows by position."""
    indexes = {
        name: one.index for name, one in arguments.items() if isinstance(one, pd.DataFrame | pd.Series)
    }
    first, labels = next(iter(indexes.items()), ("", pd.Index([])))
    for name, index in indexes.items():
        if index.nlevels != labels.nlevels or index.equals(labels):
            continue
        if index.isin(labels).all() and labels.isin(index).all():
            raise ValueError(
                f"{name} has the index labels of {first} in another order, so it is unclear which rows "
                f"belong together. To match them by label, pass {name}.loc[{first}.index]; to match "
                f"them by position, pass {name}.to_numpy()."
            )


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
