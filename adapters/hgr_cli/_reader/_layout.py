"""Find the table in a grid of cells, which a sheet or a CSV file may surround with titles and totals."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from hgr_plugins._input.spellings import as_text

_MOST_FOOTERS = 10  # rows of totals or remarks at the end; a rule of thumb
_TOTAL = r"((grand )?totals?|sum|all):?"


def header_row(top: pd.DataFrame) -> int:
    """Return the first row that fills most of the columns in use, not counting the one where titles go."""
    filled = _filled_cells(top)
    filled = filled[:, filled.sum(axis=0) > 1][:, 1:]
    return int(np.argmax(2 * filled.sum(axis=1) > filled.shape[1])) if filled.size else 0


def named_columns(cells: pd.DataFrame, path: Path, notes: list[str]) -> Iterator[tuple[str, pd.Series]]:
    """Take the first row for the names. Drop empty rows and columns, a row of units, and totals."""
    filled = _filled_cells(cells)
    cells = cells.loc[filled.any(axis=1), filled.any(axis=0)]
    if len(cells) < 2:
        raise ValueError(f"{path} has no rows under a header.")
    names = [as_text(name).strip() for name in cells.iloc[0]]
    if np.count_nonzero(names) < max(2, len(names) / 2):
        raise ValueError(
            f"The header of {path} is only {' '.join(filter(None, names))[:80]!r}. Pass separator=';' or "
            "whichever mark separates its fields, skip_rows= for the lines above the header, or sheet=."
        )
    first, last = 1 + _starts_with_units(cells[1:4]), len(cells)
    while last > max(first + 1, len(cells) - _MOST_FOOTERS) and _is_footer(cells, last - 1):
        last -= 1
    if first > 1:
        notes.append("The row under the header holds units, and is left out.")
    if last < len(cells):
        notes.append(f"The last {len(cells) - last} row(s) hold totals or remarks, and are left out.")
    named: dict[str, list[pd.Series]] = defaultdict(list)
    for position, name in enumerate(names):
        column = cells.iloc[first:last, position]
        if not any(column.equals(other) for other in named[name or f"Unnamed: {position}"]):
            named[name or f"Unnamed: {position}"].append(column)
    # A join repeats columns. If the copies differ, none keeps the bare name, so that none is chosen unseen.
    for name, columns in named.items():
        for number, column in enumerate(columns, start=1):
            yield name if len(columns) == 1 else f"{name} (copy {number})", column


def _filled_cells(cells: pd.DataFrame) -> np.ndarray:
    """Mark the cells that hold more than spaces."""
    filled = np.zeros(cells.shape, bool)
    for position, (_, column) in enumerate(cells.items()):
        codes, values = pd.factorize(column)
        filled[:, position] = np.array([bool(str(one).strip()) for one in values.tolist()] + [False])[codes]
    return filled


def _starts_with_units(rows: pd.DataFrame) -> bool:
    """Tell whether the first of some rows has no digit, and is filled only above numbers."""
    digits = rows.astype(str).map(lambda cell: bool(re.search(r"\d", str(cell)))).to_numpy(bool)
    filled = _filled_cells(rows)
    above_numbers = digits.any(axis=0) & (digits == filled)[1:].all(axis=0)
    return bool(not digits[0].any() and above_numbers[filled[0]].all())


def _is_footer(cells: pd.DataFrame, row: int) -> bool:
    """Tell whether a row starts with text that no other row has there, and is a total or has nothing else."""
    places = np.flatnonzero(_filled_cells(cells[row : row + 1])[0])
    start = cells.iloc[row, places[0]]
    is_total = re.fullmatch(_TOTAL, str(start).strip(), re.IGNORECASE)
    is_remark = len(places) == 1 and cells.shape[1] > 2 and not re.fullmatch(r"[\d\s]+", str(start))
    return bool((is_total or is_remark) and not (cells.iloc[:row, places[0]] == start).any())
