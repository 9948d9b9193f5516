"""What the fair estimators share as scikit-learn estimators."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from hgr_plugins._input.cleaning import TableCleaner, record_cleaning
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.labels import ScoresAnyLabels
from hgr_plugins._input.repeats import Repeats
from hgr_plugins._input.sample import Sample
from hgr_plugins._utils import Floats, Kinds, check_flag
from hgr_plugins.fairness._coded_sample import CodedSample


class BaseFairEstimator(BaseEstimator):
    """An estimator that cleans X in ``fit``, and cleans new rows in the same way."""

    __metadata_request__fit = {"sensitive_features": True}
    sensitive_type: Kinds
    drop_prot_attr: bool
    _labels: pd.Index | None = None  # of the columns of X

    def _as_table(self, X: Any) -> Any:
        return as_table(X)

    def _read(self, X: Any) -> Any:
        """Check new rows against the columns of the fit, and return them cleaned."""
        check_is_fitted(self, "groups_")
        X = self._cleaner.restore_hidden_columns(self._as_table(X), self._labels)
        X = validate_data(self, X, reset=False, skip_check_array=True)
        labels = getattr(self, "feature_names_in_", self._labels)
        # scikit-learn has just warned if only one side has names. The learner need not refuse them as well.
        if isinstance(X, pd.DataFrame) and labels is not None and not all(label in X for label in labels):
            X = X.set_axis(labels, axis=1)
        return self._cleaner.transform(X)

    def _clean(self, sample: Sample, keep_prose: bool = False) -> tuple[Any, Repeats]:
        """Learn which columns to leave out. Return X without them, and which of its rows repeat."""
        self._cleaner, drop = TableCleaner(), check_flag(self.drop_prot_attr, "drop_prot_attr")
        return self._cleaner.fit_transform(sample, drop_attribute=drop, keep_prose=keep_prose)

    def _describe(self, sample: Sample, coded: CodedSample) -> None:
        """Set the attributes that describe the training data."""
        validate_data(self, sample.X, skip_check_array=True)
        self._labels = getattr(sample.X, "columns", None)
        record_cleaning(self, self._cleaner, sample)
        has_ranges = bool(sample.attribute and sample.attribute.continuous_columns())
        self.groups_ = coded.grouping.sorted_table(with_rows=has_ranges)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


class BaseFairClassifier(ScoresAnyLabels, ClassifierMixin, BaseFairEstimator):
    """Subclasses work with classes in order of first appearance; users see them sorted."""

    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each of ``classes_``. The largest belongs to the predicted class."""
        return self._probabilities(self._read(X), X)[:, self._class_order]

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class. This is deterministic, and needs no protected attribute."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _probabilities(self, X: Any, as_given: Any) -> Floats:
        """Return a column for each class number. X is cleaned, and a frozen model reads ``as_given``."""
        raise NotImplementedError

    def _describe(self, sample: Sample, coded: CodedSample) -> None:
        super()._describe(sample, coded)
        self._class_order = np.argsort(coded.labels)
        self.classes_ = coded.labels[self._class_order]
