"""Read a table and the roles of its columns. Messages spell an option as ``name=``."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._utils.columns import (
    as_array,
    as_columns,
    as_numbers,
    is_fractional,
    is_numeric,
    is_text,
    is_time,
)
from hgr_plugins._utils.copies import copied_columns
from hgr_plugins._utils.kinds import MAX_GUESSED_CATEGORIES
from hgr_plugins._utils.repeats import find_subjects
from hgr_plugins._utils.spellings import respell, usual_spellings
from hgr_plugins._utils.types import Codes, Floats

MIN_ROWS, MAX_ROWS, _MAX_COLUMNS, _MAX_CELLS = 8, 5_000_000, 2000, 100_000_000
NO, YES, EMPTY = range(3)
_LISTED = 12
_DENSE = 10  # whole numbers for each row, below which measurements would not all differ


class Outcome(NamedTuple):
    """A label or a decision: ``NO``, ``YES`` or ``EMPTY`` for each row, and the values that mean yes."""

    codes: Codes
    positive: list[Any]


@dataclass(frozen=True)
class Records:
    """The rows that have a decision. A role that no column has is absent from ``roles``, and None here."""

    table: pd.DataFrame
    roles: dict[str, Any]  # the column of the label, of the decision and of the score
    attributes: list[Any]
    categorical: list[Any]
    label: Outcome | None
    decision: Outcome | None
    score: Floats | None
    others: list[Any]  # the columns without a role
    identifiers: list[Any]  # among those
    notes: list[str]
    subjects: Codes | None  # whose each row is, where rows repeat

    def features(self, attribute: Any) -> list[Any]:
        """Return the columns for a model that must not read this attribute, in any coding."""
        usable = self.table[[name for name in self.others if name not in self.identifiers]]
        known = self.table[attribute].notna()
        copies = copied_columns(usable[known], self.table.loc[known, [attribute]])
        return [name for name in usable if name not in copies]


def read_records(
    table: Any,
    attribute: Any,
    roles: dict[str, Any],
    positive: Any = None,
    label_positive: Any = None,
    categorical: Any = (),
    ignore: Any = (),
) -> Records:
    """Check the table once. ``roles`` names the ``label``, the ``decision`` and the ``score``, or None."""
    if not isinstance(table := as_array(table), pd.DataFrame):
        raise ValueError(f"table must be a DataFrame; got a {type(table).__name__}.")
    check_size(*table.shape)
    if table.columns.nlevels > 1:
        raise ValueError("table has several levels of column names. Give each column one name.")
    if table.columns.has_duplicates:
        raise ValueError(f"Several columns are named {table.columns[table.columns.duplicated()][0]!r}.")
    roles = {role: find_columns(table, [name], role)[0] for role, name in roles.items() if name is not None}
    attributes = find_columns(table, attribute, "attribute")
    if not attributes or set(attributes) & set(roles.values()):
        raise ValueError(f"attribute={attribute!r} must name one or more columns that have no other role.")
    named = [*attributes, *roles.values()]
    unused = [name for name in find_columns(table, ignore, "ignore") if name not in named]
    categorical = [name for name in find_columns(table, categorical, "categorical") if name not in unused]
    table = as_columns(table.drop(columns=unused), "The table", allow_missing=True)
    others = [name for name in table if name not in named]
    identifiers = [name for name in table if is_unique_key(table[name]) and name in others]
    table = table.astype(dict.fromkeys(categorical, "category"))

    notes: list[str] = []
    for name in [name for name in attributes if is_text(table[name])]:
        table[name], changes = respell(table[name], usual_spellings(table[name]))
        notes += [f"In {name!r}, {old!r} counts as {new!r}." for old, new in list(changes.items())[:_LISTED]]
    outcomes = _read_outcomes(table, roles, positive, label_positive, notes)
    kept = np.ones(len(table), dtype=bool)
    for name in [roles[role] for role in ("decision", "score") if role in roles]:
        if (empty := kept & table[name].isna().to_numpy()).any():
            notes.append(
                f"{empty.sum():,} row(s) have no value of {name!r}, and are left out of every figure."
            )
            kept &= ~empty
    if kept.sum() < MIN_ROWS:
        raise ValueError(f"The table has {kept.sum()} usable row(s), and needs at least {MIN_ROWS}.")
    table = table[kept].reset_index(drop=True)
    outcomes = {role: one._replace(codes=one.codes[kept]) for role, one in outcomes.items()}
    score = _read_score(table[roles["score"]]) if "score" in roles else None
    label, decision = outcomes.get("label"), outcomes.get("decision")
    repeats = find_subjects(table.drop(columns=[*attributes, *identifiers]), table[attributes])
    subjects = None if repeats.independent else repeats.subjects
    if subjects is not None:
        notes.append(
            f"The {len(table):,} rows are copies or repeated rows of about {subjects.max() + 1:,} people. "
            "The rates count every row, and the intervals and tests count each person once."
        )
    return Records(
        table, roles, attributes, categorical, label, decision, score, others, identifiers, notes, subjects
    )


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > _MAX_COLUMNS or n_rows * n_columns > _MAX_CELLS:
        raise ValueError(
            f"The table has {n_rows:,} row(s) or more, and {n_columns:,} columns. The limits are "
            f"{MAX_ROWS:,} rows, {_MAX_COLUMNS:,} columns and {_MAX_CELLS:,} cells: take a random sample, or "
            "fewer columns."
        )


def find_columns(table: pd.DataFrame, names: Any, option: str) -> list[Any]:
    """Return one or several names as a list. One that the table lacks gets the nearest that it has."""
    names = list(dict.fromkeys(as_list(names)))
    for name in names:
        if name not in table.columns:
            spellings = {str(one).casefold(): one for one in table.columns}
            nearest = get_close_matches(str(name).casefold(), spellings, 1, cutoff=0)
            guess = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
            raise ValueError(
                f"{option}={name!r} is not a column.{guess} The columns are {listed(table.columns)}."
            )
    return names


def is_unique_key(column: pd.Series) -> bool:
    """Tell whether every row has its own text, or its own whole number in a run or in the rows' order."""
    try:
        values = column.dropna()
        if not values.is_unique or len(values) <= max(MAX_GUESSED_CATEGORIES, len(column) / 2):
            return False
    except TypeError as error:
        raise ValueError(f"{column.name!r} holds lists or the like. Pass ignore={column.name!r}.") from error
    if not is_numeric(values):
        return True
    if is_time(values) or is_fractional(numbers := as_numbers(values)):
        return False
    return bool(np.ptp(numbers) < _DENSE * len(numbers) or not np.ptp(np.sign(np.diff(numbers))))


def spelt(value: Any) -> str:
    """Write a value as a spreadsheet shows it. pandas turns 1 into 1.0 when another row is empty."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def listed(values: Any) -> str:
    more = f" and {len(values) - _LISTED:,} more" * (len(values) > _LISTED)
    return ", ".join(f"{spelt(value)[:60]!r}" for value in list(values)[:_LISTED]) + more


def as_list(values: Any) -> list[Any]:
    return list(values) if pd.api.types.is_list_like(values) else [] if values is None else [values]


def _read_outcomes(
    table: pd.DataFrame, roles: dict[str, Any], positive: Any, label_positive: Any, notes: list[str]
) -> dict[str, Outcome]:
    if label_positive is not None and "label" not in roles:
        raise ValueError(f"label_positive={label_positive!r} needs a label.")
    outcomes = {}
    if "decision" in roles:
        outcomes["decision"] = read_outcome(table[roles["decision"]], positive, "positive", notes)
    if label_positive is not None:
        outcomes["label"] = read_outcome(table[roles["label"]], label_positive, "label_positive", notes)
    elif "label" in roles:
        try:
            outcomes["label"] = read_outcome(table[roles["label"]], positive, "positive", notes)
        except ValueError as error:
            remedy = " A label that is coded otherwise than the decision takes label_positive=."
            raise ValueError(f"{error}{remedy * bool(outcomes)}") from None
    return outcomes


def read_outcome(column: pd.Series, wanted: Any, option: str, notes: list[str]) -> Outcome:
    """Mark the rows that hold one of the ``wanted`` values, each of which must occur."""
    wanted = as_list(wanted)
    codes, distinct = pd.factorize(column)
    values, name = distinct.tolist(), column.name
    if not values:
        raise ValueError(f"{name!r} is empty in every row.")
    if not wanted:
        if not {_meaning(value) for value in values} <= {0, 1}:
            raise ValueError(f"Pass {option}= to say which of {listed(values)} is positive in {name!r}.")
        wanted = [value for value in values if _meaning(value) == 1] or [1]
    for one in wanted:
        if not any(_is_meant(value, [one]) for value in values):
            raise ValueError(f"{option}={one!r} never occurs in {name!r}, which holds {listed(values)}.")
    chosen = np.array([_is_meant(value, wanted) for value in values])
    yes, no = ([value for value, one in zip(values, chosen, strict=True) if one == side] for side in (1, 0))
    meanings = {_meaning(value) for value in yes}
    if alike := [value for value in no if _meaning(value) in meanings]:
        raise ValueError(
            f"{name!r} holds {listed(alike)} as well as {listed(yes)}. Spell them alike, or list all of them "
            f"in {option}=."
        )
    if not no and (codes < 0).any():
        raise ValueError(f"{name!r} holds only {listed(yes)} and empty cells. If empty means no, fill it in.")
    if len(no) > 1:
        notes.append(f"In {name!r}, {listed(yes)} counts as positive, and all of {listed(no)} as negative.")
    return Outcome(np.where(codes < 0, EMPTY, chosen[codes]), yes)


def _is_meant(value: Any, wanted: Sequence[Any]) -> bool:
    """Text must be as it stands. A number or a boolean has no spelling, so any will do."""
    if isinstance(value, str):
        return any(value == spelt(one) for one in wanted)
    return any(_meaning(value) == _meaning(one) for one in wanted)


def _meaning(value: Any) -> Any:
    text = spelt(value).strip().casefold()
    with suppress(ValueError):
        return float(text)
    return {"true": 1, "false": 0}.get(text, text)


def _read_score(column: pd.Series) -> Floats:
    if text := [value for value in column.unique().tolist() if isinstance(_meaning(value), str)]:
        raise ValueError(f"score={column.name!r} must hold numbers, but holds {listed(text)}.")
    if column.nunique() < 2:
        raise ValueError(f"score={column.name!r} is the same in every row.")
    return as_numbers(column)
