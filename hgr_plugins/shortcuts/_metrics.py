"""Accuracy where it is lowest."""

from typing import Any

import numpy as np

from hgr_plugins._input.columns import is_fractional
from hgr_plugins._input.labels import refuse_continuous_labels
from hgr_plugins._input.sample import discrete_groups, read_sample
from hgr_plugins._utils import warn
from hgr_plugins.exceptions import OneGroupWarning


def worst_group_accuracy(y_true: Any, y_pred: Any, *, groups: Any, sample_weight: Any = None) -> float:
    """Return the lowest accuracy of any group: the minimum over g of P(y_pred = y_true | group = g).

    As a scorer, it is ``make_scorer(worst_group_accuracy).set_score_request(groups=True)``, with
    scikit-learn's metadata routing enabled.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (rows,)
        The true and the predicted classes.
    groups : array-like of shape (rows,) or (rows, columns)
        Each row's group. Several columns are crossed. To expose a shortcut, pass the class and the cue
        together: the cue alone hides the few rows where they disagree.
    sample_weight : array-like of shape (rows,), optional
        Each row's weight.

    Examples
    --------
    >>> from hgr_plugins.shortcuts import worst_group_accuracy
    >>> y, cue = [0, 0, 0, 1, 1, 1], ["land", "land", "sea", "sea", "land", "land"]
    >>> worst_group_accuracy(y, [0, 0, 0, 1, 1, 0], groups={"class": y, "cue": cue})
    0.5
    """
    arguments = {"y_true": y_true, "y_pred": y_pred, "groups": groups, "sample_weight": sample_weight}
    sample = read_sample(arguments, "categorical")
    true, predicted = (labels.astype(object).to_numpy() for labels in (sample.y, sample.y_pred))
    if len({isinstance(label, str) for label in {*true, *predicted}}) > 1:
        raise ValueError("y_true and y_pred mix text and numbers, which are never equal.")
    for name, labels in (("y_true", sample.y), ("y_pred", sample.y_pred)):
        if is_fractional(labels):
            refuse_continuous_labels(labels, name)
    codes = discrete_groups(sample).codes
    if not codes.any():
        warn("groups has only one value, so this is the plain accuracy.", OneGroupWarning)
    right = np.bincount(codes, sample.weights * (true == predicted))
    return float((right / np.bincount(codes, sample.weights)).min())
