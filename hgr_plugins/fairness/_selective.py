"""Selective classification: deciding only where the classifier is confident, and what that does to groups."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import clone, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.model_selection import cross_val_predict
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from hgr_plugins._utils.columns import as_array, as_column, as_columns, check_same_order
from hgr_plugins._utils.labels import read_classes, refuse_quantity
from hgr_plugins._utils.repeats import find_repeats, folds_by_subject
from hgr_plugins._utils.sample import read_fit, read_sample
from hgr_plugins._utils.scoring import ScoresAnyLabels
from hgr_plugins._utils.settings import check_non_negative
from hgr_plugins._utils.types import Codes, Floats, Kinds
from hgr_plugins._utils.warn import expecting
from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness._policy import find_positive

_EPSILON = np.finfo(float).eps
_POINTS = 100


def _read_probabilities(proba: ArrayLike) -> Floats:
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
    """Return ``κ = ½ log(p / (1 − p))``, where p is the probability of each row's likeliest class.

    ``proba`` comes from ``predict_proba``, or is the second of two classes' probability. Certainty gives 18.

    Returns
    -------
    ndarray of shape (n_rows,)

    References
    ----------
    - Jones et al. (2021). Selective Classification Can Magnify Disparities Across Groups.

    Examples
    --------
    >>> from hgr_plugins.fairness import confidence
    >>> confidence([[0.5, 0.5], [0.9, 0.1]]).round(2).tolist()
    [0.0, 1.1]
    """
    ordered = np.sort(_read_probabilities(proba), axis=1)
    return np.log(ordered[:, -1] / np.maximum(ordered[:, :-1].sum(axis=1), _EPSILON)) / 2


def _thresholds(kappa: Floats, coverage: ArrayLike) -> Floats:
    """Return the highest thresholds that keep at least these shares of the rows."""
    kept = np.ceil(np.multiply(coverage, len(kappa)) - 1e-9).astype(int)
    return np.sort(kappa)[-np.maximum(kept, 1)]


def _check_coverage(value: float, name: str) -> float:
    if not 0 < check_non_negative(value, name) <= 1:
        raise ValueError(f"{name} is a share of the rows, so above 0 and at most 1; got {value!r}.")
    return value


class Decisions(NamedTuple):
    """What a classifier's probabilities say of each row."""

    kappa: Floats
    predicted: Codes
    correct: np.ndarray
    labels: list[Any]
    groups: np.ndarray  # as text

    @classmethod
    def read(
        cls, y_true: Any, proba: ArrayLike, labels: ArrayLike | None, kinds: Kinds = None, **attribute: Any
    ) -> "Decisions":
        sample = read_sample(
            {"y_true": y_true, "proba": proba} | attribute, kinds, read_X=_read_probabilities
        )
        true, values = sample.y, sample.X
        refuse_quantity(true, "y_true")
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

    Returns
    -------
    ndarray of shape (n_rows,)

    References
    ----------
    - Jones et al. (2021). Selective Classification Can Magnify Disparities Across Groups.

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
    proba : array-like of shape (n_rows, n_classes), or (n_rows,) for the second of two
    sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes)

    References
    ----------
    - Jones et al. (2021). Selective Classification Can Magnify Disparities Across Groups.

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
    coverage = np.unique(np.linspace(_check_coverage(min_coverage, "min_coverage"), 1, _POINTS))
    thresholds = _thresholds(rows.kappa, coverage)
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
    """The two areas of the thesis's Table 5.2, as means over coverage."""

    accuracy: float
    precision_gap: float
    compared: float  # the share of coverages at which two groups have a precision


def selective_areas(curves: pd.DataFrame) -> SelectiveAreas:
    """Return the area under the overall accuracy curve, and between the highest and lowest precision curves.

    A coverage at which fewer than two groups have a precision adds nothing to the second, so read it beside
    ``compared``: a classifier that never selects one group has no gap.

    References
    ----------
    - Lee (2021). Maximal Correlation Feature Selection and Suppression With Applications, Table 5.2.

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


class SelectiveClassifier(ScoresAnyLabels, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """A classifier that abstains on its least confident rows.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``
        It is cloned. Wrap one that is already fitted in ``sklearn.frozen.FrozenEstimator``.
    coverage : float, default=0.8
        The share of rows to decide. Ties at the threshold raise it.
    cv : int or splitter, default=3
        The threshold is set on out-of-fold probabilities.

    Attributes
    ----------
    estimator_, classes_
    threshold_ : float
        The least ``confidence`` at which it decides.

    References
    ----------
    - Jones et al. (2021). Selective Classification Can Magnify Disparities Across Groups.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.linear_model import LogisticRegression
    >>> from hgr_plugins.fairness import SelectiveClassifier
    >>> X = np.random.default_rng(0).normal(size=(300, 1))
    >>> model = SelectiveClassifier(LogisticRegression(), coverage=0.8).fit(X, X[:, 0] > 0)
    >>> model.decide([[-2], [0], [2]]).tolist()
    [False, None, True]
    """

    def __init__(self, estimator: Any, *, coverage: float = 0.8, cv: Any = 3) -> None:
        self.estimator = estimator
        self.coverage = coverage
        self.cv = cv

    def fit(self, X: Any, y: Any, **fit_params: Any) -> "SelectiveClassifier":
        """Fit. Other keywords, such as ``sensitive_features``, go to the estimator.

        So do ``subjects``, if it takes them. A subject's rows stay in one fold, and so do copies.
        """
        coverage = _check_coverage(self.coverage, "coverage")
        check_same_order(X=X, y=y, **fit_params)
        given = {name: as_array(value) for name, value in fit_params.items()}
        subjects = (
            given.get("subjects")
            if has_fit_parameter(self.estimator, "subjects")
            else given.pop("subjects", None)
        )
        routing = get_config()["enable_metadata_routing"]
        sample = read_fit(None, y, subjects=subjects, read_X=lambda X: X)
        y = read_classes(sample.y)
        routed = process_routing(self, "fit", **given).estimator.fit if routing else given
        fitted, cv = clone(self.estimator).fit(X, y, **routed), self.cv
        if isinstance(cv, Integral):
            is_table = isinstance(X, pd.DataFrame) or (isinstance(X, np.ndarray) and X.ndim == 2)
            repeats = find_repeats(pd.DataFrame(X), sample.y, subjects=sample.subjects) if is_table else None
            cv = folds_by_subject(int(cv), y, sample.subjects if repeats is None else repeats.subjects) or cv
        with expecting(FairnessWarning):  # whatever the folds have to say, the fit to all rows has said
            proba = cross_val_predict(self.estimator, X, y, cv=cv, method="predict_proba", params=given)
        self.estimator_, self.classes_ = fitted, fitted.classes_
        self.threshold_ = -np.inf if coverage == 1 else float(_thresholds(confidence(proba), coverage))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return the estimator's probabilities."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return every row's likeliest class, confident or not, as scikit-learn's tools expect."""
        return self.decide(X).data

    def decide(self, X: Any) -> np.ma.MaskedArray:
        """Return the predictions, masked where the classifier abstains."""
        proba = self.predict_proba(X)
        return np.ma.masked_array(self.classes_[proba.argmax(axis=1)], confidence(proba) < self.threshold_)

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self.estimator_.feature_names_in_

    def get_metadata_routing(self) -> MetadataRouter:
        """Return where metadata goes: to the estimator, to the splitter, and to this one's ``score``."""
        return (
            MetadataRouter(owner=type(self).__name__)
            .add_self_request(self)
            .add(estimator=self.estimator, method_mapping=MethodMapping().add(caller="fit", callee="fit"))
            .add(splitter=self.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self.estimator).input_tags
        return tags
