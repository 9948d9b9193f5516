"""Read the decision, the label and the score."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_numbers
from hgr_plugins._input.spellings import as_text, spelling_key
from hgr_plugins._utils import Codes, Floats
from hgr_plugins.audit._table._columns import as_list, listed, placeholders

NO, YES, EMPTY = range(3)
_WORDS = {"true": 1, "yes": 1, "y": 1, "false": 0, "no": 0, "n": 0}
_REFUSALS = {"declined", "refused"}  # of a question these mean unknown, but of a loan they are a decision


class Outcome(NamedTuple):
    """A label or a decision: ``NO``, ``YES`` or ``EMPTY`` for each row, and the values that mean each."""

    codes: Codes
    positive: list[Any]
    negative: list[Any]


def read_outcomes(
    table: pd.DataFrame, roles: dict[str, Any], positive: Any, label_positive: Any, notes: list[str]
) -> dict[str, Outcome]:
    """Read the decision and the label, of which ``roles`` may name either or both."""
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
            raise ValueError(f"{error}{remedy}" if outcomes else str(error)) from None
    return outcomes


def read_outcome(column: pd.Series, wanted: Any, option: str, notes: list[str]) -> Outcome:
    """Mark the rows that hold one of the ``wanted`` values, in any spelling. Each of them must occur."""
    codes, distinct = pd.factorize(column)
    values, name = distinct.tolist(), column.name
    if not values:
        raise ValueError(f"{name!r} is empty in every row.")
    keys = [_value_key(value) for value in values]
    unknown = {_value_key(value) for value in placeholders(values)} - _REFUSALS
    known = set(keys) - unknown
    if not as_list(wanted) and not known <= {0, 1}:
        raise ValueError(f"Pass {option}= to say which of {listed(values)} is positive in {name!r}.")
    yes_keys = {_value_key(one): one for one in as_list(wanted) or [1]}
    if absent := [one for key, one in yes_keys.items() if key not in keys]:
        raise ValueError(f"{option}={absent[0]!r} never occurs in {name!r}, which holds {listed(values)}.")
    unknown = unknown if known - set(yes_keys) else set()  # with no other value, such a mark means no
    sides = np.array([YES if one in yes_keys else EMPTY if one in unknown else NO for one in keys])
    no, yes = ([value for value, one in zip(values, sides, strict=True) if one == side] for side in (NO, YES))
    if not no and (codes < 0).any():
        raise ValueError(f"{name!r} holds only {listed(yes)} and empty cells. If empty means no, fill it in.")
    if len({_value_key(value) for value in no}) > 1:
        notes.append(f"In {name!r}, {listed(yes)} counts as positive, and all of {listed(no)} as negative.")
    return Outcome(np.where(codes < 0, EMPTY, sides[codes]), yes, no)


def read_score(column: pd.Series) -> Floats:
    written = [value for value in column.unique().tolist() if isinstance(value, str)]
    if text := [value for value in written if not isinstance(_value_key(value), float)]:
        raise ValueError(f"score={column.name!r} must hold numbers, but holds {listed(text)}.")
    if column.nunique() < 2:
        raise ValueError(f"score={column.name!r} is the same in every row.")
    return as_numbers(column)


def _value_key(value: Any) -> Any:
    """Return a key for comparing values, which is the same for 1, 1.0, "True" and "Yes"."""
    text = spelling_key(as_text(value))
    with suppress(ValueError):
        return text if text == "nan" else float(text)
    return _WORDS.get(text, text)
