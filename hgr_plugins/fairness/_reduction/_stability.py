"""Check that the final model has the rates that the models of the folds had.

Those of a shallow tree need not: one other split moves a whole leaf across the threshold.
"""

from typing import Any

import numpy as np

from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._reduction._learner import PlainLearner
from hgr_plugins.fairness._reduction._search import GainSearch, Round


def strays_from_folds(model: Any, searched: PlainLearner, search: GainSearch, best: Round) -> bool:
    """Tell whether the final ``model`` misses a bound by more than the ``best`` round and chance explain.

    It has seen every row, so its rates there are flattered by an unknown amount. That is at most as much as
    for the model of one fold, which has fewer rows to learn by heart.
    """
    seen = _rates(searched, searched.decisions_of(model), np.ones_like(searched.folds[0]))
    if not search.is_clearly_worse(seen, best):
        return False
    held = searched.folds[0]
    decisions = searched.decisions_of(searched.fit(best.gains, ~held))
    unseen = seen + _rates(searched, decisions, held) - _rates(searched, decisions, ~held)
    nearest = np.clip(best.table[1] / search.divisors, np.minimum(seen, unseen), np.maximum(seen, unseen))
    return search.is_clearly_worse(nearest, best)


def _rates(searched: PlainLearner, decisions: Codes, rows: np.ndarray) -> Floats:
    """Return the share of some marked rows that get the second class, by ``[class, group]``."""
    table = searched.sample.subset(rows).table(decisions[rows])
    sizes = table.sum(axis=0)
    return table[1] / np.where(sizes > 0, sizes, 1)
