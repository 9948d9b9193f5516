"""How to fit the user's learner, and the learner to use where the user names none."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from hgr_plugins._input.columns import as_array, check_lengths
from hgr_plugins._utils import Codes, Floats
from hgr_plugins.fairness._posteriors._inspection import library, parts_of

BOOSTING = (HistGradientBoostingClassifier, HistGradientBoostingRegressor)
# These two and the default learner's settings are rules of thumb that trade a little accuracy for speed.
# Halved or doubled, these two moved scores by up to 1.2 points.
LARGE_TABLE = 10_000  # rows
FEW_LABELS = 10  # classes or groups; beyond that, the fit takes short cuts
_BY_ROW = {"groups", "sample_weight", "init_score", "base_margin", "baseline"}
_VALIDATION_ROWS = {"eval_set", "eval_X", "X_val"}


def default_learner(n_rows: int, kind: type = HistGradientBoostingClassifier) -> Any:
    """Return boosting with small trees and steps for small tables, and larger ones for large tables."""
    large = n_rows >= LARGE_TABLE
    return kind(
        learning_rate=0.2 if large else 0.1,
        max_leaf_nodes=16 if large else 6,
        min_samples_leaf=int(np.clip(n_rows // 10, 1, 20)),
        l2_regularization=2.0,
        early_stopping=False,
    )


def stopping_settings(learner: Any, n_labels: int, quick: bool, impatient: bool) -> dict[str, Any]:
    """Return the settings with which the default learner stops early.

    Each round grows a tree for every label. With many that is slow, and the held-out loss is smooth, so the
    steps are longer and the wait for a better loss is shorter. A ``quick`` fit does the same. An
    ``impatient`` one only waits less: on a large table, the last trees of a model of the groups gain under
    .0005 in accuracy.
    """
    settings = {"early_stopping": True, "max_iter": 300, "n_iter_no_change": 8, "tol": 1e-4}
    if is_classifier(learner) and n_labels > FEW_LABELS:
        rate = float(np.clip(n_labels / 150, learner.learning_rate, 0.3))
        settings |= {"learning_rate": rate, "n_iter_no_change": 1, "tol": 1e-3}
    elif quick:
        settings |= {"learning_rate": 2 * learner.learning_rate, "n_iter_no_change": 2, "tol": 2e-3}
    elif impatient:
        settings |= {"n_iter_no_change": 3, "tol": 1e-3}
    return settings


def sparse_learner() -> Pipeline:
    """Return what learns the groups from words or other wide sparse columns, which boosting cannot take."""
    return make_pipeline(MaxAbsScaler(), LogisticRegression(max_iter=300, tol=1e-3))


def seeded_clone(learner: Any, seed: Any) -> Any:
    """Return a clone in which every part that has no seed has this one."""
    if library(learner) == "catboost":  # it has a fixed seed, and clone() rejects the copies of its settings
        return type(learner)(**learner.get_params())
    learner = clone(learner)
    settings = learner.get_params()
    for splitter in [value for key, value in settings.items() if key.endswith("cv")]:
        if getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed  # the clone has a copy of its own
    unset = [key for key, value in settings.items() if value is None]
    return learner.set_params(**{key: seed for key in unset if key.endswith("random_state")})


def fit_with_weights(learner: Any, X: Any, y: np.ndarray, weights: Floats | None, **arguments: Any) -> Any:
    """Fit a learner, with the weights for each of its parts that takes them."""
    keyword = _weight_keyword(learner)
    needs_routing = weights is not None and keyword is None
    if needs_routing and arguments and takes_weights(learner):
        raise ValueError(
            f"estimator cannot get weights together with the fit parameter {next(iter(arguments))!r}, "
            "since they reach its parts only by scikit-learn's routing. Leave that parameter out."
        )
    if routed := needs_routing and not arguments:
        keyword = "sample_weight"
    with config_context(enable_metadata_routing=routed):
        if weights is not None and keyword and (not routed or _request_weights(learner)):
            arguments[keyword] = weights
        return learner.fit(X, y, **arguments)


def takes_weights(learner: Any) -> bool:
    """Tell whether weights reach a learner, or else each of the models that it combines."""
    models = [part for part in parts_of(learner) if len(parts_of(part)) == 1 and hasattr(part, "predict")]
    in_parts = bool(models) and all(has_fit_parameter(model, "sample_weight") for model in models)
    return in_parts or _weight_keyword(learner) is not None


def _weight_keyword(learner: Any) -> str | None:
    """Return the argument for the weights, unless only scikit-learn's routing can deliver them."""
    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        inner = _weight_keyword(last)
        return inner and f"{name}__{inner}"
    if has_fit_parameter(learner, "sample_weight"):
        return "sample_weight"
    # A search hands its fit arguments to the estimator that it wraps.
    is_search = hasattr(learner, "param_grid") or hasattr(learner, "param_distributions")
    return _weight_keyword(learner.estimator) if is_search else None


def _request_weights(learner: Any) -> bool:
    """Have every part that can take weights ask for them. Tell whether any can."""
    takers = [part for part in parts_of(learner) if has_fit_parameter(part, "sample_weight")]
    if not takers or not all(hasattr(part, "set_fit_request") for part in takers):
        return False
    for part in parts_of(learner):
        if part in takers:
            part.set_fit_request(sample_weight=True)
        if hasattr(part, "set_score_request"):
            part.set_score_request(sample_weight=True)
        if isinstance(scoring := getattr(part, "scoring", None), str) and scoring in get_scorer_names():
            part.scoring = get_scorer(part.scoring).set_score_request(sample_weight=True)
    return True


class FitParameters(NamedTuple):
    """The keywords of ``fit`` that go to the user's learner."""

    shared: Mapping[str, Any] = {}
    by_row: Mapping[str, Any] = {}  # each fit gets the values of its own rows

    @classmethod
    def read(
        cls, learner: Any, given: Mapping[str, Any], rows: Codes, n_rows: int, encode: Callable[[Any], Any]
    ) -> "FitParameters":
        """Keep the values of these ``rows`` out of ``n_rows``, and ``encode`` validation rows as X is."""
        shared, by_row = {}, {}
        for key, value in given.items():
            if learner is None:
                raise TypeError(
                    f"fit() got an unexpected keyword argument {key!r}, and has no estimator to "
                    "train with it."
                )
            if (name := key.rpartition("__")[2]) in _BY_ROW:
                check_lengths(X=range(n_rows), **{key: value})
                by_row[key] = np.asarray(as_array(value))[rows]
            elif value is None or name not in _VALIDATION_ROWS:
                shared[key] = value
            elif name != "eval_set":
                shared[key] = tuple(map(encode, value)) if isinstance(value, tuple) else encode(value)
            else:
                pairs = [value] if isinstance(value, tuple) else value
                if not isinstance(pairs, list) or not all(isinstance(pair, tuple | list) for pair in pairs):
                    raise TypeError(f"{key} must be a pair (X, y), or a list of them; got {value!r:.60}.")
                shared[key] = [(encode(X), np.asarray(as_array(y))) for X, y in pairs]
        return cls(shared, by_row)

    def for_rows(self, rows: np.ndarray) -> dict[str, Any]:
        return {**self.shared, **{key: values[rows] for key, values in self.by_row.items()}}


def numbered_validation_labels(arguments: dict[str, Any], labels: np.ndarray) -> dict[str, Any]:
    """Number the classes of each ``eval_set`` by their places in ``labels``, for XGBoost."""
    numbered = {}
    for key in [key for key, value in arguments.items() if key.endswith("eval_set") and value]:
        places = [(X, pd.Index(labels).get_indexer(np.ravel(y))) for X, y in arguments[key]]
        numbered[key] = [(_safe_indexing(X, y >= 0), y[y >= 0]) for X, y in places]
    return arguments | numbered
