"""Confidence, margins and coverage curves: what deciding only the confident rows does to each group."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hgr_plugins._input.columns import as_column, as_columns
from hgr_plugins._input.labels import refuse_continuous_labels
from hgr_plugins._input.sample import read_sample
from hgr_plugins._utils import Codes, Floats, Kinds, check_share
from hgr_plugins.fairness._policy._policy import find_positive

_EPSILON = np.finfo(float).eps
_POINTS = 100  # on each curve


def _read_probabilities(proba: ArrayLike) -> Floats:
    """Check the probabilities, and return a column for each class."""
    frame = as_columns(proba, "proba")
    if not all(dtype.kind in "biuf" for dtype in frame.dtypes):
        raise ValueError("proba must hold probabilities, not labels.")
    values = frame.to_numpy(float)
    if values.shape[1] == 1:
        values = np.hstack([1 - values, values])
    if (values < 0).any() or not np.allclose(values.sum(axis=1), 1, atol=1e-2):
        raise ValueError(
            "proba must hold probabilities that sum to 1 in each row. Apply a softmax to logits."
        )
    return values


def confidence(proba: ArrayLike) -> Floats:
    """Return ``κ = ½ log(p / (1 − p))`` for each row, where p is the probability of its likeliest class.

    ``proba`` comes from ``predict_proba``, or is the second of two classes' probability. Certainty gives 18.

    Examples
    --------
    >>> from hgr_plugins.fairness import confidence
    >>> confidence([[0.5, 0.5], [0.9, 0.1]]).round(2).tolist()
    [0.0, 1.1]
    """
    ordered = np.sort(_read_probabilities(proba), axis=1)
    return np.log(ordered[:, -1] / np.maximum(ordered[:, :-1].sum(axis=1), _EPSILON)) / 2


def thresholds_for(kappa: Floats, coverage: ArrayLike) -> Floats:
    """Return the highest thresholds that keep at least these shares of the rows."""
    kept = np.ceil(np.multiply(coverage, len(kappa)) - 1e-9).astype(int)
    return np.sort(kappa)[-np.maximum(kept, 1)]


class Decisions(NamedTuple):
    """What a classifier's probabilities say of each row."""

    kappa: Floats  # the ``confidence``
    predicted: Codes
    correct: np.ndarray
    labels: list[Any]
    groups: np.ndarray  # as text

    @classmethod
    def read(
        cls, y_true: Any, proba: ArrayLike, labels: ArrayLike | None, kinds: Kinds = None, **attribute: Any
    ) -> "Decisions":
        arguments = {"y_true": y_true, "proba": proba} | attribute
        sample = read_sample(arguments, kinds, read_X=_read_probabilities)
        true, values = sample.y, sample.X
        refuse_continuous_labels(true, "y_true")
        names = sorted(true.unique().tolist()) if labels is None else as_column(labels, "labels").tolist()
        codes = pd.Index(names, dtype=object).get_indexer(true.astype(object))
        if len(names) != values.shape[1] or (codes < 0).any():
            raise ValueError(
                f"proba has {values.shape[1]} classes, and y_true has {true.unique().tolist()}. "
                "Name the columns of proba with labels=estimator.classes_."
            )
        predicted, groups = values.argmax(axis=1), sample.groups()
        return cls(confidence(values), predicted, predicted == codes, names, groups.names()[groups.codes])

    @property
    def margins(self) -> Floats:
        return np.where(self.correct, self.kappa, -self.kappa)


def margins(y_true: Any, proba: ArrayLike, *, labels: ArrayLike | None = None) -> Floats:
    """Return each row's ``confidence``, negated where the prediction is wrong.

    ``labels`` names the columns of ``proba``; by default they are the sorted values of ``y_true``.

    Examples
    --------
    >>> from hgr_plugins.fairness import margins
    >>> margins([1, 0], [0.9, 0.9]).round(2).tolist()
    [1.1, -1.1]
    """
    return Decisions.read(y_true, proba, labels).margins


def coverage_curves(
    y_true: Any,
    proba: ArrayLike,
    *,
    sensitive_features: Any,
    labels: ArrayLike | None = None,
    pos_label: Any = None,
    min_coverage: float = 0.01,
    sensitive_type: Kinds = None,
) -> pd.DataFrame:
    """Return a row for each group at each of 100 coverages, with one threshold for all groups.

    ``coverage`` is the share of all rows asked for, and rows tied at the ``threshold`` are kept. The group
    has ``decided`` rows with ``correct`` right, and ``positives`` predicted as ``pos_label`` (needed unless
    that is 1 or True). ``accuracy`` and ``precision`` are missing where their count is zero.

    Parameters
    ----------
    y_true : array-like of shape (n_rows,)
        The true labels.
    proba : array-like of shape (n_rows, n_classes), or (n_rows,) for the second of two
        The classifier's probabilities.
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)
        The protected attributes. Several are crossed.

    Examples
    --------
    >>> from hgr_plugins.fairness import coverage_curves
    >>> y_true, proba, group = [1, 1, 0, 1], [0.9, 0.8, 0.7, 0.6], list("abab")
    >>> curves = coverage_curves(y_true, proba, sensitive_features=group)
    >>> curves.query("coverage == 1")[["group", "decided", "accuracy"]].to_numpy().tolist()
    [['a', 2, 0.5], ['b', 2, 1.0]]
    """
    rows = Decisions.read(y_true, proba, labels, sensitive_type, sensitive_features=sensitive_features)
    groups = rows.groups
    positive = rows.predicted == find_positive(pos_label, rows.labels, ["The precision"])
    coverage = np.unique(np.linspace(check_share(min_coverage, "min_coverage", "right"), 1, _POINTS))
    thresholds = thresholds_for(rows.kappa, coverage)
    tables = []
    for group in pd.unique(groups):
        decided, correct, positives, true_positives = (
            pd.Series(np.searchsorted(np.sort(-rows.kappa[(groups == group) & mask]), -thresholds, "right"))
            for mask in (True, rows.correct, positive, positive & rows.correct)
        )
        columns = {"group": group, "coverage": coverage, "threshold": thresholds}
        counts = {"decided": decided, "correct": correct, "positives": positives}
        rates = {"accuracy": correct / decided, "precision": true_positives / positives}
        tables.append(pd.DataFrame(columns | counts | rates))
    return pd.concat(tables, ignore_index=True)


class SelectiveAreas(NamedTuple):
    """What ``selective_areas`` returns."""

    accuracy: float
    precision_gap: float
    compared: float  # the share of coverages at which two groups have a precision


def selective_areas(curves: pd.DataFrame) -> SelectiveAreas:
    """Return the area under the overall accuracy curve, and between the highest and lowest precision curves.

    A coverage at which fewer than two groups have a precision adds nothing to the second, so read it beside
    ``compared``: a classifier that never selects one group has no gap. These are the areas of the thesis's
    Table 5.2, taken as means over coverage.

    Examples
    --------
    >>> from hgr_plugins.fairness import coverage_curves, selective_areas
    >>> y_true, proba, group = [1, 1, 0, 1], [0.9, 0.8, 0.7, 0.6], list("abab")
    >>> selective_areas(coverage_curves(y_true, proba, sensitive_features=group, min_coverage=1))
    SelectiveAreas(accuracy=0.75, precision_gap=0.5, compared=1.0)
    """
    by_coverage = curves.groupby("coverage")
    precision = by_coverage["precision"]
    return SelectiveAreas(
        float((by_coverage["correct"].sum() / by_coverage["decided"].sum()).mean()),
        float((precision.max() - precision.min()).fillna(0).mean()),
        float((precision.count() > 1).mean()),
    )
