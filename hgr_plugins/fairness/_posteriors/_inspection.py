"""What a user's learner says about itself: its trade-off, its threshold, its monotone columns, its rows."""

import copy
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from hgr_plugins._input.cleaning import shuffled

THRESHOLDED = (FixedThresholdClassifier, TunedThresholdClassifierCV)
# These three hold scikit-learn's names, and those of XGBoost, LightGBM and CatBoost.
_CLASS_WEIGHTS = {"class_weight", "class_prior", "priors", "scale_pos_weight", "is_unbalance"}
_CLASS_WEIGHTS |= {"class_weights", "auto_class_weights"}
_MONOTONE = {"monotonic_cst", "monotone_constraints", "monotone_constraint", "mc"}
_BY_COLUMN = _MONOTONE | {"interaction_cst", "interaction_constraints", "feature_weights", "feature_types"}
_BY_COLUMN |= {"categorical_feature", "categorical_features", "categorical_column", "cat_features"}
# The attributes in which scikit-learn's estimators keep training rows, or a value for each of them.
_STORED_ROWS = {"_fit_X", "support_vectors_", "X_train_", "X_fit_", "X_", "component_indices_", "oob_score_"}
_PROBED_ROWS = 5000  # that are shuffled to trace a column; a limit on time
# Fewer randomised trees are noisy. With three folds, the gap in use exceeded the counted one by .025 for ten
# trees and .007 for sixty, on made-up rows with a strong proxy. With four it did so by .008 for ten.
_FEW_TREES = 50
_FEWEST_ROWS = 50  # below which an array may be as long as the table by coincidence; a rule of thumb


def library(learner: Any) -> str:
    """Return the package that a learner's class comes from, or the booster that it derives from."""
    packages = [kind.__module__.partition(".")[0] for kind in type(learner).__mro__]
    return next((one for one in packages if one in ("xgboost", "lightgbm", "catboost")), packages[0])


def is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and hasattr(value, "fit") and not isinstance(value, type)


def check_learner(learner: Any, *, classifier: bool) -> None:
    """Refuse what is no estimator, and a regressor where a ``classifier`` is needed."""
    if not is_estimator(learner) or (classifier and is_regressor(learner)):
        kind = "classifier" if classifier else "regressor"
        raise ValueError(f"estimator must be an instance of a scikit-learn {kind}; got {learner!r}.")


def parts_of(learner: Any) -> list[Any]:
    """Return a learner and all the estimators inside it."""
    return [learner, *filter(is_estimator, learner.get_params().values())]


def settings_of(learner: Any) -> Iterator[tuple[str, Any]]:
    """Yield the settings of a learner and of its parts, with each value that a search would try."""
    for key, value in learner.get_params().items():
        if key.endswith(("param_grid", "param_distributions")):
            for grid in [value] if isinstance(value, Mapping) else value:
                for name, values in grid.items():
                    tried = values if isinstance(values, list | tuple | np.ndarray) else [values]
                    yield from ((name.rpartition("__")[2], one) for one in tried)
        else:
            yield key.rpartition("__")[2], value


def states_tradeoff(learner: Any) -> bool:
    """Tell whether a learner is set to favour a class: by weights, by a threshold, or by resampling."""
    if any(isinstance(one, THRESHOLDED) or hasattr(one, "fit_resample") for one in parts_of(learner)):
        return True
    for name, value in settings_of(learner):
        neutral = 1 if name == "scale_pos_weight" else 0
        if name in _CLASS_WEIGHTS and value is not None and not (np.isscalar(value) and value == neutral):
            return True
    return False


def is_small_forest(learner: Any) -> bool:
    """Tell whether a learner holds a forest, or another bagged ensemble, of few members."""
    bagged = [one for one in parts_of(learner) if hasattr(one, "bootstrap")]
    return any(getattr(one, "n_estimators", _FEW_TREES) < _FEW_TREES for one in bagged)


def names_columns(learner: Any) -> bool:
    """Tell whether a setting refers to columns by name or position, so that each must stay in its place."""
    values = [value for name, value in settings_of(learner) if name in _BY_COLUMN and value is not None]
    return any(not isinstance(value, str) or value not in ("auto", "from_dtype") for value in values)


def constrained_widths(learner: Any) -> set[int]:
    """Return the numbers of columns that the learner's lists of monotone constraints are for."""
    stated = _monotone_signs(settings_of(learner))
    return {len(signs) for signs in stated if list(signs) == list(range(len(signs)))}


def fitted_parts(fitted: Any, before: tuple[Any, ...] = ()) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Yield a fitted learner and the models inside it, each with the transformers that come before it."""
    yield fitted, before
    own = getattr(fitted, "__dict__", {})
    if isinstance(fitted, Pipeline):
        steps = [step for _, step in fitted.steps[:-1] if hasattr(step, "transform")]
        inside, before = [fitted[-1]], (*before, *steps)
    elif isinstance(fitted, FrozenEstimator):
        inside = [fitted.estimator]
    elif isinstance(fitted, THRESHOLDED):
        inside = [own.get("estimator_", fitted.estimator)]
    else:
        inside = [own["best_estimator_"]] if "best_estimator_" in own else []
        inside += [one.estimator for one in own.get("calibrated_classifiers_", ())]
        inside += own["estimators_"] if "named_estimators_" in own else []
    for part in inside:
        yield from fitted_parts(part, before)


def own_threshold(fitted: Any) -> tuple[float, int, bool] | None:
    """Return a learner's threshold, the place of the class above it, and whether it is on probabilities."""
    for part, _ in fitted_parts(fitted):
        if isinstance(part, THRESHOLDED):
            if isinstance(part, FixedThresholdClassifier):
                threshold, label = part.threshold, part.pos_label
            else:
                threshold, label = part.best_threshold_, _label_above_threshold(part)
            place = 1 if label is None else list(part.classes_).index(label)
            on_probabilities = part.response_method != "decision_function" and hasattr(part, "predict_proba")
            default = 0.5 if on_probabilities else 0.0
            return (default if threshold == "auto" else threshold), place, on_probabilities
        if not isinstance(part, Pipeline | FrozenEstimator) and not hasattr(part, "best_estimator_"):
            break  # it combines or calibrates its parts' probabilities, whatever their thresholds
    return None


def _label_above_threshold(tuned: TunedThresholdClassifierCV) -> Any:
    """No public attribute gives this label, so ask a copy whose threshold every score exceeds."""
    probe = copy.copy(tuned).set_params(response_method="predict_proba")
    probe.estimator_ = DummyClassifier().fit(np.zeros((2, 1)), tuned.classes_)
    probe.best_threshold_ = -np.inf
    return probe.predict(np.zeros((1, 1)))[0]


def monotone_columns(fitted: Any, X: Any, encode: Any = lambda X: X) -> list[int]:
    """Return the positions of the columns of X that reach a monotone input of the learner.

    ``encode`` turns X into what the learner gets. Since that and the learner's own transformers may move and
    rename columns, each column is shuffled in turn to see which inputs change.
    """
    found: set[int] = set()
    for model, transformers in fitted_parts(fitted):
        settings = model.get_params(deep=False) if is_estimator(model) else {}
        if held := [key for signs in _monotone_signs(settings.items()) for key in signs if signs[key]]:
            rows = _safe_indexing(X, np.random.default_rng(0).permutation(X.shape[0])[:_PROBED_ROWS])
            before = _inputs(encode(rows), transformers, held)
            for position in range(X.shape[1]):
                moved = shuffled(rows, position, np.roll(np.arange(rows.shape[0]), 1))
                if not before.equals(_inputs(encode(moved), transformers, held)):
                    found.add(position)
    return sorted(found)


def _monotone_signs(settings: Iterable[tuple[str, Any]]) -> list[dict[Any, int]]:
    """Return the ``_signs`` of each setting that holds monotone constraints."""
    return [_signs(value) for name, value in settings if name in _MONOTONE and value is not None]


def _signs(constraints: Any) -> dict[Any, int]:
    """Read monotone constraints in any library's form, as a sign for each column's name or position."""
    if isinstance(constraints, str):
        pairs = [one.strip().rpartition(":") for one in constraints.strip("()[] ").split(",") if one.strip()]
        return {
            int(key) if key.isdigit() else key or at: int(sign) for at, (key, _, sign) in enumerate(pairs)
        }
    return dict(constraints) if isinstance(constraints, Mapping) else dict(enumerate(constraints))


def _inputs(X: Any, transformers: tuple[Any, ...], keys: list[Any]) -> pd.DataFrame:
    """Return those inputs of a model that its constraints name."""
    for transformer in transformers:
        X = transformer.transform(X)
    if sparse.issparse(X):
        return pd.DataFrame(X.tocsr()[:, keys].toarray())
    table = pd.DataFrame(X)
    return table.iloc[:, [list(table).index(key) if isinstance(key, str) else key for key in keys]]


def parts_with_rows(fitted: Any, n_rows: int | None = None) -> list[str]:
    """Name the parts of a fitted learner that hold training rows, of which there were ``n_rows``."""
    found, waiting, seen = [], [fitted], set()
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple | dict):
            waiting += part.values() if isinstance(part, dict) else part
        elif isinstance(part, np.ndarray):
            waiting += part.ravel().tolist() if part.dtype == object else []
        elif is_estimator(part) or library(part) == "sklearn":
            own = getattr(part, "__dict__", {})
            shapes = [one.shape for one in own.values() if isinstance(one, np.ndarray | pd.DataFrame)]
            whole = any(len(shape) == 2 and _FEWEST_ROWS <= shape[0] == n_rows for shape in shapes)
            if whole or _STORED_ROWS & own.keys():
                found.append(type(part).__name__)
            waiting += own.values()
    return found
