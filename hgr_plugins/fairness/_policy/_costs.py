"""What each error costs, as a table ``[true class, decided class]``."""

from typing import Any

import numpy as np

from hgr_plugins._input.columns import as_columns
from hgr_plugins._utils import Floats, check_choice

NAMED_COSTS = ("equal", "balanced")
# Rules of thumb, set while the default rule was developed on the tables of docs/results/defaults.md. Halved
# or doubled, they moved no score by more than a tenth of a point.
_FEWEST_ROWS = 10  # of a class, below which its recall is mostly noise
_STEP = 4  # the factor by which costs change from one path to the next, before the search refines them
_NEGLIGIBLE_STEP = 1.5  # costs within this factor of balanced ones need no further path
_MOST_STEPS = 4  # enough for an outcome of 0.4%


def read_costs(costs: Any, labels: np.ndarray, shares: Floats) -> Floats:
    """Return the table in the order of ``labels`` and their ``shares``. The user's is in sorted order."""
    size = len(labels)
    if isinstance(costs, str):
        is_equal = check_choice(costs, "costs, unless it is a matrix,", NAMED_COSTS) == "equal"
        return costs_of_weights(np.ones(size) if is_equal else 1 / (size * shares))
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
            f"costs must make some error cost more than the right decision, and none less; got {costs!r:.80}."
        )
    return matrix


def costs_of_weights(weights: Floats) -> Floats:
    """Return the table in which every error costs the weight of the true class."""
    return weights[:, None] * (1 - np.eye(len(weights)))


def balanced_weights(shares: Floats, rows: np.ndarray) -> Floats:
    """Return the weights that make the classes count equally. A tiny class gets the least weight."""
    return 1 / np.where(rows >= _FEWEST_ROWS, shares, shares.max())


def steps_between(first: Floats, last: Floats) -> Floats:
    """Return the shares of the way at which to stop, from 0 for one table to 1 for another that differs."""
    errors = ~np.eye(len(first), dtype=bool)
    distance = np.ptp(np.log(last[errors] / first[errors]))
    count = int(np.ceil(distance / np.log(_STEP))) if distance > np.log(_NEGLIGIBLE_STEP) else 0
    return np.linspace(0, 1, min(count, _MOST_STEPS) + 1)


def gain_scale(costs: Floats) -> float:
    """Return how much gain rides on a row near the threshold, where equal costs give 1.

    That is the harmonic mean of the errors' costs over their mean: for two classes, 4t(1 − t) at threshold t.
    """
    regrets = _regrets(costs)
    return float(1 / np.mean(1 / regrets[regrets > 0]) / np.mean(regrets[regrets > 0]))


def as_gains(costs: Floats) -> Floats:
    """Rescale costs so that a right decision gains 1 and an average error 0, as with accuracy."""
    regrets = _regrets(costs)
    return 1 - regrets / (regrets.sum() / (regrets.size - len(regrets)))


def _regrets(costs: Floats) -> Floats:
    """Return what each decision costs beyond the right one."""
    return costs - costs.diagonal()[:, None]
