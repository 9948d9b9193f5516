"""Read a user's file. What is ambiguous is never guessed: the message names the option that settles it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils.kinds import MAX_GUESSED_CATEGORIES
from hgr_plugins.audit import MAX_ROWS, check_size

_EXCEL, _PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")
_MAX_BYTES, _MAX_EXCEL_BYTES = 500_000_000, 50_000_000
# Among numbers or dates these are missing values. Among text they are text: NA may be North America.
_NO_VALUE = ["?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_NUMBER = r"[-+]?\d[\d.,'’\s]*"
_ISO_DATE = r"\d{4}-\d\d-\d\d([T ].*)?"
_ANY_DATE = r"(\d\d?|\d{4})[-./ ](\d\d?|[A-Z][a-z]{2,8})[-./ ](\d\d?|\d{4})([T ].*)?"
_FEW_WORDS = 3
_LAYOUT = "If its fields are parted by something else, pass separator=';' or the like. "
_TITLE = "If lines stand above the header, pass skip_rows= with their number."


def read_table(
    file: str | Path,
    *,
    separator: str = ",",
    decimal: str = ".",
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
    path = Path(file)
    ending = path.suffix.lower()
    if (size := path.stat().st_size) > (most := _MAX_EXCEL_BYTES if ending in _EXCEL else _MAX_BYTES):
        raise ValueError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit is {most / 1e6:.0f} MB. Take a sample."
        )
    if decimal == thousands or not {len(decimal), len(thousands or "."), len(separator)} == {1}:
        raise ValueError(
            "separator=, decimal= and thousands= take one character each, the last two not the same."
        )
    if ending in _PARQUET:
        table = _read_parquet(path)
        return table.mask(table.isin(missing)) if missing else table
    with _explained_failure(path, "" if ending in _EXCEL else _LAYOUT + _TITLE):
        # Without a header, pandas neither renames a repeated name nor takes a surplus field for an index.
        common: dict[str, Any] = {
            "header": None,
            "na_filter": False,
            "skiprows": skip_rows,
            "nrows": MAX_ROWS + 2,
        }
        if ending in _EXCEL:
            cells = pd.read_excel(path, sheet or 0, dtype=object, engine="calamine", **common).map(_as_shown)
        else:
            cells = pd.read_csv(path, sep=separator, encoding=encoding, dtype="category", **common)
    table = _under_header(cells, path, ending not in _EXCEL)
    check_size(*table.shape)
    for position, (name, column) in enumerate(table.items()):
        codes, distinct = pd.factorize(column)
        values = pd.Series(distinct.tolist(), name=name, dtype=object).str.strip()
        values = values.mask(values.isin(["", *missing]))
        if name not in text:
            values = _as_dates(_as_figures(values, decimal, thousands), date_format)
        table.isetitem(position, values.infer_objects().array.take(codes))
    return table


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
        raise ValueError(f"{path} cannot be read: {str(error).strip()}. {remedy}".strip()) from error


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    with _explained_failure(path, ""):
        described = read_metadata(path)
        check_size(described.num_rows, described.num_columns)
        table = pd.read_parquet(path)
    return table.reset_index([name for name in table.index.names if name and name not in table])


def _as_shown(cell: Any) -> str:
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _under_header(cells: pd.DataFrame, path: Path, is_csv: bool) -> pd.DataFrame:
    """Drop empty rows and columns, and take the first row for the names."""
    filled = cells.apply(lambda column: column.str.strip().ne("")).astype(bool)
    cells = cells.loc[filled.any(axis=1), filled.any()]
    if len(cells) < 2:
        raise ValueError(f"{path} has no rows under a header.")
    names = [name.strip() for name in cells.iloc[0]]
    if np.count_nonzero(names) < 2:
        remedy = _LAYOUT if is_csv else "If the table is on another sheet, pass sheet=. "
        raise ValueError(f"The header of {path} is the single name {''.join(names)[:80]!r}. {remedy}{_TITLE}")
    names = [name or f"Unnamed: {position}" for position, name in enumerate(names)]
    return cells.iloc[1:].set_axis(names, axis=1).reset_index(drop=True)


def _as_figures(values: pd.Series, decimal: str, thousands: str | None) -> pd.Series:
    """Return a column's distinct values as numbers, if they all are."""
    known = _written(values)
    bare = known.str.replace(r"^[$€£]\s?|(?<=^-)[$€£]|\s?[%$€£]$", "", regex=True).str.replace("−", "-")
    if known.empty or bare.str.fullmatch(r"0\d+").any():  # leading zeros mark codes
        return values
    plain = (
        bare.str.replace(rf"(?<=\d){re.escape(thousands)}(?=\d{{3}}\b)", "", regex=True)
        if thousands
        else bare
    )
    numbers = pd.to_numeric(plain.str.translate(str.maketrans(decimal + ".", "." + decimal)), errors="coerce")
    if numbers.notna().all():
        return numbers.reindex(values.index)
    wrong, name = known[numbers.isna()], values.name
    alternatives = f"If it is no number, pass categorical={name!r} or ignore={name!r}."
    if bare.str.fullmatch(_NUMBER).all() and not known.str.fullmatch(_ANY_DATE).all():
        raise ValueError(
            f"The column {name!r} holds numbers such as {wrong.iloc[0]!r}. Pass decimal= or thousands= with "
            f"the marks that they use, such as decimal=','. {alternatives}"
        )
    if numbers.count() > MAX_GUESSED_CATEGORIES and len(wrong) <= _FEW_WORDS:
        raise ValueError(
            f"The column {name!r} holds numbers, and also {wrong.iloc[0]!r}. If that means unknown, pass "
            f"missing={wrong.iloc[0]!r}. {alternatives}"
        )
    return values


def _as_dates(values: pd.Series, date_format: str | None) -> pd.Series:
    """Return a column's distinct values as dates, if they all are. A few serve as well as text."""
    if values.dtype != object or len(known := _written(values)) <= MAX_GUESSED_CATEGORIES:
        return values
    spelling = date_format if date_format and not known.str.fullmatch(_ISO_DATE).all() else "ISO8601"
    dates = pd.to_datetime(known, format=spelling, errors="coerce", utc=True)
    if dates.notna().all():
        return dates.dt.tz_localize(None).reindex(values.index)
    if known.str.fullmatch(_ANY_DATE).all():
        raise ValueError(
            f"The column {values.name!r} holds dates such as {known[dates.isna()].iloc[0]!r}. Say how they "
            f"are written, as in date_format='%d/%m/%Y', or pass ignore={values.name!r}."
        )
    return values


def _written(values: pd.Series) -> pd.Series:
    return values[~values.str.lower().isin(_NO_VALUE)].dropna()
