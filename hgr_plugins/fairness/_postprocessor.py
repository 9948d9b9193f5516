"""What the estimators share that adjust a learner's predictions by the posterior of the group."""

import copy
import inspect
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from hgr_plugins._utils.sample import Sample, read_fit
from hgr_plugins._utils.settings import check_choice, check_count
from hgr_plugins._utils.tables import TableEncoder, as_table
from hgr_plugins._utils.warn import warn
from hgr_plugins.fairness._base import BaseFairEstimator
from hgr_plugins.fairness._blanks import Blanks, blanked, read_blanks
from hgr_plugins.fairness._cohort import Cohort
from hgr_plugins.fairness._folds import default_folds, held_out_masks
from hgr_plugins.fairness._frozen import refuse_frozen_parts
from hgr_plugins.fairness._learners import encoder_for, keeps_rows, reads_raw_tables
from hgr_plugins.fairness._posteriors import Fitting

_Self = TypeVar("_Self", bound="BasePostProcessor")
MISSING_ATTRIBUTE = ("raise", "infer")


def fill_in_defaults(model: object, state: dict[str, Any]) -> None:
    """Give a stored model the default of each setting that has been added since it was written."""
    settings = inspect.signature(type(model)).parameters.values()
    vars(model).update({one.name: one.default for one in settings if one.name not in state})


class BasePostProcessor(BaseFairEstimator):
    """A fit leaves ``_model``, which predicts, and ``_frontier``, which holds the out-of-fold rows."""

    __metadata_request__fit = {"sensitive_features": True, "group_probabilities": True}
    estimator: BaseEstimator | None
    n_bins: int
    n_folds: int | None
    n_jobs: int | None
    encode: bool | str
    missing_attribute: str
    adjustment_excludes: Any
    verbose: bool
    _model: Any
    _frontier: Any
    _frozen: Any
    _is_deployable = False

    def deployable(self: _Self) -> _Self:
        """Return a small copy that predicts the same, and holds no training row's label, group or posterior.

        It has no ``at`` or ``frontier_``. Histogram boosting is repacked to answer a few rows quickly.
        """
        check_is_fitted(self, "groups_")
        small = copy.copy(self)
        small._frontier, small._is_deployable = None, True
        if self._is_deployable or self._model is None:
            return small
        small._model = copy.deepcopy(self._model)
        if kinds := sorted(
            {name for one in (self.estimator, *self._model.fitted_learners()) for name in keeps_rows(one)}
        ):
            warn(f"A fitted {kinds[0]} holds training rows itself, so the deployable model holds them too.")
        if self._encoder and self._encoder.native and self._group_encoder is self._encoder:
            small._encoder = small._group_encoder = self._encoder.for_arrays()
            small._model.pack()
        return small

    def _training_rows(self) -> Any:
        """Return the frontier, for what cannot be done without it."""
        check_is_fitted(self, "groups_")
        if self._is_deployable:
            raise AttributeError(
                "A deployable model holds no training rows. Use the one that it was made from."
            )
        return self._frontier

    def _check_changes(self, changes: dict[str, Any], changeable: tuple[str, ...]) -> None:
        if fixed := sorted(changes.keys() - (self.get_params(deep=False).keys() & changeable)):
            raise TypeError(f"at() cannot change {fixed[0]!r}. If that is a setting, it takes a new fit.")

    def _read_rows(
        self,
        X: Any,
        y: Any,
        sensitive_features: Any,
        sample_weight: Any,
        group_probabilities: Any,
        **how: Any,
    ) -> tuple[Sample, Cohort]:
        self.__dict__.pop("groups_", None)  # so that a fit which fails leaves no mixture of two models
        self._check_estimator()
        infers = check_choice(self.missing_attribute, "missing_attribute", MISSING_ATTRIBUTE) == "infer"
        how = {"read_X": self._as_table, "partly_known": infers, **how}
        sample = read_fit(X, y, sensitive_features, sample_weight, self.sensitive_type, **how)
        return sample, Cohort.of(sample, self.n_bins, group_probabilities, classes=is_classifier(self))

    def _describe(self, sample: Sample, cohort: Cohort) -> None:
        super()._describe(sample, cohort)
        self._group_names, self._is_deployable = cohort.grouping.values(), False

    def _check_estimator(self) -> None:
        if self.encode not in ("auto", True, False):
            raise ValueError(f"encode must be 'auto', True or False; got {self.encode!r}.")
        if self.n_folds is not None:
            check_count(self.n_folds, "n_folds", 1)
        if self.estimator is not None and (
            not isinstance(self.estimator, BaseEstimator)
            or (is_classifier(self) and is_regressor(self.estimator))
        ):
            kind = "classifier" if is_classifier(self) else "regressor"
            raise ValueError(
                f"estimator must be an instance of a scikit-learn {kind}; got {self.estimator!r}."
            )
        if is_classifier(self) and self._learner() is not None:
            refuse_frozen_parts(self.estimator)

    def _learner(self) -> BaseEstimator | None:
        """Return what there is to train. None stands for the default learner."""
        return None if isinstance(self.estimator, FrozenEstimator) else self.estimator

    def _as_table(self, X: Any) -> Any:
        learner = self._learner()
        return as_table(X, keep_sparse=learner is not None and get_tags(learner).input_tags.sparse)

    def _fit_encoders(self, X: Any, groups_by_default: bool) -> None:
        """Make the encoder of the learner, and another if the default learner of the groups needs one."""
        learner = self._learner()
        self._blanks: Blanks = read_blanks(self._excluded(), X)
        encodes = learner is None or (not reads_raw_tables(learner) if self.encode == "auto" else self.encode)
        self._encoder = encoder_for(learner, X) if encodes and isinstance(X, pd.DataFrame) else None
        shared = not groups_by_default or (self._encoder and self._encoder.native)
        self._group_encoder = self._encoder if shared else encoder_for(None, as_table(X))

    def _excluded(self) -> list[Any]:
        names = self.adjustment_excludes
        return [] if names is None else list(names) if is_list_like(names) else [names]

    def _inputs(self, X: Any) -> tuple[Any, Any]:
        """Return the table as the models of the target read it, and as those of the group do."""
        rows = _encoded(self._encoder, X)
        return (
            rows,
            rows if not self._blanks and self._group_encoder is self._encoder else self._group_inputs(X),
        )

    def _group_inputs(self, X: Any) -> Any:
        return _encoded(self._group_encoder, blanked(X, self._blanks) if self._blanks else X)

    def _fitting(self, cohort: Cohort, random: np.random.RandomState) -> Fitting:
        n_folds = self.n_folds or default_folds(cohort, isinstance(self.estimator, FrozenEstimator))
        masks = held_out_masks(cohort, n_folds, random)
        return Fitting(cohort.weights, masks, random, self.n_jobs, self.verbose)


def _encoded(encoder: TableEncoder | None, X: Any) -> Any:
    return X if encoder is None else encoder.transform(X if isinstance(X, pd.DataFrame) else as_table(X))
