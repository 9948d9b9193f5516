"""The user's learner on the user's own columns, with no encoder of ours before it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder, StandardScaler
from sklearn.utils import _safe_indexing

from hgr_plugins._input.cleaning import column_labels, hide_columns
from hgr_plugins._input.columns import as_array, describe_column, is_text, is_time
from hgr_plugins._input.encoding import MAX_CATEGORIES, common_values
from hgr_plugins._utils.types import Codes, Floats
from hgr_plugins.fairness._coded_sample import CodedSample
from hgr_plugins.fairness._metrics._rates import effective_rows
from hgr_plugins.fairness._posteriors._folds import held_out_masks
from hgr_plugins.fairness._posteriors._frozen import class_scores
from hgr_plugins.fairness._posteriors._learners import (
    FitParameters,
    default_learner,
    fit_with_weights,
    seeded_clone,
    sparse_learner,
)

_PROBED_ROWS = 2000  # on which a model must ignore the dropped columns


class PlainLearner(NamedTuple):
    """A learner with its training rows."""

    learner: Any
    X: Any
    sample: CodedSample
    parameters: FitParameters
    seed: int
    own_weights: Floats = np.ones(2)  # those that the learner gives the two classes by its own settings
    folds: Sequence[np.ndarray] = ()  # each marks its rows

    def cell_weights(self, gains: Floats) -> tuple[Codes, Floats]:
        """Return each cell's label and weight. The mean weight of the rows is one."""
        labels = (gains > 0).astype(np.intp)
        weights = np.abs(gains) / self.own_weights[labels]
        return labels, (weights / np.average(weights[self.sample.cells], weights=self.sample.weights)).round(
            12
        )

    def fit(self, gains: Floats, rows: Any = slice(None)) -> Any:
        labels, weights = (one[self.sample.cells[rows]] for one in self.cell_weights(gains))
        weights = weights * self.sample.weights[rows]
        X = self.X if isinstance(rows, slice) else _safe_indexing(self.X, rows)
        if not isinstance(rows, slice) and not np.ptp(labels):  # most learners refuse a fold of one class
            return DummyClassifier().fit(X, self.sample.labels[labels])
        learner, arguments = seeded_clone(self.learner, self.seed), self.parameters.for_rows(rows)
        given = None if (weights == 1).all() else weights
        return fit_with_weights(learner, X, self.sample.labels[labels], given, **arguments)

    def subset(self, rows: np.ndarray, by_class: bool) -> "PlainLearner":
        """Return the learner of some marked rows. ``by_class`` is as in ``CodedSample``."""
        by_row = {key: values[rows] for key, values in self.parameters.by_row.items()}
        return self._replace(
            X=self.X if rows.all() else _safe_indexing(self.X, rows),
            sample=replace(self.sample.subset(rows), by_class=by_class),
            parameters=self.parameters._replace(by_row=by_row),
        )

    def in_folds(self, n_folds: int, random: np.random.RandomState) -> "PlainLearner":
        return self._replace(folds=held_out_masks(self.sample, n_folds, random, n_seen=n_folds - 1))

    def out_of_fold(self, gains: Floats, method: Callable[[Any, Any], Any]) -> np.ndarray:
        """Return ``method(model, X)`` for each row, where the model was fitted to the other folds."""
        parts = [method(self.fit(gains, ~fold), _safe_indexing(self.X, fold)) for fold in self.folds]
        return np.concatenate(parts)[np.argsort(np.nonzero(self.folds)[1])]

    def effective_share(self, gains: Floats) -> float:
        """Return Kish's effective sample size under the weights of these gains, over the number of rows."""
        weights = self.cell_weights(gains)[1][self.sample.cells]
        return float(effective_rows(weights.sum(), weights @ weights)) / len(weights)

    def decide(self, gains: Floats) -> Codes:
        """Return the number of each row's class, as it is predicted out of fold."""
        return (self.out_of_fold(gains, predictions) == self.sample.labels[1]).astype(np.intp)

    def decisions_of(self, model: Any) -> Codes:
        """Return the number of each row's class, as one fitted model predicts it."""
        return (predictions(model, self.X) == self.sample.labels[1]).astype(np.intp)


def as_given(table: Any, X: Any) -> Any:
    """Return a table as an array if the user's X was one, since a learner would remember a frame's names."""
    return table if hasattr(as_array(X), "columns") or sparse.issparse(table) else table.to_numpy()


def predictions(model: Any, X: Any) -> np.ndarray:
    return np.ravel(model.predict(X))


def plain_default_learner(X: Any, dropped: dict[Any, str], subjects: Codes | None) -> Any:
    """Return boosting for a raw table, made of scikit-learn's classes alone. It stores no rare text value."""
    if sparse.issparse(X):
        return sparse_learner()
    boosting, numbers, categories = default_learner(len(X)), [], {}
    for position, (label, column) in enumerate(X.items()):
        if label in dropped:
            continue
        if is_time(column):
            raise ValueError(
                f"{describe_column('X', label)} holds times, which the default estimator cannot read. Turn "
                "them into numbers, or use FairClassifier."
            )
        if not is_text(column):
            numbers += [position] if column.count() else []
        elif len(common := common_values(column, subjects)):
            categories[position] = sorted(
                common[:MAX_CATEGORIES], key=lambda one: (isinstance(one, str), one)
            )
    if len(numbers) == X.shape[1]:
        return boosting
    codes = OrdinalEncoder(
        categories=list(categories.values()), handle_unknown="use_encoded_value", unknown_value=np.nan
    )
    floats = StandardScaler(with_mean=False, with_std=False)  # unlike "passthrough", it reads pandas.NA
    columns = ColumnTransformer([("categories", codes, list(categories)), ("numbers", floats, numbers)])
    return make_pipeline(
        columns, boosting.set_params(categorical_features=list(range(len(categories))) or None)
    )


def with_constant_columns(X: Any, dropped: dict[Any, str]) -> Any:
    """Make the dropped columns constant, so that the model still takes the user's table but ignores them."""
    constants = {
        position: None if sparse.issparse(X) else _constant(X.iloc[:, position], dropped[label])
        for position, label in enumerate(column_labels(X))
        if label in dropped
    }
    return hide_columns(X, constants)


def _constant(column: pd.Series, reason: str) -> pd.Series:
    if not is_text(column):  # zero is the constant on which a linear model learns no weight
        return pd.Series([0]).astype(column.dtype)
    if reason == "attribute":  # a real value, in a dtype that keeps the other categories for prediction
        return column.dropna().iloc[:1]
    return pd.Series([""], dtype="category" if column.dtype == "category" else object)


def check_ignores_dropped(fitted: Any, given: Any, constant: Any, dropped: dict[Any, str]) -> None:
    """Raise unless the model scores the rows alike as they were ``given`` and with ``constant`` columns."""
    rows = np.random.default_rng(0).permutation(given.shape[0])[:_PROBED_ROWS]
    message = (
        f"X has columns that no model may read: {dropped}. This estimator cannot be made to ignore them, "
        "so take them out of X. For the attribute, drop_prot_attr=False lets the model read it."
    )
    try:
        scores = class_scores(fitted, _safe_indexing(given, rows))
    except Exception as error:  # each library has its own error for a category that it has not seen
        raise ValueError(message) from error
    if not np.allclose(scores, class_scores(fitted, _safe_indexing(constant, rows)), rtol=0, atol=1e-9):
        raise ValueError(message)
