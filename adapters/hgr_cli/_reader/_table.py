"""Read a user's file. What is ambiguous is never guessed: the message names the option that settles it."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hgr_cli._reader._columns import CellColumn, without_missing
from hgr_cli._reader._formats import EXCEL, PARQUET, check_file_size, csv_cells, parquet_table, sheet_cells
from hgr_cli._reader._layout import named_columns
from hgr_cli._reader._parsing import AmbiguousColumnError
from hgr_plugins._utils import check_count
from hgr_plugins.audit import as_list, check_size, column_named


def read_table(
    file: str | Path,
    *,
    separator: str | None = None,
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str | None = None,
    date_format: str | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    missing: Sequence[str] = (),
    text: Sequence[str] = (),
    needed: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a CSV, Parquet or Excel file as ``hgr audit`` and ``hgr leaderboard`` do.

    Titles, totals and empty rows are skipped, and spaces around a cell trimmed. A column is numbers or dates
    if all of it is. The table's ``attrs["hgr_notes"]`` lists what was assumed or left out.

    Parameters
    ----------
    file : path
        Its ending tells the format. Any unknown one is CSV, which may be compressed. A folder is Parquet.
    separator, decimal, thousands, encoding, date_format, sheet, skip_rows, missing
        As the commands' options. Each overrides what is found in the file.
    text : list of str
        Columns to leave as text, whatever they look like.
    needed : list of str, optional
        The columns that matter, by default all. They choose a workbook's sheet, and only these raise if their
        cells are ambiguous.

    Examples
    --------
    >>> from pathlib import Path
    >>> from hgr_cli import read_table
    >>> _ = Path("loans.csv").write_text("Loans of 2024\\nregion;income\\nNA;1,5\\nEU;2,25\\n")
    >>> read_table("loans.csv").to_dict("list")
    {'region': ['NA', 'EU'], 'income': [1.5, 2.25]}
    """
    path, missing = Path(file), [str(one) for one in as_list(missing)]
    stated = decimal = _stated_decimal_mark(separator, decimal, thousands)
    skip_rows = None if skip_rows is None else check_count(skip_rows, "skip_rows", 0)
    check_file_size(path)
    if path.suffix.lower() in PARQUET or path.is_dir():
        typed = parquet_table(path)
        return pd.DataFrame({name: without_missing(column, missing) for name, column in typed.items()})
    notes: list[str] = []
    if path.suffix.lower() in EXCEL:
        cells = sheet_cells(path, sheet, skip_rows, as_list(needed))
    else:
        cells, separator = csv_cells(path, separator, encoding, skip_rows, notes)
    check_size(len(cells) - 1, cells.shape[1])  # with the empty rows, or the file might be cut short
    columns = {
        name: CellColumn(name, one, missing, thousands, separator)
        for name, one in named_columns(cells, path, notes)
    }
    text_names = {column_named(one, columns) for one in as_list(text)}
    needed_names = {column_named(one, columns) for one in as_list(needed)}
    decimal = decimal or _infer_decimal_mark([columns[name] for name in columns if name not in text_names])
    table = {}
    for name, column in columns.items():
        try:
            parsed = None if name in text_names else column.parsed(decimal, bool(stated), date_format)
        except AmbiguousColumnError as error:
            if needed is None or name in needed_names:
                raise
            parsed = error.fallback
            notes.append(error.note)
        table[name] = without_missing(pd.Series(column.filled(parsed)), missing)
    read = pd.DataFrame(table, copy=False)
    read.attrs["hgr_notes"] = notes
    return read


def _stated_decimal_mark(separator: str | None, decimal: str | None, thousands: str | None) -> str | None:
    """Check the marks. A point or a comma between thousands settles the decimal one."""
    one_character = all(len(mark) == 1 for mark in (separator, thousands) if mark is not None)
    if not one_character or decimal not in (None, ".", ",") or (decimal and decimal == thousands):
        raise ValueError(
            "separator= and thousands= take one character each, and decimal= a point or a comma that is not "
            "also between thousands."
        )
    return decimal or {".": ",", ",": "."}.get(thousands or "")


def _infer_decimal_mark(columns: list[CellColumn]) -> str | None:
    """Return the mark of the columns that fit only one, if they agree."""
    marks = {mark for one in columns if len(one.parser.readings) == 1 for mark in one.parser.readings}
    return marks.pop() if len(marks) == 1 else None
