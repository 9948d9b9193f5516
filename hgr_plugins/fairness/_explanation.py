"""The table of ``FairClassifier.explain``: what a rule changes, and which columns drive that."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import _safe_indexing

from hgr_plugins._input.cleaning import column_labels, shuffled
from hgr_plugins._utils import Floats

_SHUFFLED_ROWS = 1000  # on which the drivers are estimated; a limit on time


def explanation(
    X: Any,
    decided: dict[str, np.ndarray],
    groups: pd.DataFrame,
    adjustments: Callable[[Any, np.ndarray], Floats],
) -> pd.DataFrame:
    """Put the columns of ``explain`` together.

    ``groups`` has each group's probability. ``adjustments`` takes some rows of X, as the models of the group
    are to see them, and their positions.
    """
    n_rows, labels = X.shape[0], column_labels(X)
    sizes = adjustments(X, np.arange(n_rows))
    table = pd.DataFrame(decided | {"adjustment": sizes}, getattr(X, "index", None))
    table["inferred_group"] = groups.idxmax(axis=1).to_numpy()
    table["group_probability"] = groups.max(axis=1).to_numpy()
    rows = np.random.default_rng(0).permutation(n_rows)[:_SHUFFLED_ROWS]
    part, swap = _safe_indexing(X, rows), np.roll(np.arange(len(rows)), 1)
    varying = np.unique(part.indices) if sparse.issparse(X) else range(len(labels) if n_rows > 1 else 0)
    drivers = {}
    for position in varying:
        changes = adjustments(shuffled(part, position, swap), rows) - sizes[rows]
        drivers[labels[position]] = float(np.abs(changes).mean())
    table.attrs["drivers"] = dict(sorted(drivers.items(), key=lambda item: -item[1]))
    return table
