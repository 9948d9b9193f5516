"""The frontier of an estimator that must be trained again for each strength."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, config_context
from sklearn.base import is_classifier
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from hgr_plugins._input.repeats import folds_by_subject
from hgr_plugins._input.sample import read_sample
from hgr_plugins._torch.batches import CleanInputs
from hgr_plugins._utils import check_non_negative, ignoring_warnings
from hgr_plugins.exceptions import ConstantModelWarning
from hgr_plugins.fairness import fairness_gap, fairness_gap_interval, fairness_hgr


def sweep_strengths(
    estimator: Any,
    X: Any,
    y: Any,
    sensitive_features: Any,
    strengths: Sequence[float],
    cv: Any,
    n_jobs: int | None,
    seed: int,
    subjects: Any,
) -> pd.DataFrame:
    """Return a row for each strength, measured on the pooled out-of-fold predictions."""
    arguments = {"X": X, "y": y, "sensitive_features": sensitive_features, "subjects": subjects}
    sample = read_sample(arguments, estimator.sensitive_type, read_X=estimator._as_inputs)
    assert sample.attribute
    X, y, d, kinds = sample.X, sample.y, sample.attribute.frame, sample.attribute.kinds
    if isinstance(X, pd.DataFrame):
        X = X.reset_index(drop=True)  # as y and d are
    if np.ndim(strengths) != 1 or not len(strengths):
        raise ValueError(f"strengths must be a list of one number or more; got {strengths!r}.")
    subjects = CleanInputs.of(sample).repeats.subjects
    if isinstance(cv, Integral):
        strata, splitter = (y, StratifiedKFold) if is_classifier(estimator) else (np.zeros(len(y)), KFold)
        cv = folds_by_subject(int(cv), strata, subjects) or splitter(cv, shuffle=True, random_state=seed)
    folds = list(cv.split(X, y) if hasattr(cv, "split") else cv)
    options = {"criterion": estimator.criterion, "sensitive_type": kinds, "sensitive_features": d}
    rows = []
    for strength in [check_non_negative(one, "strengths") for one in strengths]:
        with config_context(enable_metadata_routing=False), ignoring_warnings(ConstantModelWarning):
            model = clone(estimator).set_params(strength=strength, sensitive_type=kinds)
            predicted = cross_val_predict(
                model, X, y, cv=folds, n_jobs=n_jobs, params={"sensitive_features": d}
            )
        if is_classifier(estimator):
            low, high = fairness_gap_interval(y, predicted, subjects=subjects, **options)
            row = {"gap": fairness_gap(y, predicted, **options), "gap_low": low, "gap_high": high}
            row["accuracy"] = float(np.mean(y.to_numpy() == predicted))
        else:
            row = {"mse": mean_squared_error(y, predicted)}
        hgr = fairness_hgr(y, predicted, subjects=subjects, **options)
        rows.append({"strength": strength, **row, "hgr": hgr})
    return pd.DataFrame(rows)
