"""Read a user's file. What is ambiguous is never guessed: the message names the option that settles it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hgr_cli._cells import parse_dates, parse_numbers
from hgr_plugins._utils.settings import check_count
from hgr_plugins.audit import MAX_ROWS, as_list, check_size

_EXCEL, _PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")
_MAX_BYTES, _MAX_EXCEL_BYTES = 500_000_000, 50_000_000
_LINES = MAX_ROWS + 2  # the header, and one too many
_LAYOUT = "If semicolons or other marks part its fields, pass separator=';' or the like. "
_SHEET = "If the table is on another sheet, pass sheet=. "
_TITLE = "If lines stand above the header, pass skip_rows= with their number."


def read_table(
    file: str | Path,
    *,
    separator: str = ",",
    decimal: str | None = None,
    thousands: str | None = None,
    encoding: str = "utf-8",
    date_format: str | None = None,
    sheet: str | None = None,
    skip_rows: int = 0,
    missing: Sequence[str] = (),
    text: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a CSV, Parquet or Excel file as ``hgr audit`` and ``hgr leaderboard`` do.

    Empty rows are skipped, and spaces around a cell trimmed. A column is numbers or dates if all of it is.

    Parameters
    ----------
    file : path
        Its ending tells the format. Any unknown one is CSV, which may be compressed.
    separator, decimal, thousands, encoding, date_format, sheet, skip_rows, missing
        As the commands' options.
    text : list of str
        Columns to leave as text, whatever they look like.

    References
    ----------
    - McKinney (2010). Data Structures for Statistical Computing in Python.

    Examples
    --------
    >>> from pathlib import Path
    >>> from hgr_cli import read_table
    >>> _ = Path("loans.csv").write_text("region;income\\nNA;1,5\\nEU;2,25\\n")
    >>> read_table("loans.csv", separator=";", decimal=",").to_dict("list")
    {'region': ['NA', 'EU'], 'income': [1.5, 2.25]}
    """
    path, missing, text = Path(file), ["", *as_list(missing)], as_list(text)
    decimal = _decimal_mark(separator, decimal, thousands)
    ending = path.suffix.lower()
    if (size := path.stat().st_size) > (most := _MAX_EXCEL_BYTES if ending in _EXCEL else _MAX_BYTES):
        raise ValueError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit is {most / 1e6:.0f} MB. Take a sample."
        )
    if ending in _PARQUET:
        table = _read_parquet(path)
        return table.mask(table.isin([*missing, *pd.to_numeric(pd.Series(missing), "coerce").dropna()]))
    # Without a header, pandas neither renames a repeated name nor takes a surplus field for an index.
    common: dict[str, Any] = {"header": None, "na_filter": False}
    common["skiprows"] = check_count(skip_rows, "skip_rows", 0)
    remedy = (_SHEET if ending in _EXCEL else _LAYOUT) + _TITLE
    with _explained_failure(path, remedy):
        if ending in _EXCEL:
            cells = pd.read_excel(path, sheet or 0, dtype=object, engine="calamine", nrows=_LINES, **common)
            cells = cells.map(partial(_as_shown, decimal=decimal or "."))
        else:
            read = partial(
                pd.read_csv, path, sep=separator, encoding=encoding, skipinitialspace=True, **common
            )
            check_size(*read(dtype=object, nrows=1).shape)  # each column costs time, however short
            cells = read(dtype="category", nrows=_LINES)
    check_size(len(cells) - 1, cells.shape[1])  # with the empty rows, or the file might be cut short
    table = {}
    for name, column in _named_columns(cells, path, remedy):
        codes, distinct = pd.factorize(column)
        values = pd.Series(distinct.tolist(), name=name, dtype=object).str.strip()
        values = values.mask(values.isin(missing))
        if name not in text:
            values = parse_dates(parse_numbers(values, decimal, thousands), date_format)
        table[name] = values.infer_objects().array.take(codes)
    return pd.DataFrame(table, copy=False)


def _decimal_mark(separator: str, decimal: str | None, thousands: str | None) -> str | None:
    """Check the marks. One between thousands settles the decimal one."""
    marks = [one for one in (separator, decimal, thousands) if one is not None]
    if any(len(one) != 1 for one in marks) or (decimal and decimal == thousands):
        raise ValueError(
            "separator=, decimal= and thousands= take one character each, the last two not the same."
        )
    return decimal or (thousands and ("," if thousands == "." else "."))


@contextmanager
def _explained_failure(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path}: {error}. Pass encoding='cp1252', 'utf-16' or whichever it has.") from error
    except (OSError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own for a damaged file
        remedy *= isinstance(error, pd.errors.ParserError)
        raise ValueError(
            f"{path} cannot be read: {str(error).strip().rstrip('.')}. {remedy}".strip()
        ) from error


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    with _explained_failure(path, ""):
        described = read_metadata(path)
        check_size(described.num_rows, described.num_columns)
        table = pd.read_parquet(path)
    return table.reset_index([name for name in table.index.names if name and name not in table])


def _as_shown(cell: Any, decimal: str) -> str:
    """Spell a workbook's cell as a CSV file would have it, so that numbers typed as text are read alike."""
    if isinstance(cell, float):
        return str(cell).replace(".", decimal)
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _named_columns(cells: pd.DataFrame, path: Path, remedy: str) -> Iterator[tuple[str, pd.Series]]:
    """Drop empty rows and columns, and take the first row for the names."""
    filled = cells.apply(lambda column: column.str.strip().ne("")).astype(bool)
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if len(cells) < 2:
        raise ValueError(f"{path} has no rows under a header.")
    names = [name.strip() for name in cells.iloc[0]]
    unparted = sum(map("".join(names).count, ";\t")) >= len(names)
    if unparted or np.count_nonzero(names) < max(2, len(names) / 2):
        raise ValueError(f"The header of {path} is only {' '.join(filter(None, names))[:80]!r}. {remedy}")
    named: dict[str, list[pd.Series]] = defaultdict(list)
    for position, name in enumerate(names):
        column = cells.iloc[1:, position]
        if not any(column.equals(other) for other in named[name or f"Unnamed: {position}"]):
            named[name or f"Unnamed: {position}"].append(column)
    # A join repeats columns. If the copies differ, none keeps the bare name, so that none is chosen unseen.
    for name, columns in named.items():
        for number, column in enumerate(columns, start=1):
            yield name if len(columns) == 1 else f"{name} (copy {number})", column
