"""What the audit had to assume about a table's columns, in sentences that say how to settle it."""

from collections.abc import Iterator

import pandas as pd

from hgr_plugins._utils.columns import is_fractional, is_numeric
from hgr_plugins._utils.kinds import MAX_GUESSED_CATEGORIES, is_quantity
from hgr_plugins._utils.variable import DEFAULT_BINS
from hgr_plugins.audit._records import Records

_PLACEHOLDERS = {"", "?", "-", "na", "n/a", "#n/a", "nan", "null", "unknown", "not provided", "declined"}


def column_doubts(records: Records) -> Iterator[str]:
    for name in records.attributes:
        yield from _of_attribute(records.table[name])
    for name in records.others:
        if name not in records.categorical:
            yield from _of_text(records.table[name])


def _of_attribute(column: pd.Series) -> Iterator[str]:
    name = column.name
    if not is_quantity(column):
        for value in column.dropna().unique().tolist():
            if str(value).strip().casefold() in _PLACEHOLDERS:
                yield (
                    f"In {name!r}, {value!r} counts as a group like any other. If it means unknown, leave "
                    f"those cells empty, or read the file with missing={value!r}."
                )
    elif not is_fractional(column):
        yield (
            f"{name!r} is taken as a quantity, and cut into at most {DEFAULT_BINS} ranges. If its numbers "
            f"are codes, pass categorical={name!r}."
        )


def _of_text(column: pd.Series) -> Iterator[str]:
    if is_numeric(column) or column.dtype == "category":
        return
    values = pd.Series(column.dropna().unique()).astype(str)
    figures = values.str.fullmatch(r"\s*[-+]?(0|[1-9]\d*)(\.\d+)?\s*")
    if figures.sum() > max(MAX_GUESSED_CATEGORIES, len(values) / 4):
        example = values[figures.idxmin()][:60]
        yield (
            f"{column.name!r} holds numbers, but is read as text, as is its {example!r}. If it is a "
            f"quantity, make all of it numbers. If not, pass categorical={column.name!r}."
        )
