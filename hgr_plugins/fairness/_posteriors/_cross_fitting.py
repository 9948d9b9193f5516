"""Fit a learner once for each fold, and collect its out-of-fold scores."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import _safe_indexing
from sklearn.utils.parallel import Parallel, delayed
from tqdm.auto import tqdm

from hgr_plugins._input.repeats import row_hashes
from hgr_plugins._utils import Codes, Floats, first_rows, joint_codes
from hgr_plugins.fairness._posteriors._models import MAX_SEED, Model, Target

# Rules of thumb; the first two are shares of the rows, and detect scores with many ties. Halved or doubled,
# _FEW_DISTINCT moved a coarse table's scores by 2 points, _MOST_OVERFITTING a shallow tree's gap by 4, and
# the others moved scores by under half a point.
_FEW_DISTINCT = 0.05  # a table with fewer distinct rows is coarse
_STEP = 0.1  # a model that gives more rows one and the same score is stepped
# Of the variance of the scores, the share that lies between the folds' models. It is under 0.05 for boosting
# and linear models on Adult, and over 0.1 for one deep tree or five neighbours.
_UNSTEADY = 0.08
_PROBED_ROWS = 400  # on which that share is estimated
# For a stepped model's own scores to count. At 0.1, a tree of depth 6 on 4,000 rows of Adult overstated its
# accuracy by up to .023.
_MOST_OVERFITTING = 0.04


def where_rows_repeat(
    X: Any, in_use: Callable[[Codes], Floats], given: Floats | None = None
) -> Floats | None:
    """Return the rows' values as prediction gives them, if few enough rows differ.

    They may differ in X, or in what a frozen model has ``given`` them.
    """
    if sparse.issparse(X):
        kinds = joint_codes(X @ np.sqrt(np.arange(2, X.shape[1] + 2)))
    elif len(X) > _PROBED_ROWS and len(set(row_hashes(X.iloc[: len(X) // 10]))) >= _FEW_DISTINCT * len(X):
        return None  # a tenth of the rows has settled it
    else:
        kinds = joint_codes(row_hashes(X))
    kinds = kinds if given is None else joint_codes(kinds, *given.T)
    if kinds.max() >= _FEW_DISTINCT * len(kinds):
        return None
    return in_use(first_rows(kinds))[kinds]


class Fitting:
    """How learners are cross-fitted: each of ``masks`` marks the rows that one fit does not see."""

    def __init__(
        self,
        weights: Floats,
        masks: list[np.ndarray],
        random: np.random.RandomState,
        n_jobs: int | None,
        verbose: bool,
    ) -> None:
        self.weights, self.masks, self.seed = weights, masks, random.randint(MAX_SEED)
        self.n_jobs, self.verbose = n_jobs, verbose
        self.quick = len(masks) <= 2  # so few fits are for speed, which a long search would undo
        self.counted = np.any(masks, axis=0)  # the rows that have an out-of-fold value, and count the gap

    def run(self, tasks: list[tuple[Any, Target, Any]]) -> Iterator[tuple[list[Any], Floats]]:
        """For each kind of model, target and X, yield the fits and the counted rows' out-of-fold scores."""
        for models, scores in self._fits(tasks):
            yield models, self._mean(scores)

    def run_users_learner(self, kind: Any, target: Target, X: Any) -> tuple[list[Any], Floats, Floats | None]:
        """Return the same for a user's learner, or where the folds' models will not do, one fit on all rows.

        A ``DecidingModel`` needs that to give its own decisions. So do noisy or stepped models, such as
        trees: their mean is so unlike each of them that a rule chosen on their scores has another gap in use.
        If the scores are that one fit's own, the third result holds the out-of-fold ones.
        """
        models, scores = next(self._fits([(kind, target, X)]))
        stepped = np.unique(scores[0][:, 0], return_counts=True)[1].max() > _STEP * len(scores[0])
        if len(models) == 1 or not (kind.deciding or stepped or _are_unsteady(models, X)):
            return models, self._mean(scores), None
        model = kind(target, X, self.weights, self.seed)
        held_out = np.zeros((len(self.weights), scores[0].shape[1]))
        for mask, part in zip(self.masks, scores, strict=True):
            held_out[mask] = part
        if stepped:
            in_use, truth = model.scores(X), np.eye(len(target.labels))[target.codes]
            # Each fold has other steps, and a rule that is set between them would miss those in use.
            if overfitting(np.exp(in_use), np.exp(held_out), truth) <= _MOST_OVERFITTING:
                return [model], in_use, held_out
        return [model], held_out, None

    def _fits(self, tasks: list[tuple[Any, Target, Any]]) -> Iterator[tuple[list[Any], list[Floats]]]:
        """For each task, yield every fold's model and its scores on the rows that it did not see."""
        calls = [delayed(self._fit_fold)(*task, mask) for task in tasks for mask in self.masks]
        pending = Parallel(self.n_jobs, return_as="generator")(calls)
        fits = list(tqdm(pending, "Fitting folds", len(calls), disable=not self.verbose))
        for start in range(0, len(fits), len(self.masks)):
            models, scores = zip(*fits[start : start + len(self.masks)], strict=True)
            yield list(models), list(scores)

    def _fit_fold(self, kind: Any, target: Target, X: Any, mask: np.ndarray) -> tuple[Any, Floats]:
        model = kind(target, X, self.weights, self.seed, held_out=mask)
        return model, model.scores(_safe_indexing(X, mask))

    def _mean(self, scores: list[Floats]) -> Floats:
        """Average each counted row's scores over the models that did not see it."""
        held_out = np.zeros((len(self.weights), scores[0].shape[1]))
        for mask, part in zip(self.masks, scores, strict=True):
            held_out[mask] += part
        return held_out[self.counted] / np.sum(self.masks, axis=0)[self.counted, None]


def overfitting(in_use: Floats, out_of_fold: Floats, truth: Floats) -> float:
    """Return the share by which a model's error on the rows that it has seen is below that out of fold."""
    return 1 - np.abs(in_use - truth).mean() / (np.abs(out_of_fold - truth).mean() or 1)


def _are_unsteady(models: list[Model], X: Any) -> bool:
    """Tell whether the folds' models give the same rows very different scores."""
    rows = _safe_indexing(X, np.arange(0, X.shape[0], 1 + X.shape[0] // _PROBED_ROWS))
    scores = np.array([model.scores(rows) for model in models])
    scores -= scores.mean(axis=2, keepdims=True)
    return bool(scores.var(axis=0).mean() > _UNSTEADY * scores.var(axis=(0, 1)).mean())
