"""Which rows each fit of a learner may not see."""

from itertools import combinations

import numpy as np

from hgr_plugins.fairness._coded_sample import CodedSample

# Rules of thumb that save time on large tables. A rate over 67,000 rows has a standard error under .002.
_LARGE = 200_000  # rows of known group, from which one fit is made and a third of the rows count the gap
_MOST_HELD_OUT = 100_000  # rows, roughly


def default_folds(sample: CodedSample, frozen: bool, noisy: bool, every_row: bool) -> int:
    """Beside a frozen model only the groups are learned, and they need fewer rows than the class does.

    A ``noisy`` learner needs four folds, as ``held_out_masks`` explains. With ``every_row``, each row must be
    held out from some fit.
    """
    if sample.known.sum() >= _LARGE and not every_row:
        return 1
    if sample.n_groups > 2 or noisy:
        return 4
    return 2 if frozen else 3


def held_out_masks(
    sample: CodedSample, n_folds: int, random: np.random.RandomState, n_seen: int = 2
) -> list[np.ndarray]:
    """Return, for the model of each ``n_seen`` folds, the rows that it does not see.

    The rule is chosen on out-of-fold scores but applied to the mean of all models, which is less noisy, and
    that moves the groups' rates. With four folds each out-of-fold score is itself a mean of three models, so
    they move less. That is worth twice the fits where the gap is the largest of many differences. One fold
    means one model, which moves nothing, but only the rows held out from it count the gap. A subject's
    rows are in one fold.
    """
    subjects = np.arange(len(sample.y)) if sample.subjects is None else sample.subjects
    _, first, subjects = np.unique(subjects, return_index=True, return_inverse=True)
    n_subjects, known = len(first), sample.known
    # Deal the subjects of each class and group round the folds in turn, so that even a few are spread out.
    cells = np.where(known, sample.cells, -1)[first]
    shuffled = random.permutation(n_subjects)
    order = shuffled[np.argsort(cells[shuffled], kind="stable")]
    places = np.argsort(order)
    if n_folds == 1:
        within_cell = places - np.searchsorted(cells[order], cells)
        return [within_cell[subjects] % max(3, known.sum() // _MOST_HELD_OUT) == 0]
    n_folds = min(n_folds, n_subjects)
    folds = places[subjects] % n_folds
    return [np.isin(folds, unseen) for unseen in combinations(range(n_folds), max(n_folds - n_seen, 1))]
