"""What a base learner can take, and the learner to use where the user names none."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from hgr_plugins._utils.columns import as_column, check_lengths
from hgr_plugins._utils.tables import TableEncoder
from hgr_plugins._utils.types import Floats
from hgr_plugins._utils.warn import warn

BOOSTING = (HistGradientBoostingClassifier, HistGradientBoostingRegressor)
FEW_LABELS = 10  # classes or groups; beyond that, the fit takes short cuts

# scikit-learn's names, and those of XGBoost, LightGBM and CatBoost.
_CLASS_WEIGHTS = {"class_weight", "class_prior", "priors", "scale_pos_weight", "is_unbalance"}
_CLASS_WEIGHTS |= {"class_weights", "auto_class_weights"}
_STORED_ROWS = {"n_samples_fit_", "support_vectors_", "X_train_", "X_fit_", "oob_score_"}


def default_learner(n_rows: int, kind: type = HistGradientBoostingClassifier) -> Any:
    """Return boosting with small trees and steps for small tables, and larger ones for large tables."""
    large = n_rows >= 10_000
    return kind(
        learning_rate=0.2 if large else 0.1,
        max_leaf_nodes=16 if large else 6,
        min_samples_leaf=int(np.clip(n_rows // 10, 1, 20)),
        l2_regularization=2.0,
        early_stopping=False,
    )


def stopping_settings(learner: Any, n_labels: int, quick: bool) -> dict[str, Any]:
    """Return the settings with which the default learner stops early.

    Each round grows a tree for every label. With many that is dear, and the held-out loss is smooth, so the
    steps are longer and the wait for a better loss is shorter. So they are for a ``quick`` fit.
    """
    settings = {"early_stopping": True, "max_iter": 300, "n_iter_no_change": 8, "tol": 1e-4}
    if is_classifier(learner) and n_labels > FEW_LABELS:
        rate = float(np.clip(n_labels / 150, learner.learning_rate, 0.3))
        settings |= {"learning_rate": rate, "n_iter_no_change": 1, "tol": 1e-3}
    elif quick:
        settings |= {"learning_rate": 2 * learner.learning_rate, "n_iter_no_change": 2, "tol": 2e-3}
    return settings


def learner_of_groups(learner: BaseEstimator | None) -> BaseEstimator | None:
    """Return what learns the groups, beside this learner of the class. None stands for the default one.

    Settings of boosting that suit y say nothing about the groups, for which the default's trees are fewer,
    smaller and as good. Only the user's own learner knows categories that the dtypes do not show.
    """
    if learner is None:
        return None
    if type(learner) is HistGradientBoostingClassifier and str(learner.categorical_features) == "from_dtype":
        return None
    # Weights that name the user's classes mean nothing for the groups.
    keyed = [key for key, value in learner.get_params().items() if isinstance(value, dict)]
    return clone(learner).set_params(**{key: None for key in keyed if key.endswith("class_weight")})


def encoder_for(learner: BaseEstimator | None, X: pd.DataFrame) -> TableEncoder:
    """Return an encoder for a learner. None stands for the default one."""
    native = learner is None or isinstance(learner, BOOSTING)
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


def keeps_rows(fitted: Any) -> list[str]:
    """Name the parts of a fitted learner that predict from stored rows, as nearest neighbours do."""
    if not isinstance(fitted, BaseEstimator):
        return []
    parts = [fitted, *_steps(fitted)]
    parts += [one.estimator for one in parts if isinstance(one, FrozenEstimator)]
    parts += [one.best_estimator_ for one in parts if hasattr(one, "best_estimator_")]
    parts += [step for one in parts if isinstance(one, Pipeline) for step in _steps(one)]
    return [type(one).__name__ for one in parts if _STORED_ROWS & vars(one).keys()]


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
        warn(
            f"{type(learner).__name__} takes no sample_weight, so the weights apply only to the calibration "
            "and to the choice of the rule."
        )


def warn_if_reweighted(learner: BaseEstimator | None) -> None:
    """Warn when the learner is set to favour a class, which the calibration undoes."""
    settings = {} if learner is None else learner.get_params()
    for key in [key for key in settings if key.endswith(("param_grid", "param_distributions"))]:
        for grid in [settings[key]] if isinstance(settings[key], Mapping) else settings[key]:
            settings = settings | dict(grid)
    for key, value in settings.items():
        neutral = value is None or (np.isscalar(value) and value == key.endswith("scale_pos_weight"))
        if key.rpartition("__")[2] in _CLASS_WEIGHTS and not neutral:
            warn(
                f"The estimator's {key}={value!r} has next to no effect, since its probabilities are "
                "calibrated to the true class shares. To make one error dearer than another, pass costs, "
                "such as [[0, 1], [4, 0]]."
            )


def seeded_clone(learner: BaseEstimator, seed: Any) -> BaseEstimator:
    """Return a clone in which every part that has no seed has this one."""
    learner = clone(learner)
    settings = learner.get_params()
    for splitter in [value for key, value in settings.items() if key.endswith("cv")]:
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed  # the clone has a copy of its own
    unset = [key for key, value in settings.items() if value is None]
    return learner.set_params(**{key: seed for key in unset if key.endswith("random_state")})


def check_fit_parameters(
    learner: BaseEstimator | None, parameters: Mapping[str, Any], kept: np.ndarray
) -> dict[str, Any]:
    """Return those for the rows that are kept, or refuse one that cannot be right for every fit."""
    checked = {}
    for key, value in parameters.items():
        if learner is None or isinstance(learner, FrozenEstimator):
            raise TypeError(
                f"fit() got an unexpected keyword argument {key!r}, and has no estimator to train with it."
            )
        parts = value if isinstance(value, list | tuple) else [value]
        if is_by_row(key):
            checked[key] = as_column(value, key).to_numpy()
            check_lengths(X=kept, **{key: checked[key]})
            checked[key] = checked[key][kept]
        elif len(parts) < len(kept) and all(
            one is None or np.isscalar(one) or callable(one) for one in parts
        ):
            checked[key] = value
        else:
            raise TypeError(
                f"{key} holds data, which cannot go to the estimator: that is fitted several times, on "
                "encoded folds, and learns the groups as well as y. Let it hold out validation rows of its "
                "own, or fit it yourself and pass it in a FrozenEstimator."
            )
    return checked


def is_by_row(key: str) -> bool:
    """Tell whether a fit parameter is a splitter's ``groups``, which holds whatever is being learned."""
    return key.rpartition("__")[2] == "groups"
