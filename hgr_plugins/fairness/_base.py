"""What the fair estimators share as scikit-learn estimators."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from hgr_plugins._input.cleaning import TableCleaner, record_cleaning
from hgr_plugins._input.columns import check_same_order
from hgr_plugins._input.encoding import as_table
from hgr_plugins._input.labels import ScoresAnyLabels
from hgr_plugins._input.repeats import Repeats
from hgr_plugins._input.sample import Sample, read_fit
from hgr_plugins._utils import Floats, Kinds, check_flag
from hgr_plugins.fairness._coded_sample import CodedSample, Training
from hgr_plugins.fairness._posteriors._encoders import reads_words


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


class FitArguments(NamedTuple):
    """What ``fit`` was given for each row, not yet checked."""

    X: Any
    y: Any
    attribute: Any
    weights: Any
    subjects: Any
    group_probabilities: Any = None


class WrapsLearner(BaseFairEstimator):
    """An estimator that fits the user's ``estimator``, or else a learner of our own."""

    estimator: Any
    n_bins: int
    random_state: Any
    missing_attribute = "raise"  # a parameter only where a subclass says so

    def _check_settings(self) -> None:
        raise NotImplementedError

    def _is_frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator)

    def _read_sample(self, given: FitArguments, table: Any = None) -> Sample:
        """``table`` takes the place of X, for a subclass that has read it already."""
        check_same_order(X=given.X, group_probabilities=given.group_probabilities)
        read_X = self._as_table if table is None else lambda _: table
        infers = self.missing_attribute == "infer"
        how: dict[str, Any] = {"subjects": given.subjects, "partly_known": infers, "read_X": read_X}
        return read_fit(given.X, given.y, given.attribute, given.weights, self.sensitive_type, **how)

    def _start_fit(self, given: FitArguments, every_row: bool) -> tuple[Sample, CodedSample, Training]:
        """Return the rows of positive weight, their numbers, and those of them that are no copies."""
        self.__dict__.pop("groups_", None)  # so that a fit which fails leaves no mixture of two models
        self._check_settings()
        sample = self._read_sample(given)
        coded = CodedSample.of(sample, self.n_bins, given.group_probabilities, classes=is_classifier(self))
        self._labels = getattr(sample.X, "columns", None)
        learner = self.estimator.estimator if self._is_frozen() else self.estimator
        table, repeats = self._clean(sample, keep_prose=learner is not None and reads_words(learner))
        return sample, coded, Training.of(sample, coded, table, repeats, self.random_state, every_row)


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
