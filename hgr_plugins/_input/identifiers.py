"""The one rule for identifiers: columns that name a row or a person, and say nothing about new ones."""

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import as_numbers, is_fractional, is_text, is_time
from hgr_plugins._utils import Codes, Floats, first_rows, joint_codes

# Rules of thumb that decide which columns no model reads. Halved or doubled, each of the first five changed
# that on some tables with a planted identifier, mostly of 60 rows. The others changed nothing.
_FEWEST_VALUES = 20  # of an identifier; fewer are categories
_COMMON = 5  # rows with one text value, from which it is a category that can be learned
_EXPECTED = 8  # a test needs chance to predict this many events; then it gives none once in 3,000 times
_HARDLY = 0.1  # events count as absent under this share of the number that chance predicts
_EXCEPTIONS = 0.03  # the same, for rows whose attribute differs from that of the person's first row
_MOST_ROWS_PER_PERSON = 100  # the most rows that a person has on average
_MOST_FILES = 10  # the most files, each with its own row numbers, that may have been joined into one table
_DENSE = 0.25  # the least share of the whole numbers in their range that people's numbers fill
_SCREENED_ROWS = 2000  # for a quick first look at a column of fractions
EMAIL = r"[^@\s]+@[^@\s]+"


def is_identifier(column: pd.Series, groups: Codes | None = None, y: Codes | None = None) -> bool:
    """Tell whether a column names rows or people. ``groups`` and ``y`` number the attribute and the label.

    Text does if it seldom repeats, or holds e-mail addresses. Whole numbers do if they repeat far less than
    chance predicts, or count the rows. So does anything that counts up through a file sorted by attribute.
    """
    if column.dtype.kind == "b":
        return False
    # Fractions count only if they follow the attribute, and a few rows are enough to rule that out.
    few = slice(None, None, 1 + len(column) // _SCREENED_ROWS)
    fractional = isinstance(column.dtype, np.dtype) and is_fractional(some := column.to_numpy()[few])
    if fractional and (groups is None or not _comes_in_blocks(groups[few][np.argsort(some)])):
        return False
    known = column.notna().to_numpy()
    codes, values = pd.factorize(column[known])
    groups, y = (None if one is None else one[known] for one in (groups, y))
    may_count = len(values) > 2 and not is_text(column)
    if may_count and _counts_rows(as_numbers(column[known]), len(values), groups):
        return True
    if len(values) <= _FEWEST_VALUES:
        return False
    of_people = groups is not None and identifies_people(codes, groups)
    if is_text(column):
        counts = np.bincount(codes)
        seldom = 2 * len(values) > len(codes) and counts[counts >= _COMMON].sum() < _HARDLY * len(codes)
        return of_people or seldom or values[:_FEWEST_VALUES].astype(str).str.fullmatch(EMAIL).mean() > 0.5
    if not of_people and 2 * len(values) <= len(codes):
        return False
    first = first_rows(codes)
    numbers = as_numbers(column[known])[first]
    order = np.argsort(numbers)
    whole, in_row_order = not is_fractional(numbers), not np.ptp(np.sign(np.diff(order)))
    if whole and not is_time(column):
        filled = _filled_share(numbers[order])
        is_numbering = filled > _DENSE if of_people else _avoids_repeats(len(values), len(codes), filled)
        if is_numbering:
            return True
    counts_up = whole or in_row_order or _is_evenly_spaced(numbers[order])
    if counts_up and groups is not None and _comes_in_blocks(groups[first][order]):
        return True
    return whole and in_row_order and y is not None and _comes_in_blocks(y[first][order])


def identifies_people(codes: Codes, groups: Codes) -> bool:
    """Tell whether numbered values are people: there are many, and the rows of each have one attribute.

    A row whose attribute is unknown has the group −1.
    """
    if not (known := groups >= 0).any():
        return False
    codes, groups = joint_codes(codes[known]), groups[known]
    n_values = codes.max() + 1
    if n_values <= max(_FEWEST_VALUES, len(codes) / _MOST_ROWS_PER_PERSON, 2 * len(np.unique(groups))):
        return False
    of_value = groups[first_rows(codes)]
    by_chance = (np.bincount(codes) - 1) @ (1 - np.bincount(groups)[of_value] / len(groups))
    return bool(by_chance >= _EXPECTED and np.sum(groups != of_value[codes]) <= _EXCEPTIONS * by_chance)


def people_column(X: pd.DataFrame, groups: Codes, y: Codes | None) -> Codes | None:
    """Number the people, if some column has a value of its own for each: an identifier, or their height."""
    found = []
    for _, column in X.items():
        codes = pd.factorize(column)[0]
        if codes.max() < _FEWEST_VALUES or codes.max() + 1 == len(codes):
            continue
        codes = np.where(codes < 0, codes.max() + 1 + np.arange(len(codes)), codes)
        if identifies_people(codes, groups) and (
            is_identifier(column, groups, y) or _groups_alternate(column, groups)
        ):
            found.append(joint_codes(codes))
    return max(found, key=np.max, default=None)


def _counts_rows(numbers: Floats, n_values: int, groups: Codes | None) -> bool:
    """Tell whether numbers that may repeat count rows, or the batches of a file sorted by the attribute."""
    steps = np.diff(numbers)
    many_values = n_values > max(_FEWEST_VALUES, len(numbers) / _MOST_FILES)
    if many_values and not is_fractional(numbers) and np.mean(steps == 1) > 1 - _HARDLY:
        return True
    return groups is not None and bool((steps >= 0).all()) and _comes_in_blocks(groups)


def _groups_alternate(column: pd.Series, groups: Codes) -> bool:
    """Tell whether the groups alternate along a sorted column. If not, it is a proxy and names nobody."""
    return not _comes_in_blocks(groups[first_rows(as_numbers(column))])


def _filled_share(ordered: Floats) -> float:
    """Return the share of the possible whole numbers that occur, without the ends, which may be like 9999."""
    steps = np.diff(ordered[len(ordered) // 10 : -(len(ordered) // 10)])
    return float(np.gcd.reduce(steps.clip(max=2**53).astype(np.int64)) / steps.mean())


def _avoids_repeats(n_values: int, n_rows: int, filled: float) -> bool:
    """Tell whether rows repeat a value far less often than draws from the same range would."""
    possible = n_values / filled
    by_chance = n_rows + possible * np.expm1(-n_rows / possible)
    return bool(by_chance >= _EXPECTED and n_rows - n_values <= _HARDLY * by_chance)


def _is_evenly_spaced(ordered: Floats) -> bool:
    """Tell whether fractions are rescaled row numbers, of which some may be absent."""
    steps = np.diff(ordered)
    return bool(np.sum(steps < 1.01 * steps.min()) > max(_EXPECTED, _HARDLY / 2 * len(steps)))


def _comes_in_blocks(codes: Codes) -> bool:
    """Tell whether a sequence changes its value far less often than a shuffled one would."""
    codes = codes[codes >= 0]
    by_chance = len(codes) - np.sum(np.bincount(codes) ** 2) / max(len(codes), 1)
    return bool(by_chance >= _EXPECTED and np.count_nonzero(np.diff(codes)) <= _HARDLY * by_chance)
