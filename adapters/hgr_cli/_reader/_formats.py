"""Open a CSV file, a workbook or Parquet."""

import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import chardet
import clevercsv
import pandas as pd
from pandas.io.common import get_handle

from hgr_cli._reader._layout import header_row
from hgr_plugins.audit import MAX_ROWS, MIN_ROWS, check_size, column_named, listed

EXCEL, PARQUET = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), (".parquet", ".pq")
_MAX_BYTES, _MAX_EXCEL_BYTES, _MAX_UNPACKED_BYTES = 500_000_000, 50_000_000, 2_000_000_000
_LINES = MAX_ROWS + 2  # to read: also the header, and one more to show that the file is too long
_TOP_ROWS, _TOP_CHARACTERS = 100, 100_000  # in which the separator and the header are sought
_UNICODE = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = [*(f"cp{page}" for page in range(1250, 1257)), "cp932", "cp949", "gb18030", "big5hkscs"]
# A table has few words to go by, so the commoner code pages are favoured. The weights were chosen on 98 small
# tables in eleven code pages, of which 7 then get some letters wrong.
_PRIOR = {"cp1252": 3.0, "cp1250": 1.5, "cp1254": 1.5}
# Without a header, pandas neither renames a repeated name nor takes a surplus field for an index.
_AS_CELLS: dict[str, Any] = {"header": None, "na_filter": False}


def check_file_size(path: Path) -> None:
    most = _MAX_EXCEL_BYTES if path.suffix.lower() in EXCEL else _MAX_BYTES
    if (size := sum(file.stat().st_size for file in (path.rglob("*") if path.is_dir() else [path]))) > most:
        raise ValueError(
            f"{path} has {size / 1e6:,.0f} MB, and the limit is {most / 1e6:.0f} MB. Take a sample."
        )


def csv_cells(
    path: Path, separator: str | None, encoding: str | None, skip_rows: int | None, notes: list[str]
) -> tuple[pd.DataFrame, str]:
    """Return the cells from the header down, as text, and the separator."""
    with _readable_errors(path):
        encoding = encoding or _find_encoding(path, notes)
        with get_handle(path, "r", encoding=encoding, compression="infer") as opened:
            top = opened.handle.read(_TOP_CHARACTERS).replace("\0", "")
        if not top.strip():
            raise ValueError("it is empty")
        if separator is None:
            dialect = clevercsv.Sniffer().sniff(top, delimiters=",;\t|")
            separator = (dialect and dialect.delimiter) or ","
        rows = csv.reader(io.StringIO(top, newline=""), delimiter=separator, skipinitialspace=True)
        lines = list(islice(rows, _TOP_ROWS))
        check_size(len(lines), max(map(len, lines)))  # each column costs time, however short
        grid = pd.DataFrame(dict(enumerate(zip_longest(*lines))))
        skip_rows = header_row(grid) if skip_rows is None else skip_rows
        options = {"sep": separator, "encoding": encoding, "skipinitialspace": True} | _AS_CELLS
        # Some programs end every line but the header with a separator.
        header, first = (*lines[skip_rows : skip_rows + 2], [], [])[:2]
        if first[len(header) :] == [""]:
            options |= {"names": range(len(first))}
        return pd.read_csv(path, skiprows=skip_rows, dtype="category", nrows=_LINES, **options), separator


def sheet_cells(path: Path, sheet: str | None, skip_rows: int | None, needed: Sequence[Any]) -> pd.DataFrame:
    """Return the cells from the header down, each of its own type."""
    with _readable_errors(path), pd.ExcelFile(path, engine="calamine") as book:
        read = partial(pd.read_excel, book, dtype=object, **_AS_CELLS)
        described = [one for one in book.book.sheets_metadata if one.typ == type(one.typ).WorkSheet]
        visible = [one.name for one in described if one.visible == type(one.visible).Visible]
        names = visible if sheet is None else [column_named(sheet, book.sheet_names)]
        if len(names) > 1:
            tops = {name: read(name, nrows=_TOP_ROWS) for name in names}
            names = _likeliest_sheets(tops, skip_rows, needed)
        if len(names) != 1 or names[0] is None:
            cause = "it is unclear which sheet is meant" if sheet is None else f"it has no sheet {sheet!r}"
            raise ValueError(
                f"{cause}. Its visible sheets are {listed(visible)}: pass sheet= with one of them"
            )
        cells = read(names[0], nrows=_LINES + (skip_rows or _TOP_ROWS))
    return cells[header_row(cells[:_TOP_ROWS]) if skip_rows is None else skip_rows :]


def parquet_table(path: Path) -> pd.DataFrame:
    """Read a file, or a folder of them, into pandas' own types."""
    from pyarrow.dataset import dataset

    with _readable_errors(path):
        files = dataset(path, format="parquet", partitioning="hive")
        names = [name for name in files.schema.names if not name.startswith("__index_level_")]
        check_size(files.count_rows(), len(names))
        return files.to_table(names).to_pandas(ignore_metadata=True)


def _find_encoding(path: Path, notes: list[str]) -> str:
    """Guess a text file's encoding, and add a note unless it is Unicode."""
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        content = opened.handle.read(_MAX_UNPACKED_BYTES + 1)
    if len(content) > _MAX_UNPACKED_BYTES:
        raise ValueError(f"it unpacks to more than the limit of {_MAX_UNPACKED_BYTES / 1e6:,.0f} MB")
    found = chardet.detect_all(
        content,
        ignore_threshold=True,
        max_bytes=len(content) + 1,
        include_encodings=_UNICODE + _CODE_PAGES,
        compat_names=False,
    )
    encoding = max(found, key=lambda one: one["confidence"] * _PRIOR.get(str(one["encoding"]), 1))["encoding"]
    if encoding is None:
        raise ValueError("it is not text. A workbook or Parquet needs its own ending, such as .xlsx")
    if encoding not in _UNICODE:
        notes.append(f"The file's text was read as {encoding}. If names look garbled, pass encoding=.")
    return encoding


def _likeliest_sheets(
    tops: dict[str, pd.DataFrame], skip_rows: int | None, needed: Sequence[Any]
) -> list[str]:
    """Return the sheets that have the most of the needed columns, and among those the real tables."""
    fits = {}
    for name, top in tops.items():
        table = top[header_row(top) if skip_rows is None else skip_rows :]
        header = [str(cell).strip() for cell in table[:1].to_numpy().ravel()]
        n_found = sum(column_named(one, header) is not None for one in needed)
        is_table = min(table.shape) > 1
        # Without names to go by, a few lines beside a longer table are notes.
        fits[name] = n_found, is_table, is_table and not needed and len(table) > MIN_ROWS
    return [name for name, fit in fits.items() if fit == max(fits.values())]


@contextmanager
def _readable_errors(path: Path) -> Iterator[None]:
    """Turn a library's error about a file into a ``ValueError`` that names the file and a remedy."""
    try:
        yield
    except (UnicodeError, LookupError) as error:
        raise ValueError(f"{path}: {error}. Pass encoding='cp1252', 'utf-16' or whichever it has.") from error
    except (OSError, MemoryError):
        raise
    except Exception as error:  # each format's library has errors of its own for a damaged file
        bad_line = isinstance(error, pd.errors.ParserError)
        remedy = " Correct that line, or pass separator= or skip_rows=." if bad_line else ""
        raise ValueError(f"{path} cannot be read: {str(error).strip().rstrip('.')}.{remedy}") from error
