"""The base of the estimators that adjust a learner's predictions by the probability of each group."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._stored import SavedWithoutRows
from hgr_plugins._utils import check_choice, check_count, check_flag
from hgr_plugins.fairness._base import FitArguments
from hgr_plugins.fairness._coded_sample import Training
from hgr_plugins.fairness._posteriors._cross_fitting import Fitting
from hgr_plugins.fairness._posteriors._folds import default_folds, held_out_masks
from hgr_plugins.fairness._posteriors._frozen import refuse_frozen_parts
from hgr_plugins.fairness._posteriors._inputs import EncodesForLearners
from hgr_plugins.fairness._posteriors._inspection import check_learner, is_small_forest, parts_with_rows
from hgr_plugins.fairness._posteriors._models import Predictor

_Self = TypeVar("_Self", bound="BasePostProcessor")
MISSING_ATTRIBUTE = ("raise", "infer")


class BasePostProcessor(SavedWithoutRows, EncodesForLearners):
    """A fit leaves ``_model``, which predicts, and ``_frontier``, which holds the out-of-fold rows."""

    __metadata_request__fit = {"sensitive_features": True, "group_probabilities": True, "subjects": True}
    n_folds: int | None
    n_jobs: int | None
    verbose: bool
    _model: Any
    _frontier: Any
    _is_deployable = False

    def fit(
        self: _Self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        subjects: Any = None,
        group_probabilities: Any = None,
        **fit_params: Any,
    ) -> _Self:
        """Fit the models and choose the rule.

        Parameters
        ----------
        X : DataFrame, array or sparse matrix of shape (n_rows, n_features)
            It may hold text, categories and missing values.
        y : array-like of shape (n_rows,)
            The true labels, or the values to predict.
        sensitive_features : array-like of shape (n_rows,) or (n_rows, n_attributes), optional
            Several attributes are crossed. Without it, the fit warns and is unconstrained.
        sample_weight : array-like of shape (n_rows,), optional
            Weights count in the accuracy and in the gap alike.
        subjects : array-like of shape (n_rows,), optional
            Whose row each is. A subject's rows stay in one fold, and count once as evidence.
        group_probabilities : array-like of shape (n_rows, n_groups), optional
            In place of ``sensitive_features``. The gap is then estimated by regression on them.
        **fit_params
            For every fit of your learner, such as an ``eval_set``, which is encoded as X is.
        """
        given = FitArguments(X, y, sensitive_features, sample_weight, subjects, group_probabilities)
        self._fit(given, fit_params, every_row=False)
        return self

    def fit_predict(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        subjects: Any = None,
        group_probabilities: Any = None,
        **fit_params: Any,
    ) -> np.ndarray:
        """Fit, and return the out-of-fold predictions of these rows, for which ``gap_`` holds.

        It does not hold for ``predict`` on the training rows, since the models have seen their labels.
        """
        given = FitArguments(X, y, sensitive_features, sample_weight, subjects, group_probabilities)
        return self._fit_out_of_fold(given, fit_params, self._out_of_fold, self.predict)

    def _fit_out_of_fold(
        self, given: FitArguments, fit_params: dict[str, Any], of_rows: Callable, of_others: Callable
    ) -> Any:
        """Fit, and return ``of_rows()`` for the rows of the fit, and ``of_others(X)`` for the rest."""
        if self.n_folds == 1:
            raise ValueError(
                "fit_predict must hold out every row, and n_folds=1 does not. Pass n_folds=2 or more."
            )
        kept, training = self._fit(given, fit_params, every_row=True)
        return training.for_all_rows(of_rows(), kept, lambda: of_others(given.X))

    def deployable(self: _Self) -> _Self:
        """Return a copy that predicts the same, and holds only what prediction needs.

        It has no ``at`` or ``frontier_``, and nothing of the training rows. A learner that itself stores
        rows, as nearest neighbours and kernel methods do, is refused.
        """
        check_is_fitted(self, "groups_")
        small = copy.copy(self)
        small._frontier, small._is_deployable = None, True
        if self._is_deployable:
            return small
        of_target, of_group = self._learners()
        kinds = [name for one in (*of_target, *of_group) for name in parts_with_rows(one.fitted, one.n_rows)]
        kinds += parts_with_rows(self.estimator) if self._frozen else []
        if kinds:
            raise ValueError(
                f"estimator holds training rows in its fitted {kinds[0]}, so no copy of this model is "
                "free of them. Use a learner that stores none, such as boosting or a linear model."
            )
        return small

    def _without_rows(self) -> dict[str, Any]:
        if getattr(self, "_frontier", None) is None:
            return {}
        # A fit that failed has left rows, and nothing worth saving.
        return {"_frontier": self._saved_frontier() if hasattr(self, "groups_") else None}

    def _saved_frontier(self) -> Any:
        return self._frontier.without_rows()

    def _fit_models(self, training: Training, fit_params: dict[str, Any], n_given: int) -> None:
        """Fit the models, and choose the rule."""
        raise NotImplementedError

    def _out_of_fold(self) -> np.ndarray:
        raise NotImplementedError

    def _learners(self) -> tuple[list[Predictor], list[Predictor]]:
        """Return the fits to y, and those to the groups."""
        raise NotImplementedError

    def _fit(self, given: FitArguments, fit_params: dict[str, Any], every_row: bool) -> tuple[Any, Training]:
        """Fit, holding out ``every_row`` or not. Return which rows have weight, and those rows."""
        sample, _, training = self._start_fit(given, every_row)
        if self._is_frozen():
            training = training._replace(as_given=self._cleaner.with_usual_spellings(given.X))
        coded = training.sample
        self._model = self._frontier = None
        self._fit_models(training, fit_params, len(sample.kept))
        self._describe(sample, coded)
        self._group_names, self._is_deployable = coded.grouping.values(), False
        self.n_copies_ = training.n_copies
        return sample.kept, training

    def _fitted_frontier(self) -> Any:
        """Return the frontier, which is None after a fit to one group. Raise for a deployable model."""
        check_is_fitted(self, "groups_")
        if self._is_deployable:
            raise AttributeError(
                "A deployable model holds no training rows. Use the one that it was made from."
            )
        return self._frontier

    def _check_changes(self, changes: dict[str, Any], changeable: tuple[str, ...]) -> None:
        """Refuse the keywords of ``at`` that would need a new fit."""
        if fixed := sorted(changes.keys() - (self.get_params(deep=False).keys() & changeable)):
            raise TypeError(f"at() cannot change {fixed[0]!r}. If that is a setting, it takes a new fit.")

    def _check_settings(self) -> None:
        check_choice(self.missing_attribute, "missing_attribute", MISSING_ATTRIBUTE)
        check_flag(self.keep_rows, "keep_rows")
        if self.encode not in ("auto", True, False):
            raise ValueError(f"encode must be 'auto', True or False; got {self.encode!r}.")
        if self.n_folds is not None:
            check_count(self.n_folds, "n_folds", 1)
        if self.estimator is not None:
            check_learner(self.estimator, classifier=is_classifier(self))
        if is_classifier(self) and self._learner() is not None:
            refuse_frozen_parts(self.estimator)

    def _fitting(self, training: Training) -> Fitting:
        """Split the rows into folds."""
        noisy = self._learner() is not None and is_small_forest(self._learner())
        n_folds = self.n_folds or default_folds(training.sample, self._is_frozen(), noisy, training.every_row)
        masks = held_out_masks(training.sample, n_folds, training.random)
        return Fitting(training.sample.weights, masks, training.random, self.n_jobs, self.verbose)
