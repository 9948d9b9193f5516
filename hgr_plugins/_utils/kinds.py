"""The one rule that tells a quantity from categories, where the user has not said which a column is."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hgr_plugins._utils.columns import as_numbers, inferred_type, is_time
from hgr_plugins._utils.settings import check_choice
from hgr_plugins._utils.types import Floats, Kinds
from hgr_plugins._utils.warn import warn

KINDS = ("categorical", "continuous")
MAX_GUESSED_CATEGORIES = 20
_MAX_NUMBERED_CLASSES = 30
_NUMBERS_AS_OBJECTS = ("integer", "floating", "mixed-integer-float", "decimal")
_FEW_CODES = 100  # up to which a batch of ordinary size may hold each only once or twice
_THIN_TAIL = 0.05  # of the rows, in a fifth of the distinct values
_YOUNGEST, _OLDEST = range(15, 31), 120


def is_quantity(values: pd.Series | np.ndarray, *, label: bool = False) -> bool:
    """Tell whether numbers or times take too many values to be categories.

    That is more than 20, or more than half as many as there are rows, as ten ages in ten rows do. Whole
    numbers that lie close together are codes even then. A ``label`` may take 30 values, but no fraction.
    """
    if not is_numeric(values):
        return False
    distinct = pd.unique(as_numbers(values.dropna()) if isinstance(values, pd.Series) else values)
    if label:
        return len(distinct) > _MAX_NUMBERED_CLASSES or is_fractional(distinct)
    if len(distinct) > MAX_GUESSED_CATEGORIES:
        return True
    crowded = len(distinct) > max(4, len(values) // 2)
    return crowded and (is_fractional(distinct) or bool(np.ptp(distinct) >= MAX_GUESSED_CATEGORIES))


def guess_kind(values: pd.Series | np.ndarray, name: str, keyword: str | None, *, label: bool = False) -> str:
    """Return the kind by that rule, with a warning if a quantity could as well be codes.

    ``keyword`` is the argument by which the user can state the kind, if there is one.
    """
    if not is_quantity(values, label=label):
        return "categorical"
    if isinstance(values, pd.Series):
        if is_time(values):
            return "continuous"
        values = as_numbers(values.dropna())
    if _could_be_codes(values):
        remedy = f"{keyword}='categorical'. If not, pass {keyword}='continuous'."
        warn(
            f"{name} holds many different whole numbers, and is taken as a quantity whose order matters. If "
            "they are codes, such as states, postcodes or classes, the result is wrong: pass "
            + (remedy if keyword else "them as text, or as a pandas 'categorical'.")
        )
    return "continuous"


def _could_be_codes(values: Floats) -> bool:
    """Codes are whole, and repeat. Unlike measures and counts, they grow no rarer towards either end."""
    if is_fractional(values):
        return False
    distinct, counts = np.unique(values, return_counts=True)
    if distinct[0] in _YOUNGEST and distinct[-1] <= _OLDEST:
        return False  # adults' ages are the commonest attribute in numbers, and can be spread evenly
    repeats = 1.25 if len(distinct) <= _FEW_CODES else 5
    if len(distinct) > MAX_GUESSED_CATEGORIES and len(values) < repeats * len(distinct):
        return False
    if distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1:
        return True  # as an encoder numbers them, which may be in order of frequency
    fifth = len(counts) // 5
    return bool(min(counts[:fifth].sum(), counts[-fifth:].sum()) >= _THIN_TAIL * len(values))


def is_numeric(values: pd.Series | np.ndarray) -> bool:
    """Tell whether a column holds numbers, dates or durations."""
    if values.dtype.kind in "iufmM" or not isinstance(values, pd.Series):
        return values.dtype.kind in "iufmM"
    return is_time(values) or inferred_type(values) in _NUMBERS_AS_OBJECTS


def is_fractional(values: pd.Series | np.ndarray) -> bool:
    """Tell whether a column holds numbers that are not all whole."""
    return values.dtype.kind == "f" and bool((values % 1 > 0).any())


def stated_kinds(kinds: Kinds, labels: Sequence[Any], keyword: str) -> list[str | None]:
    """Return the user's word for each column, or None.

    ``kinds`` is one kind for all columns, a list with one for each, or a mapping from some column names.
    """
    stated: list[Any]
    if isinstance(kinds, Mapping):
        if unknown := [label for label in kinds if label not in labels]:
            raise ValueError(f"{keyword} names {unknown}, but the columns are {list(labels)}.")
        stated = [kinds.get(label) for label in labels]
    else:
        stated = list(kinds) if isinstance(kinds, list | tuple) else [kinds] * len(labels)
    if len(stated) != len(labels):
        raise ValueError(f"{keyword} lists {len(stated)} kinds for {len(labels)} columns.")
    return [None if kind is None else check_choice(kind, keyword, KINDS) for kind in stated]
