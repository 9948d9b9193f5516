"""What the audit had to assume about a table's columns, in sentences that say how to settle it."""

from collections.abc import Iterator

import pandas as pd

from hgr_plugins._utils.columns import is_fractional, is_numeric
from hgr_plugins._utils.kinds import MAX_GUESSED_CATEGORIES, is_quantity
from hgr_plugins._utils.variable import DEFAULT_BINS
from hgr_plugins.audit._columns import listed
from hgr_plugins.audit._records import Records


def column_doubts(records: Records) -> Iterator[str]:
    for name in records.attributes:
        if is_quantity(records.table[name]) and not is_fractional(records.table[name]):
            yield (
                f"{name!r} is taken as a quantity, and cut into at most {DEFAULT_BINS} ranges. If its "
                f"numbers are codes, pass categorical={name!r}."
            )
    for name in records.usable:
        if name not in records.categorical and _is_mostly_numbers(records.table[name]):
            yield (
                f"{name!r} holds numbers and also text, and is read as categories. If it is a quantity, make "
                f"all of it numbers. If not, pass categorical={name!r}."
            )
    if records.recodings:
        yield f"Left out as the decision or the score in another form: {listed(records.recodings)}."
    yield from records.leak_notes()


def _is_mostly_numbers(column: pd.Series) -> bool:
    if is_numeric(column) or column.dtype == "category":
        return False
    values = pd.Series(column.dropna().unique()).astype(str)
    figures = values.str.fullmatch(r"\s*[-+]?(0|[1-9]\d*)(\.\d+)?\s*")
    return bool(figures.sum() > max(MAX_GUESSED_CATEGORIES, len(values) / 4))
