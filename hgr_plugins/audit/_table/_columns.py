"""Find the columns that the options name, and list their values. Messages write an option as ``name=``."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

import pandas as pd

from hgr_plugins._input.spellings import as_text, spelling_key

# The sizes of table that an audit takes.
MIN_ROWS, MAX_ROWS, _MAX_COLUMNS, _MAX_CELLS = 8, 5_000_000, 2000, 100_000_000
FEWEST_SHOWN = 10  # a rule of thumb for privacy: a figure on fewer people could reveal one person's outcome
# What people and programs write for a value that is not known. "None" and "Other" are answers.
PLACEHOLDERS = {"", "?", "-", "--", "—", ".", "na", "n/a", "#n/a", "n.a.", "nan", "null", "missing", "blank"}
PLACEHOLDERS |= {"unknown", "(unknown)", "unspecified", "undisclosed", "declined", "refused", "no answer"}
PLACEHOLDERS |= {f"not {word}" for word in ("available", "disclosed", "given", "known", "provided")}
PLACEHOLDERS |= {f"not {word}" for word in ("recorded", "reported", "specified", "stated")}
PLACEHOLDERS |= {
    f"{refusal} to {verb}"
    for refusal in ("prefer not", "i prefer not", "decline", "declined", "do not wish", "i do not wish")
    for verb in ("answer", "disclose", "say", "state", "self-identify")
}


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > _MAX_COLUMNS or n_rows * n_columns > _MAX_CELLS:
        raise ValueError(
            f"The table has {n_rows:,} row(s) or more, and {n_columns:,} columns. The limits are "
            f"{MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns and {_MAX_CELLS:,} cells: take a random sample, or "
            "fewer columns."
        )


def column_named(name: Any, columns: Collection[Any]) -> Any:
    """Return the column of that name, or the only one that differs in case and spacing alone, or None."""
    if name in columns:
        return name
    keys = [re.sub(r"[ _]", "", spelling_key(one)) for one in (name, *columns)]
    alike = [one for one, key in zip(columns, keys[1:], strict=True) if key == keys[0]]
    return alike[0] if len(alike) == 1 else None


def find_columns(table: pd.DataFrame, names: Any, option: str) -> list[Any]:
    """Return one or several columns as a list. For a name that the table lacks, suggest the nearest."""
    found = []
    for name in as_list(names):
        if (column := column_named(name, table.columns)) is None:
            spellings = {str(one).casefold(): one for one in table.columns}
            nearest = get_close_matches(str(name).casefold(), spellings, 1, cutoff=0)
            guess = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
            raise ValueError(
                f"{option}={name!r} is not a column.{guess} The columns are {listed(table.columns)}."
            )
        found.append(column)
    return list(dict.fromkeys(found))


def placeholders(values: list[Any]) -> list[Any]:
    """Return those of a column's values that mean unknown. Among codes such as EU and APAC, NA is a place."""
    found = [one for one in values if isinstance(one, str) and spelling_key(one) in PLACEHOLDERS]
    among_codes = all(re.fullmatch("[A-Z]{2,4}", str(one)) for one in values if one not in found)
    return [one for one in found if not (one == "NA" and among_codes)]


def listed(values: Any, most: int | None = 12) -> str:
    """Quote the first few values for a message, and count the rest."""
    shown = list(values)[:most]
    text = ", ".join(repr(as_text(value)[:60]) for value in shown)
    return text if len(shown) == len(values) else f"{text} and {len(values) - len(shown):,} more"


def as_list(values: Any) -> list[Any]:
    if values is None:
        return []
    return list(values) if pd.api.types.is_list_like(values) else [values]
