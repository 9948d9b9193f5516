"""Turn values as users hold them into checked columns."""

import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from hgr_plugins._utils.types import Floats


def is_tensor(value: Any) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def as_array(values: Any) -> Any:
    """Return a tensor's values on the CPU, and anything else as it is."""
    if not is_tensor(values):
        return values
    half = values.is_floating_point() and values.element_size() < 4
    return (values.float() if half else values).numpy(force=True)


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


def as_numbers(column: pd.Series) -> Floats:
    """Return the values of a continuous column. Times are in microseconds, whatever unit they came in."""
    if column.dtype.kind in "mM":
        column = column.dt.as_unit("us")
    return np.asarray(pd.to_numeric(column.astype(object) if column.dtype == "category" else column), float)


def describe(name: str, label: Any) -> str:
    """Name an argument in a message, with its column where that has a name."""
    return f"{name} (column {label!r})" if isinstance(label, str) else name


def _refuse(bad: pd.Series, what: str, name: str) -> None:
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
