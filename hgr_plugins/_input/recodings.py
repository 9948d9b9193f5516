"""Find the columns of X that are the protected attribute in another form."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hgr_plugins._input.columns import as_numbers, is_numeric
from hgr_plugins._input.kinds import MAX_GUESSED_CATEGORIES, is_continuous
from hgr_plugins._utils import Codes, Floats, joint_codes

# Rules of thumb against chance: with more groups or fewer rows, any column could look like a recoding. Halved
# or doubled, they changed nothing on real tables.
_MOST_VALUES, _ROWS_PER_VALUE = 200, 5
_LEAST_ROWS = 10  # outside a column's commonest value, if the attribute is continuous
_SCREENED_ROWS = 500  # it only affects speed


def recoded_columns(X: Any, attributes: pd.DataFrame) -> list[Any]:
    """Return the labels of the columns whose value the attributes fix: one-hot, renamed, rescaled or binned.

    A proxy, which only tends to follow them, is not among these. X may be a frame, or a sparse matrix.
    """
    codes = [joint_codes(column) for _, column in attributes.items()]
    if len(codes) > 1:
        codes.append(joint_codes(*codes))
    most_groups = min(_MOST_VALUES, max(len(attributes) / _ROWS_PER_VALUE, 2))
    groupings = [one for one in codes if 0 < one.max(initial=0) < most_groups]
    continuous = [as_numbers(column) for _, column in attributes.items() if is_continuous(column)]
    table = _likely_columns(X, groupings, continuous) if sparse.issparse(X) else X
    # Nearly every column fails on a few rows, so only the rest are read whole.
    few = slice(None, None, max(len(table) // _SCREENED_ROWS, 1))
    found = []
    for (label, column), (_, part) in zip(table.items(), table.iloc[few].items(), strict=True):
        fixed = (_is_fixed(part, groups[few], 0) and _is_fixed(column, groups, 2) for groups in groupings)
        follows = (_follows(part, one[few], 0) and _follows(column, one, _LEAST_ROWS) for one in continuous)
        if any(fixed) or any(follows):
            found.append(label)
    return found


def attribute_columns(X: Any, attributes: pd.DataFrame) -> list[Any]:
    """Return the columns that have an attribute's name, or recode one. Attributes may be missing."""
    named = [name for name in attributes if isinstance(name, str) and name in getattr(X, "columns", ())]
    known = attributes.notna().all(axis=1).to_numpy()
    if not known.all():
        X, attributes = X[known], attributes[known]
    return list(dict.fromkeys(named + (recoded_columns(X, attributes) if known.any() else [])))


def _is_fixed(column: pd.Series, groups: Codes, least_rows: int) -> bool:
    """Tell whether a column's known values are constant within each group, on enough rows to be no chance."""
    codes = pd.factorize(column)[0]
    codes, groups = codes[codes >= 0], groups[codes >= 0]
    of_group = np.zeros(groups.max(initial=0) + 1, np.intp)
    of_group[groups] = codes
    if (of_group[groups] != codes).any():
        return False
    rare = groups[codes != np.bincount(codes, minlength=1).argmax()]
    return len(rare) - len(np.unique(rare)) >= least_rows


def _follows(column: pd.Series, values: Floats, least_rows: int) -> bool:
    """Tell whether a column is a monotone function of continuous ``values``, or marks ranges of them."""
    known = column.notna().to_numpy()
    order = np.argsort(values[known])
    codes = pd.factorize(column)[0][known][order]
    changes = np.diff(codes) != 0
    if (changes & (np.diff(values[known][order]) == 0)).any():
        return False
    if len(codes) - np.bincount(codes, minlength=1).max() < least_rows:
        return False
    if codes.max(initial=0) < MAX_GUESSED_CATEGORIES:
        return bool(changes.sum() <= codes.max(initial=0) + 1)  # one range for each value, and one more
    steps = np.diff(as_numbers(column)[known][order]) if is_numeric(column) else np.array([-1, 1])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _likely_columns(X: Any, groupings: list[Codes], continuous: list[Floats]) -> pd.DataFrame:
    """Return the sparse columns that fill whole groups, or are full enough to follow a continuous one."""
    filled = sparse.csr_array(X != 0, dtype=np.float64)
    counts = filled.sum(axis=0)
    likely = (counts > X.shape[0] / MAX_GUESSED_CATEGORIES) & bool(continuous)
    for groups in groupings:
        members = sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))
        likely |= (counts > 0) & (np.bincount(groups) @ (members @ filled > 0) == counts)
    columns = np.flatnonzero(likely)
    return pd.DataFrame(X[:, columns].toarray(), columns=columns.tolist())
