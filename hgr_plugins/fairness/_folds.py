"""Which rows each fit of a learner may not see."""

from itertools import combinations

import numpy as np

from hgr_plugins.fairness._cohort import Cohort

_LARGE = 200_000  # rows of known group, from which a third of them count a gap finely enough
_MOST_HELD_OUT = 100_000


def default_folds(cohort: Cohort, frozen: bool) -> int:
    """Beside a frozen model only the groups are learned, and they need fewer rows than the class does."""
    if cohort.known.sum() >= _LARGE:
        return 1
    return 4 if cohort.n_groups > 2 else 2 if frozen else 3


def held_out_masks(cohort: Cohort, n_folds: int, random: np.random.RandomState) -> list[np.ndarray]:
    """Return, for the model of each pair of folds, the rows that it does not see.

    The rule is chosen on out-of-fold scores but applied to the mean of all models, which is less noisy, and
    that moves the groups' rates. With four folds each out-of-fold score is itself a mean of three models, so
    they move less. That is worth twice the fits where the gap is the largest of many differences. One fold
    means one model, which moves nothing, but only the rows held out from it count the gap.
    """
    n_rows, known = len(cohort.y), cohort.known
    # Deal each cell's rows round the folds, so that even a cell with fewer rows than folds is spread out.
    cells = np.where(known, cohort.cells, -1)
    shuffled = random.permutation(n_rows)
    order = shuffled[np.argsort(cells[shuffled], kind="stable")]
    places = np.empty_like(order)
    places[order] = np.arange(n_rows)
    if n_folds == 1:
        within_cell = places - np.searchsorted(cells[order], cells)
        return [within_cell % max(3, known.sum() // _MOST_HELD_OUT) == 0]
    n_folds = min(n_folds, n_rows)
    return [np.isin(places % n_folds, unseen) for unseen in combinations(range(n_folds), max(n_folds - 2, 1))]
