"""What a base learner can take, and the learner to use where the user names none."""

import warnings

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from hgr_plugins._utils.tables import TableEncoder
from hgr_plugins._utils.types import Floats
from hgr_plugins.exceptions import FairnessWarning


def default_learner(n_rows: int) -> HistGradientBoostingClassifier:
    """Return boosting with small trees and steps for small tables, and larger ones for large tables."""
    large = n_rows >= 10_000
    return HistGradientBoostingClassifier(
        learning_rate=0.2 if large else 0.1,
        max_leaf_nodes=16 if large else 6,
        min_samples_leaf=int(np.clip(n_rows // 10, 1, 20)),
        l2_regularization=2.0,
        early_stopping=False,
    )


def encoder_for(learner: BaseEstimator | None, X: pd.DataFrame) -> TableEncoder:
    """Return an encoder for a learner. None stands for the default one."""
    native = learner is None or isinstance(learner, HistGradientBoostingClassifier)
    return TableEncoder(X, native=native, impute=learner is not None and not _reads_missing(learner))


def reads_raw_tables(learner: BaseEstimator) -> bool:
    """Tell whether a learner has a step of its own that selects or encodes columns."""
    return any(
        isinstance(step, ColumnTransformer | OneHotEncoder | OrdinalEncoder)
        or get_tags(step).input_tags.string
        or get_tags(step).input_tags.categorical
        for step in _steps(learner)
    )


def _steps(learner: BaseEstimator) -> list[BaseEstimator]:
    return [part for part in learner.get_params().values() if isinstance(part, BaseEstimator)]


def _reads_missing(learner: BaseEstimator) -> bool:
    if isinstance(learner, Pipeline):
        imputes = any(hasattr(step, "add_indicator") for step in _steps(learner))
        return imputes or all(_reads_missing(step) for step in _steps(learner))
    return isinstance(learner, BaseEstimator) and get_tags(learner).input_tags.allow_nan


def weight_keyword(learner: BaseEstimator) -> str | None:
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        inner = weight_keyword(last)
        return inner and f"{name}__{inner}"
    if has_fit_parameter(learner, "sample_weight"):
        return "sample_weight"
    # A search hands its fit arguments to the estimator that it wraps.
    return weight_keyword(learner.estimator) if hasattr(learner, "refit") else None


def warn_if_unweighted(learner: BaseEstimator | None, weights: Floats) -> None:
    """Warn when the rows have weights that the learner cannot take."""
    if learner is not None and np.ptp(weights) > 0 and not weight_keyword(learner):
        warnings.warn(
            f"{type(learner).__name__} takes no sample_weight, so the weights apply only to the calibration "
            "and to the choice of the rule.",
            FairnessWarning,
            stacklevel=4,
        )
