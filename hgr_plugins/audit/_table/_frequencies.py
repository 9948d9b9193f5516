"""Tables in which a row stands for several people."""

import re
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_numbers, is_fractional, is_numeric, is_time
from hgr_plugins._input.kinds import is_continuous
from hgr_plugins._input.spellings import spelling_key
from hgr_plugins._utils import Codes, Floats

_COUNT_NAME = r"n|num|number|counts?|cnt|freq|frequency|total|people|persons|cases|applicants|headcount"
_MOST_PEOPLE = 10**12  # a size limit, below which sums of counts are exact
_EXPANDED_ROWS = 200_000  # the most rows that counts are expanded to; it bounds the time
# Rules of thumb that decide whether the user is asked for count=. With _FILLED at 0.89, some tables pass.
_MOST_CELLS = 100_000  # rows of such a table
_FILLED = 0.8  # of the combinations. People's rows would repeat long before they filled so many.
_FILLED_IF_NAMED = 0.6  # since empty cells may be omitted, and a name such as "Freq" is evidence too


def refuse_counts(table: pd.DataFrame, attributes: list[Any], outcomes: list[Any], others: list[Any]) -> None:
    """Raise if the table lists each combination once, beside whole numbers that could count its people."""
    if len(table) > _MOST_CELLS:
        return
    varied = [name for name in others if not _is_index(table[name])]
    named = [name for name in varied if re.fullmatch(_COUNT_NAME, spelling_key(name))]
    discrete = [name for name in varied if not (is_continuous(table[name]) or is_fractional(table[name]))]
    n_outcomes = len(table[outcomes].drop_duplicates())
    if table.duplicated([*attributes, *outcomes, *varied]).any() or n_outcomes < 2:
        return
    n_outcomes = 2 if n_outcomes <= 4 else n_outcomes  # a decision and a label need not come in every pairing
    # Any column but the count may be one of the table's margins, and only the largest numbers are tried.
    counts = sorted((name for name in varied if _could_count(table[name])), key=lambda one: -table[one].max())
    for name in [one for one in counts if one in named] or counts[:3]:
        for margins in (discrete, varied):
            keys = [*attributes, *(one for one in margins if one != name)]
            n_cells = len(table[keys].drop_duplicates()) * n_outcomes
            filled = len(table) >= (_FILLED_IF_NAMED if name in named else _FILLED) * n_cells
            if filled and not table.duplicated([*keys, *outcomes]).any():
                raise ValueError(
                    f"The table lists each combination once, so {name!r} seems to count people. If it does, "
                    f"pass count={name!r}. If each row is one person, pass ignore={name!r}."
                )


def expand_counts(column: pd.Series) -> tuple[Codes, Floats]:
    """Return each row's position once for each person, and weights, which exceed 1 for large counts."""
    if not _could_count(column) or not 0 < (counts := as_numbers(column)).sum() <= _MOST_PEOPLE:
        numbers = pd.to_numeric(column.astype(object), errors="coerce")
        wrong = column[~(numbers >= 0) | (numbers % 1 != 0)].fillna("").tolist()
        bad_sum = f"their sum must lie between 1 and {_MOST_PEOPLE:,}"
        cause = f"it holds {str(wrong[0])[:60]!r}" if wrong else bad_sum
        raise ValueError(f"count={column.name!r} must hold whole numbers that are not negative: {cause}.")
    copies = np.ceil(counts * min(1, max(_EXPANDED_ROWS, len(counts)) / counts.sum())).astype(np.intp)
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(len(counts)), copies))
    return rows, counts[rows] / copies[rows]


def _could_count(column: pd.Series) -> bool:
    """Tell whether a column holds only whole numbers that are not negative."""
    if not is_numeric(column) or is_time(column):
        return False
    return bool(((numbers := as_numbers(column)) >= 0).all()) and not is_fractional(numbers)


def _is_index(column: pd.Series) -> bool:
    """Tell whether a column is an index. A table of counts may be too short for ``is_identifier``."""
    return column.is_unique and (not is_numeric(column) or np.ptp(as_numbers(column)) == len(column) - 1)
