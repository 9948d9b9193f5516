"""The frontier of an estimator that must be trained again for each strength."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, config_context
from sklearn.base import is_classifier
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict

from hgr_plugins.core._inputs import as_column, as_columns, check_lengths, check_non_negative
from hgr_plugins.fairness._metrics import fairness_gap, fairness_gap_interval, fairness_hgr
from hgr_plugins.fairness._sample import FairnessWarning


def sweep_strengths(
    estimator: Any,
    X: Any,
    y: Any,
    sensitive_features: Any,
    strengths: Sequence[float],
    cv: Any,
    n_jobs: int | None,
    seed: int,
) -> pd.DataFrame:
    """Return a row for each strength, measured on the pooled out-of-fold predictions."""
    y, d = as_column(y, "y"), as_columns(sensitive_features, "sensitive_features")
    check_lengths(X=range(np.shape(X)[0]), y=y, sensitive_features=d)
    if np.ndim(strengths) != 1 or not len(strengths):
        raise ValueError(f"strengths must be a list of one number or more; got {strengths!r}.")
    if isinstance(cv, Integral):
        cv = (StratifiedKFold if is_classifier(estimator) else KFold)(cv, shuffle=True, random_state=seed)
    folds = list(cv.split(X, y) if hasattr(cv, "split") else cv)
    options = {"criterion": estimator.criterion, "sensitive_type": estimator.sensitive_type}
    options["sensitive_features"] = d
    rows = []
    for strength in [check_non_negative(one, "strengths") for one in strengths]:
        with config_context(enable_metadata_routing=False), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The network predicts the same", FairnessWarning)
            model = clone(estimator).set_params(strength=strength)
            predicted = cross_val_predict(
                model, X, y, cv=folds, n_jobs=n_jobs, params={"sensitive_features": d}
            )
        if is_classifier(estimator):
            low, high = fairness_gap_interval(y, predicted, **options)
            row = {"gap": fairness_gap(y, predicted, **options), "gap_low": low, "gap_high": high}
            row["accuracy"] = float(np.mean(y.to_numpy() == predicted))
        else:
            row = {"mse": mean_squared_error(y, predicted)}
        rows.append({"strength": strength, **row, "hgr": fairness_hgr(y, predicted, **options)})
    return pd.DataFrame(rows)
