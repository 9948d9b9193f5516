"""What the audit had to assume about a table's columns, in sentences that say how to settle it."""

from collections.abc import Iterator

import pandas as pd

from hgr_plugins._input.columns import is_fractional, is_numeric
from hgr_plugins._input.kinds import MAX_GUESSED_CATEGORIES, is_continuous
from hgr_plugins._input.variable import DEFAULT_BINS
from hgr_plugins.audit._table._columns import listed
from hgr_plugins.audit._table._sample import AuditSample


def column_assumptions(sample: AuditSample) -> Iterator[str]:
    for name in sample.attributes:
        if is_continuous(sample.table[name]) and not is_fractional(sample.table[name]):
            yield (
                f"{name!r} is taken as a quantity, and cut into at most {DEFAULT_BINS} ranges. If its "
                f"numbers are codes, pass categorical={name!r}."
            )
    for name in sample.usable:
        if name not in sample.categorical and _is_mostly_numbers(sample.table[name]):
            yield (
                f"{name!r} holds numbers and also text, and is read as categories. If it is a quantity, make "
                f"all of it numbers. If not, pass categorical={name!r}."
            )
    if sample.recodings:
        yield f"Left out as the decision or the score in another form: {listed(sample.recodings)}."
    yield from sample.leak_notes()


def _is_mostly_numbers(column: pd.Series) -> bool:
    if is_numeric(column) or column.dtype == "category":
        return False
    values = pd.Series(column.dropna().unique()).astype(str)
    figures = values.str.fullmatch(r"\s*[-+]?(0|[1-9]\d*)(\.\d+)?\s*")
    return bool(figures.sum() > max(MAX_GUESSED_CATEGORIES, len(values) / 4))
