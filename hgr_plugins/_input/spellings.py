"""The one rule for spellings: spaces and letter case make no difference, and neither does 1 against "1"."""

import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import is_text

Spellings = dict[Any, Any]  # each spelling that was replaced, and the one that replaced it


def spelling_key(value: Any) -> str:
    """Return what all the spellings of one value have in common."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def as_text(value: Any) -> str:
    """Write a value as a spreadsheet shows it. pandas turns 1 into 1.0 when another row is missing."""
    return f"{int(value) if isinstance(value, float) and value.is_integer() else value}"


def match_spelling(value: Any, values: list[Any]) -> Any:
    """Return the entry of ``values`` that differs from ``value`` only in spelling, or else ``value``."""
    alike = [one for one in values if isinstance(one, str) and spelling_key(one) == spelling_key(value)]
    return alike[0] if isinstance(value, str) and alike and value not in values else value


def usual_spellings(column: pd.Series) -> dict[str, Any]:
    """Return the commonest spelling of each value, by its key."""
    codes, values = pd.factorize(column)
    commonest_first = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    return {spelling_key(value): value for value in values[commonest_first[::-1]].tolist()}


def respell(column: pd.Series, usual: Mapping[str, Any]) -> tuple[pd.Series, Spellings]:
    """Return a column with the usual spellings, and the changes. A value that has none stays as it is."""
    values = [value for value in column.unique().tolist() if not pd.isna(value)]
    changes = {value: new for value in values if (new := usual.get(spelling_key(value), value)) != value}
    if not changes:
        return column, changes
    changed = column.astype(object).map(lambda value: changes.get(value, value), na_action="ignore")
    if column.dtype != "category":
        return changed, changes
    # A learner may go by the categories' order, so it stays.
    categories = pd.Index([changes.get(value, value) for value in column.cat.categories]).unique()
    return changed.astype(pd.CategoricalDtype(categories, column.cat.ordered)), changes


def merge_spellings(frame: pd.DataFrame) -> tuple[pd.DataFrame, Spellings]:
    """Return a table in which each column has one spelling of each value, and the changes."""
    merged: Spellings = {}
    for position in np.flatnonzero([dtype.kind in "OU" for dtype in frame.dtypes]):
        if is_text(column := frame.iloc[:, position]):
            column, changes = respell(column, usual_spellings(column))
            if changes:
                frame, merged = frame.copy(), merged | changes
                frame.isetitem(position, column)
    return frame, merged
