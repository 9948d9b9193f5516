"""What a fresh attacker can learn from a representation."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score

from hgr_plugins.core._information import mutual_information
from hgr_plugins.core._inputs import (
    Floats,
    Kinds,
    as_column,
    as_columns,
    as_numbers,
    check_lengths,
    continuous_columns,
    describe,
    joint_codes,
)
from hgr_plugins.fairness._sample import read_groups

_FOLDS = 3


def audit_representation(
    U: Any,
    y: Any = None,
    *,
    sensitive_features: Any,
    sensitive_type: Kinds = None,
    y_type: Kinds = None,
    random_state: Any = 0,
) -> pd.Series:
    """Train gradient boosting to recover the attribute, and y, from a representation of held-out rows.

    Scores are cross-validated in three folds. A low one shows that this attacker failed, not that all would.

    Returns
    -------
    Series
        ``attacker_auc`` (0.5 is chance) for the crossed categorical attributes, as a mean over groups, and
        ``attacker_r2`` (0 is chance) for the best-recovered continuous one. With y, ``accuracy`` or ``r2``.
        ``information_d`` and ``information_y`` estimate I(D; U) and I(Y; U) in nats.
    """
    u, d = as_columns(U, "U"), as_columns(sensitive_features, "sensitive_features")
    target = None if y is None else as_column(y, "y")
    check_lengths(U=u, y=target, sensitive_features=d)
    if not read_groups(d, sensitive_type, 2, np.ones(len(d)))[0].any():
        raise ValueError("sensitive_features has only one group, so there is nothing to recover.")
    features = pd.get_dummies(u).to_numpy(float)
    continuous = np.array(continuous_columns(d, sensitive_type, "sensitive_type"))
    scores = {}
    if not continuous.all():
        groups = joint_codes(*(column for _, column in d.loc[:, ~continuous].items()))
        scores["attacker_auc"] = _score(features, groups, "roc_auc_ovr", "sensitive_features", random_state)
    if continuous.any():
        scores["attacker_r2"] = max(
            _score(features, as_numbers(column), "r2", describe("sensitive_features", label), random_state)
            for label, column in d.loc[:, continuous].items()
        )
    scores["information_d"] = mutual_information(u, d, y_type=sensitive_type)
    if target is not None:
        quantity = continuous_columns(target.to_frame(), y_type, "y_type")[0]
        values, scoring = (as_numbers(target), "r2") if quantity else (joint_codes(target), "accuracy")
        scores[scoring] = _score(features, values, scoring, "y", random_state)
        scores["information_y"] = mutual_information(u, target, y_type=y_type)
    return pd.Series(scores)


def _score(features: Floats, values: np.ndarray, scoring: str, name: str, random_state: Any) -> float:
    if scoring == "r2":
        learner, folds, fewest = HistGradientBoostingRegressor, KFold, len(values) // 2
    else:
        learner, folds, fewest = HistGradientBoostingClassifier, StratifiedKFold, np.bincount(values).min()
    if fewest < _FOLDS or not np.ptp(values):
        raise ValueError(
            f"{name} has too few rows of some value to score in {_FOLDS} folds. Merge rare ones."
        )
    cv = folds(_FOLDS, shuffle=True, random_state=random_state)
    # Without early stopping the attacker overfits a small table, and U looks safer than it is.
    model = learner(early_stopping=bool(fewest >= 30), random_state=random_state)
    return float(cross_val_score(model, features, values, scoring=scoring, cv=cv, error_score="raise").mean())
