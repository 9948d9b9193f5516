"""Give a run's costs to a method, in whichever form it takes them.

Weights on the rows also change the rates that a method tries to equalise, so a setting for costs comes first.
"""

from functools import partial
from typing import Any

import numpy as np
from fairlearn import reductions
from fairlearn.postprocessing import ThresholdOptimizer

from hgr_cli._leaderboard._tasks import BinaryLabelDataset


def set_costs(model: Any, costs: str, train: BinaryLabelDataset) -> bool:
    """Set the costs of one of our models or of fairlearn's, and tell whether it is one of those."""
    if is_from(model, "hgr_") and hasattr(model, "costs"):
        model.costs = costs if model.costs is None else model.costs
    elif costs == "equal":
        return False
    elif isinstance(model, ThresholdOptimizer):
        model.objective = "balanced_accuracy_score"
    elif hasattr(reduction := getattr(model, "model", model), "constraints"):  # AIF360 wraps its reductions
        moment = reduction.constraints
        moment = getattr(reductions, moment, str)() if isinstance(moment, str) else moment
        if not isinstance(moment, reductions.ClassificationMoment):
            return False
        false_positive, false_negative = _class_weights(train)
        errors = {"fp": false_positive, "fn": false_negative}
        moment.default_objective = partial(reductions.ErrorRate, costs=errors)
        reduction.constraints = moment
    else:
        return False
    return True


def weighted(train: BinaryLabelDataset, costs: str) -> BinaryLabelDataset:
    """Return the data set with the costs in its weights."""
    if costs == "equal":
        return train
    copy = train.copy()
    copy.instance_weights = train.instance_weights * _class_weights(train)[train.labels.ravel().astype(int)]
    return copy


def repeated(train: BinaryLabelDataset, costs: str, seed: int) -> BinaryLabelDataset:
    """Return the data set with the rarer label's rows repeated, for a method that takes no weights."""
    if costs == "equal":
        return train
    weights, random = _class_weights(train), np.random.default_rng(seed)
    times = (weights / weights.min())[train.labels.ravel().astype(int)]
    rows = np.repeat(np.arange(len(times)), (times + random.random(len(times))).astype(int))
    return train.subset(random.permutation(rows))


def is_from(model: Any, package: str) -> bool:
    return any(kind.__module__.startswith(package) for kind in type(model).__mro__)


def _class_weights(train: BinaryLabelDataset) -> np.ndarray:
    """Return the costs of an error on each label, with which the mean cost is 1 − balanced accuracy."""
    totals = np.bincount(train.labels.ravel().astype(int), train.instance_weights)
    return totals.mean() / totals
