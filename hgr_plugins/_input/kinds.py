"""The one rule that tells continuous columns from categorical ones, where the user has not said."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.stats import chi2

from hgr_plugins._input.columns import as_array, as_numbers, is_fractional, is_numeric, is_text, is_time
from hgr_plugins._input.repeats import find_repeats
from hgr_plugins._utils import Codes, Floats, Kinds, check_choice

KINDS = ("categorical", "continuous")
# Rules of thumb that docs/input.md states. Up to this many distinct numbers are categories, or classes.
MAX_GUESSED_CATEGORIES = 20
_MAX_NUMBERED_CLASSES = 30
# The rest are for the test of whether more whole numbers than that are codes. Halving _ROWS_PER_CODE or
# _LEAST_SHARE, or doubling _UNORDERED, changed the kind of some column of Adult or ACSIncome.
_ROWS_PER_CODE = 3  # a value with fewer rows has no mean worth comparing
_MOST_ROWS, _MOST_COLUMNS = 50_000, 200  # of the evidence, which keeps the test to a fraction of a second
_LEAST_SHARE = 0.05  # of the rows, for a category as evidence: the means of rarer ones are far from normal
_LEVEL = 1e-4  # the chance of taking a continuous column for codes
# The part of the variation between values that their order must leave unexplained. It is about 1 for codes,
# and at most 0.2 for age on Adult, COMPAS and ACSIncome.
_UNORDERED = 0.4
_OVERLAP = 1.94  # by which the correlation of adjacent second differences inflates the variance of their sum


def is_continuous(values: pd.Series | np.ndarray, *, label: bool = False) -> bool:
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


def guess_kind(
    values: pd.Series | np.ndarray,
    evidence: Sequence[Any],
    *,
    label: bool = False,
    subjects: Codes | None = None,
) -> str:
    """Return the kind by that rule, unless the ``evidence`` shows that many whole numbers are codes.

    The evidence is the other columns or tables of the same rows. They change gradually with a variable such
    as age, and jump from one code to the next. If they do neither, both kinds give the same answer.
    """
    if not is_continuous(values, label=label):
        return "categorical"
    column = pd.Series(values).reset_index(drop=True)
    if is_time(column) or is_fractional(numbers := as_numbers(column)):
        return "continuous"
    if _ROWS_PER_CODE * column.nunique() > column.count():
        return "continuous"
    rows = np.random.default_rng(0).permutation(np.flatnonzero(column.notna()))[:_MOST_ROWS]
    tables = [_evidence_table(one, rows) for one in evidence if getattr(one, "ndim", 0) in (1, 2)]
    if not tables or not _has_jumps(numbers[rows], table := pd.concat(tables, axis=1, ignore_index=True)):
        return "continuous"
    # Repeated rows make chance look like jumps, so look again at one row of each subject.
    given = None if subjects is None else subjects[rows]
    first = find_repeats(table, attribute=pd.DataFrame(numbers[rows]), subjects=given).first_of_subjects
    return "categorical" if _has_jumps(numbers[rows][first], table.iloc[first]) else "continuous"


def _evidence_table(values: Any, rows: Codes) -> pd.DataFrame:
    """Return these rows of another variable as a dense table with a limited number of columns."""
    if sparse.issparse(values):
        fullest = np.argsort(-np.bincount(values.indices, minlength=values.shape[1]))[:_MOST_COLUMNS]
        return pd.DataFrame(values[rows][:, fullest].toarray())
    return pd.DataFrame(as_array(values)).iloc[rows, :_MOST_COLUMNS].reset_index(drop=True)


def _has_jumps(values: Floats, table: pd.DataFrame) -> bool:
    """Tell whether some column's mean at a value is far from what the values on either side predict.

    It is a χ² test on the second differences of those means, which are near zero along a smooth curve.
    """
    _, levels, sizes = np.unique(values, return_inverse=True, return_counts=True)
    used, scores = sizes >= _ROWS_PER_CODE, _standard_scores(table)
    if used.sum() < MAX_GUESSED_CATEGORIES // 2 or not scores:
        return False
    means = np.array([np.bincount(levels, one) / sizes for one in scores])[:, used]
    sizes = sizes[used]
    noise = 1 / sizes[1:-1] + (1 / sizes[:-2] + 1 / sizes[2:]) / 4
    statistics = (np.diff(means, 2) / 2) ** 2 @ (1 / noise)
    unordered = (statistics - len(noise)) / (1.5 * np.sum(1 / noise))  # unrelated means give 1 + 2 / 4
    between = (means**2 @ sizes - len(sizes)) / sizes.sum()
    beyond_chance = chi2.sf(statistics / _OVERLAP, len(noise) / _OVERLAP) < _LEVEL / len(scores)
    return bool((beyond_chance & (unordered > _UNORDERED * between)).any())


def _standard_scores(table: pd.DataFrame) -> list[Floats]:
    """Return the ranks of each column of numbers, and an indicator of each common category, standardised."""
    found = []
    for _, column in table.items():
        codes = pd.factorize(column, use_na_sentinel=False)[0]
        shares = np.bincount(codes) / len(codes)
        if is_text(column):
            common = np.flatnonzero((shares >= _LEAST_SHARE) & (shares <= 1 - _LEAST_SHARE))
            found += [(codes == code).astype(float) for code in common]
        elif shares.max() <= 1 - _LEAST_SHARE:
            found.append(pd.Series(as_numbers(column)).rank(na_option="top").to_numpy())
    return [(one - one.mean()) / one.std() for one in found if np.ptp(one)]


def stated_kinds(kinds: Kinds, labels: Sequence[Any], keyword: str) -> list[str | None]:
    """Return the kind that the user stated for each column, or None.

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
