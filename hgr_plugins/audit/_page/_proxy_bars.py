"""How the groups' shares change with a proxy, for its picture. No bar stands for fewer than ten people."""

import re

import numpy as np
import pandas as pd

from hgr_plugins._input.columns import is_numeric
from hgr_plugins._input.identifiers import EMAIL
from hgr_plugins._utils import Floats, count_table
from hgr_plugins.audit._table._cases import Cases
from hgr_plugins.audit._table._columns import FEWEST_SHOWN
from hgr_plugins.audit._table._groupings import UNKNOWN, AuditGrouping, as_groups

_MOST_VALUES, _MOST_GROUPS = 12, 5  # bars, and groups in a bar, that fit one picture


def proxy_shape(
    column: pd.Series, kind: str, scores: Floats, grouping: AuditGrouping, cases: Cases, rows: np.ndarray
) -> pd.DataFrame:
    """Count each group in a continuous column's ranges, or at the values that carry most dependence.

    The column and its ``scores`` are of the cases that ``rows`` marks.
    """
    weights = cases.weights[rows]
    n_bins = int(np.clip(column.count() // (2 * FEWEST_SHOWN), 2, _MOST_VALUES - 1))
    values = as_groups(column if kind == "continuous" else column.astype("category"), n_bins, weights)
    names, codes = values.cat.categories.tolist(), np.zeros(len(rows), np.intp)
    codes[rows] = values.cat.codes
    if kind == "continuous":
        names = _with_open_ends(names)
    enough = cases.people(codes, len(names), rows) >= FEWEST_SHOWN
    by_value = pd.Series(scores).groupby(codes[rows]).agg(["mean", "size"])
    showable = [one for one in by_value.index if enough[one] and not re.search(EMAIL, names[one])]
    by_value = by_value.loc[showable]
    if len(by_value) > _MOST_VALUES or not is_numeric(column):
        strongest = (by_value["mean"] ** 2 * by_value["size"]).nlargest(_MOST_VALUES).index
        by_value = by_value.loc[strongest].sort_values("mean")
    counts = count_table((codes[rows], grouping.codes[rows]), (len(names), len(grouping.names)), weights)
    counts = counts[by_value.index.to_numpy(np.intp)]
    shown = _most_varying_groups(counts, grouping.people >= FEWEST_SHOWN)
    shape = pd.DataFrame(counts[:, shown], [names[one] for one in by_value.index], grouping.names[shown])
    if (rest := np.delete(counts, shown, axis=1).sum(axis=1)).any():
        shape.insert(len(shown), "(others)", rest, allow_duplicates=True)
    return shape


def _with_open_ends(names: list[str]) -> list[str]:
    """Leave the least and the greatest value out of the ranges' names, since each is one person's."""
    ranges = [name for name in names if name != UNKNOWN]
    ranges[0] = re.sub(r"^.+ to ", "up to ", ranges[0])
    ranges[-1] = re.sub(r"(?<!^up) to .+$", " or more", ranges[-1])
    return [*ranges, UNKNOWN]


def _most_varying_groups(counts: Floats, eligible: np.ndarray) -> np.ndarray:
    """Return the groups whose shares vary most between the values, by their part of χ²."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / max(counts.sum(), 1)
    parts = ((counts - expected) ** 2 / np.where(expected > 0, expected, 1)).sum(axis=0)
    groups = np.flatnonzero(eligible & counts.any(axis=0))
    return np.sort(groups[np.argsort(-parts[groups], kind="stable")[:_MOST_GROUPS]])
