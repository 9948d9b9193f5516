"""What a fresh attacker can learn from a representation."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from hgr_plugins._input.columns import as_columns, as_numbers, describe_column
from hgr_plugins._input.encoding import TableEncoder
from hgr_plugins._input.kinds import is_continuous
from hgr_plugins._input.repeats import find_repeats, folds_by_subject
from hgr_plugins._input.sample import read_sample
from hgr_plugins._input.variable import Variable
from hgr_plugins._utils import Codes, Floats, Kinds, first_rows
from hgr_plugins.core import mutual_information

_FOLDS = 3  # few, for speed


def audit_representation(
    U: Any,
    y: Any = None,
    *,
    sensitive_features: Any,
    sensitive_type: Kinds = None,
    y_type: Kinds = None,
    random_state: Any = 0,
    subjects: Any = None,
) -> pd.Series:
    """Train gradient boosting to recover the attribute, and y, from a representation of held-out rows.

    Scores are cross-validated in three folds. A low one shows that this attacker failed, not that all would.

    Parameters
    ----------
    U : array-like of shape (n_rows, n_features)
        The representation to audit.
    y : array-like of shape (n_rows,), optional
        A task's labels, to measure what is kept of the task.
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)
        The attributes that the attacker tries to recover.
    subjects : array-like of shape (n_rows,), optional
        Whose row each is. A subject's rows stay in one fold, and so do copies.

    Returns
    -------
    Series
        ``attacker_auc`` (0.5 is chance) for the crossed categorical attributes, as a mean over groups, and
        ``attacker_r2`` (0 is chance) for the best-recovered continuous one. With y, ``accuracy`` or ``r2``.
        ``information_d`` and ``information_y`` estimate I(D; U) and I(Y; U) in nats.

    References
    ----------
    - Madras et al. (2018). Learning Adversarially Fair and Transferable Representations.

    Examples
    --------
    >>> import numpy as np
    >>> from hgr_plugins.fairness import audit_representation
    >>> group, noise = np.arange(600) % 2, np.random.default_rng(0).normal(size=600)
    >>> scores = audit_representation(noise * 8**group, sensitive_features=group)  # only the spread differs
    >>> print(f"{scores['attacker_auc']:.1f}")
    0.9
    """
    sample = read_sample(
        {"U": U, "y": y, "sensitive_features": sensitive_features, "subjects": subjects},
        sensitive_type,
        optional=["y"],
        read_X=partial(as_columns, name="U", allow_missing=True),
    )
    u, d = sample.X, sample.attribute
    if d is None or not sample.groups(2).codes.any():
        raise ValueError("sensitive_features has only one group, so there is nothing to recover.")
    features = np.asarray(TableEncoder(u, native=False, impute=True).transform(u))
    u_type = ["continuous" if is_continuous(column) else "categorical" for _, column in u.items()]
    repeats, scores = find_repeats(u, sample.y, d.frame, sample.subjects), {}
    attack = partial(_attack, features, subjects=repeats.subjects, random_state=random_state)

    def information(values: Any, kinds: Kinds) -> float:
        rows = repeats.first_of_subjects  # the estimate takes neighbours for independent rows
        return mutual_information(u.iloc[rows], values.iloc[rows], x_type=u_type, y_type=kinds)

    if (groups := d.categories()) is not None:
        scores["attacker_auc"] = attack(groups, "roc_auc_ovr", d.name)
    if d.continuous_columns():
        scores["attacker_r2"] = max(
            attack(as_numbers(column), "r2", describe_column(d.name, column.name))
            for column in d.continuous_columns()
        )
    scores["information_d"] = information(d.frame, d.kinds)
    if sample.y is not None:
        target = Variable.read(sample.y.to_frame(), "y", y_type, "y_type", [u], subjects=sample.subjects)
        classes = target.categories()
        values, scoring = (as_numbers(sample.y), "r2") if classes is None else (classes, "accuracy")
        scores[scoring] = attack(values, scoring, "y")
        scores["information_y"] = information(sample.y, target.kinds)
    return pd.Series(scores)


def _attack(
    features: Floats, values: np.ndarray, scoring: str, name: str, subjects: Codes, random_state: Any
) -> float:
    """Return the cross-validated score with which boosting predicts ``values`` from the features."""
    one_each = values[first_rows(subjects)]
    if scoring == "r2":
        learner, folds, fewest = HistGradientBoostingRegressor, KFold, len(one_each) // 2
    else:
        learner, folds, fewest = HistGradientBoostingClassifier, StratifiedKFold, np.bincount(one_each).min()
    if fewest < _FOLDS or not np.ptp(values):
        raise ValueError(
            f"{name} has too few rows of some value to score in {_FOLDS} folds. Merge rare ones."
        )
    strata = np.zeros(len(values)) if scoring == "r2" else values
    cv = folds_by_subject(_FOLDS, strata, subjects) or folds(_FOLDS, shuffle=True, random_state=random_state)
    # Without early stopping the attacker overfits a small table, and U looks safer than it is.
    model = learner(early_stopping=bool(fewest >= 30), random_state=random_state)
    return float(cross_val_score(model, features, values, scoring=scoring, cv=cv, error_score="raise").mean())
