"""What each error costs, as a table ``[true class, decided class]``."""

from typing import Any

import numpy as np

from hgr_plugins._utils.columns import as_columns
from hgr_plugins._utils.types import Floats


def read_costs(costs: Any, labels: np.ndarray) -> Floats:
    """Return the table in the order of ``labels``. The user's is in sorted order; None counts errors."""
    size = len(labels)
    if costs is None:
        return 1 - np.eye(size)
    table = as_columns(costs, "costs")
    if table.shape != (size, size) or any(dtype.kind not in "biuf" for dtype in table.dtypes):
        raise ValueError(
            f"costs must hold {size} × {size} numbers, as costs[true][decided] for the classes "
            f"{np.sort(labels).tolist()}; got {costs!r:.80}."
        )
    place = np.argsort(np.argsort(labels))
    matrix = table.to_numpy(float)[np.ix_(place, place)]
    if (regrets := _regrets(matrix)).min() < 0 or not regrets.any():
        raise ValueError(
            f"costs must make some error dearer than the right decision, and none cheaper; got {costs!r:.80}."
        )
    return matrix


def as_gains(costs: Floats) -> Floats:
    """Rescale costs so that a right decision gains 1 and an average error 0, as with accuracy."""
    regrets = _regrets(costs)
    return 1 - regrets / (regrets.sum() / (regrets.size - len(regrets)))


def _regrets(costs: Floats) -> Floats:
    return costs - costs.diagonal()[:, None]
