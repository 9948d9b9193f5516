"""Give each column of cells one type. A workbook's typed cells are taken as they are."""

import datetime
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from hgr_cli._reader._parsing import NumberParser, parse_dates
from hgr_plugins._input.columns import is_numeric, is_time
from hgr_plugins._input.spellings import as_text


class CellColumn:
    """A column's distinct cells, which are read once however often they occur."""

    def __init__(
        self,
        name: str,
        cells: pd.Series,
        missing: Sequence[str],
        thousands: str | None,
        separator: str | None,
    ) -> None:
        codes, distinct = pd.factorize(cells)
        self.codes = codes.astype(np.min_scalar_type(-len(distinct) - 1))  # all columns are held at once
        values = pd.Series([_as_cell(one) for one in distinct.tolist()], name=name, dtype=object)
        self.values = values.mask(values.isin(["", *missing]))
        is_text = self.values.map(lambda one: isinstance(one, str)).astype(bool)
        self.typed = self.values[~is_text].dropna()
        self.parser = NumberParser(self.values[is_text], len(self.typed), thousands, separator)

    def parsed(self, decimal: str | None, stated: bool, date_format: str | None) -> pd.Series | None:
        """Return the values of the cells that are text, if all cells are numbers or all are dates."""
        text = self.parser.values
        numbers, dates = (all(isinstance(one, kind) for one in self.typed) for kind in (Real, datetime.date))
        if self.parser.written.empty and len(self.typed):
            return pd.Series(None, text.index, dtype=object)
        found = self.parser.numbers(decimal, stated) if numbers else None
        return parse_dates(text, date_format) if found is None and dates else found

    def filled(self, parsed: pd.Series | None) -> Any:
        """Return all the rows: the typed cells beside the ``parsed`` ones, or else all as text."""
        if parsed is None:
            values = self.values.map(as_text, na_action="ignore").astype(object)
            # A full stop after a word that other rows have without one is a typing error.
            shorter = values.map(lambda one: one.removesuffix("."), na_action="ignore")
            values = shorter.where(shorter.isin(values), values)
        else:
            both = pd.Series({**parsed.dropna(), **self.typed}) if len(self.typed) else parsed
            values = both.reindex(self.values.index)
        return values.infer_objects().array.take(self.codes, allow_fill=True)


def without_missing(column: pd.Series, missing: Sequence[str]) -> pd.Series:
    """Set the ``missing`` values to NaN. Numbers are compared as numbers, and booleans as text."""
    if not missing:
        return column
    if is_numeric(column) and not is_time(column):
        return column.mask(column.isin(pd.to_numeric(pd.Series(missing), "coerce").dropna()))
    return column.mask(column.astype(str).isin(missing))


def _as_cell(value: Any) -> Any:
    """Trim text. A workbook's booleans become the words that it shows, as they would in a CSV file."""
    if isinstance(value, bool):
        return str(value).upper()
    return value.strip() if isinstance(value, str) else value
