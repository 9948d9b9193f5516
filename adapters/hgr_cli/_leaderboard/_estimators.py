"""Fit a user's estimator, whichever of scikit-learn's, fairlearn's and AIF360's conventions it follows."""

from inspect import Parameter, signature
from typing import Any

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.pipeline import Pipeline

from hgr_cli._leaderboard._algorithms import FittedModel, Setup, fit_learner, unconstrained
from hgr_cli._leaderboard._costs import is_from, repeated, set_costs, weighted
from hgr_cli._leaderboard._tasks import BinaryLabelDataset
from hgr_plugins.fairness import parts_of, seeded_clone, states_tradeoff


def fit_estimator(model: Any, setup: Setup, train: BinaryLabelDataset, has_costs: bool) -> FittedModel:
    """Fit ``model``. If it ``has_costs`` already, or states a trade-off of its own, it gets no others."""
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"The function must return an unfitted estimator; got {model!r:.80}.")
    parts, costs = [model], setup.task.costs
    if hasattr(model, "get_params"):
        parts = parts_of(model := seeded_clone(model, setup.seed))
        has_costs = has_costs or states_tradeoff(model)
    if has_costs or any(set_costs(part, costs, train) for part in parts):
        costs = "equal"  # which leaves the rows as they are
    takes = signature(model.fit).parameters
    takes_y = "y" in takes or sum(one.default is Parameter.empty for one in takes.values()) > 1
    if is_from(model, "aif360.algorithms") or not takes_y:
        fitted = _fit_classic(model, setup, train, costs)
    else:
        fitted = _fit_on_tables(model, parts, setup, train, costs)

    def predict_labels(dataset: BinaryLabelDataset) -> np.ndarray:
        unlabelled = dataset.copy()
        unlabelled.labels, unlabelled.scores = np.zeros((2, *dataset.labels.shape))
        labels = fitted.predict(unlabelled).labels
        if np.size(labels) != dataset.labels.size or not np.isin(labels, (0, 1)).all():
            raise ValueError("predict must give each row a label of 0 or 1.")
        return labels

    return FittedModel(predict_labels)


def _fit_classic(model: Any, setup: Setup, train: BinaryLabelDataset, costs: str) -> Any:
    """Fit one of AIF360's classic algorithms. The shared learner completes a pre- or post-processor."""
    if is_from(model, "aif360.algorithms.preprocessing"):
        learner = unconstrained(setup, model.fit_transform(train))
        # DisparateImpactRemover stores nothing, and repairs each data set by itself.
        transform = model.transform if "transform" in vars(type(model)) else model.fit_transform
        return FittedModel(lambda dataset: learner.predict(transform(dataset)).labels)
    if "dataset_pred" in signature(model.fit).parameters:
        first, held_out = train.split([0.7], shuffle=True, seed=setup.seed)
        scorer = fit_learner(setup, first)

        def scored(dataset: BinaryLabelDataset) -> BinaryLabelDataset:
            copy = dataset.copy()
            copy.scores = scorer.predict_proba(setup.features(dataset))[:, 1:]
            copy.labels = (copy.scores > 0.5).astype(float)
            return copy

        model.fit(held_out, scored(held_out))
        return FittedModel(lambda dataset: model.predict(scored(dataset)).labels)
    model.fit(repeated(train, costs, setup.seed))  # most of them ignore weights
    return model


def _fit_on_tables(model: Any, parts: list[Any], setup: Setup, train: BinaryLabelDataset, costs: str) -> Any:
    """Fit on X and y. The attribute is no column of X, unless an AIF360 reduction must find it there."""
    name, last = setup.task.attribute, _last_step(model)
    indexed = any(is_from(part, "aif360") or hasattr(part, "prot_attr") for part in parts)
    as_column = hasattr(last, "drop_prot_attr") and not _keywords(last, "sensitive_features")

    def read(dataset: BinaryLabelDataset) -> tuple[pd.DataFrame, np.ndarray]:
        X, groups = setup.features(dataset), dataset.protected_attributes.ravel().astype(int)
        X = X.assign(**{name: groups}) if as_column else X
        return X.set_axis(pd.Index(groups, name=name)) if indexed else X, groups

    takes_weights = _keywords(last, "sample_weight")
    train = weighted(train, costs) if takes_weights else repeated(train, costs, setup.seed)
    X, groups = read(train)
    arguments = dict.fromkeys(_keywords(model, "sensitive_features"), groups)
    if takes_weights and np.any(train.instance_weights != 1):
        arguments[_keywords(model, "sample_weight")[-1]] = train.instance_weights
    # A Pipeline keeps the index only if its steps return tables.
    settings = {"enable_metadata_routing": False, "transform_output": "pandas" if indexed else None}
    with config_context(**settings):
        model.fit(X, pd.Series(train.labels.ravel().astype(int), X.index), **arguments)

    def predict_labels(dataset: BinaryLabelDataset) -> Any:
        X, groups = read(dataset)
        offered = {"sensitive_features": groups, "random_state": setup.seed}
        wanted = signature(last.predict).parameters
        with config_context(**settings):
            return model.predict(X, **{key: value for key, value in offered.items() if key in wanted})

    return FittedModel(predict_labels)


def _keywords(model: Any, name: str) -> list[str]:
    """Return the keywords of ``fit`` that take an argument to each part of the model that reads it."""
    if isinstance(model, Pipeline):
        return [f"{step}__{key}" for step, part in model.steps for key in _keywords(part, name)]
    parameters = signature(model.fit).parameters if hasattr(model, "fit") else {}
    if name in parameters or (name == "sensitive_features" and is_from(model, "fairlearn.reductions")):
        return [name]
    hands_on = any(one.kind is Parameter.VAR_KEYWORD for one in parameters.values())  # as a search does
    is_wrapper = hands_on and hasattr(model, "estimator") and not is_from(model, "fairlearn")
    return _keywords(model.estimator, name) if is_wrapper else []


def _last_step(model: Any) -> Any:
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model
