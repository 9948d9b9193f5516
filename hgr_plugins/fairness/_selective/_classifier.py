"""A classifier that decides only the rows on which it is confident."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import clone, get_config
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.model_selection import cross_val_predict
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted, has_fit_parameter

from hgr_plugins._input.columns import as_array, check_same_order
from hgr_plugins._input.labels import ScoresAnyLabels, read_classes
from hgr_plugins._input.repeats import find_repeats, folds_by_subject
from hgr_plugins._input.sample import read_fit
from hgr_plugins._stored import Stored
from hgr_plugins._utils import Floats, check_share, ignoring_warnings
from hgr_plugins.exceptions import FairnessWarning
from hgr_plugins.fairness._selective._curves import confidence, thresholds_for


@dataclass(eq=False, repr=False)
class SelectiveClassifier(Stored, ScoresAnyLabels, ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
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
        The fitted classifier, and its classes.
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

    estimator: Any
    _: KW_ONLY
    coverage: float = 0.8
    cv: Any = 3

    def fit(self, X: Any, y: Any, **fit_params: Any) -> "SelectiveClassifier":
        """Fit. Other keywords, such as ``sensitive_features``, go to the estimator.

        So do ``subjects``, if it takes them. A subject's rows stay in one fold, and so do copies.
        """
        coverage = check_share(self.coverage, "coverage", "right")
        check_same_order(X=X, y=y, **fit_params)
        given = {name: as_array(value) for name, value in fit_params.items()}
        subjects = given.get("subjects")
        if not has_fit_parameter(self.estimator, "subjects"):
            given.pop("subjects", None)
        routing = get_config()["enable_metadata_routing"]
        sample = read_fit(None, y, subjects=subjects, read_X=lambda X: X)
        y = read_classes(sample.y)
        routed = process_routing(self, "fit", **given).estimator.fit if routing else given
        fitted, cv = clone(self.estimator).fit(X, y, **routed), self.cv
        if isinstance(cv, Integral):
            is_table = isinstance(X, pd.DataFrame) or (isinstance(X, np.ndarray) and X.ndim == 2)
            repeats = find_repeats(pd.DataFrame(X), sample.y, subjects=sample.subjects) if is_table else None
            cv = folds_by_subject(int(cv), y, sample.subjects if repeats is None else repeats.subjects) or cv
        with ignoring_warnings(FairnessWarning):  # the fit to all rows has given these warnings
            proba = cross_val_predict(self.estimator, X, y, cv=cv, method="predict_proba", params=given)
        self.estimator_, self.classes_ = fitted, fitted.classes_
        self.threshold_ = -np.inf if coverage == 1 else float(thresholds_for(confidence(proba), coverage))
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
