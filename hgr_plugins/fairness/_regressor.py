"""Fair regression and risk scores, for any table and any base learner."""

import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import _safe_indexing

from hgr_plugins._input.cleaning import hide_columns
from hgr_plugins._input.columns import as_column, as_numbers
from hgr_plugins._input.labels import ScoresAnyLabels
from hgr_plugins._input.variable import DEFAULT_BINS
from hgr_plugins._utils import Codes, Floats, Kinds, check_share
from hgr_plugins.core import ConfidenceInterval
from hgr_plugins.fairness._coded_sample import CodedSample, Training
from hgr_plugins.fairness._membership import check_missing_at_random
from hgr_plugins.fairness._policy._comparisons import Partition, partitions
from hgr_plugins.fairness._posteriors._cross_fitting import Fitting, where_rows_repeat
from hgr_plugins.fairness._posteriors._folds import held_out_masks
from hgr_plugins.fairness._posteriors._memorised import refuse_memorised_rows
from hgr_plugins.fairness._posteriors._models import Predictor
from hgr_plugins.fairness._posteriors._posteriors import Posteriors, fit_groups
from hgr_plugins.fairness._posteriors._regression import FrozenScores, Regression, Response
from hgr_plugins.fairness._postprocessor import BasePostProcessor
from hgr_plugins.fairness._rules._score_frontier import SCORE_MEASURES, ScoreFrontier, ScoreRows

_SINGLE_FOLDS = 3  # the most at which each row is held out from just one model
# The share of rows with one score, from which ties are allowed for. A rule of thumb; 0.01 to 0.04 do alike.
_TIED = 0.02
_GROUPING = ("intersections", "min_group_size")


@dataclass(eq=False, repr=False)
class FairRegressor(ScoresAnyLabels, RegressorMixin, BasePostProcessor):
    """The predictions of least squared error whose distributions differ between groups by at most a bound.

    The gap is the largest Kolmogorov–Smirnov distance between two groups' predictions, so whatever threshold
    is applied to them later, the shares selected differ by no more. With y in {0, 1} they are a risk score.
    Each prediction is moved by the posterior of the group, and the attribute is not needed for that. One fit
    holds every trade-off: see ``frontier_`` and ``at``.

    Parameters
    ----------
    estimator : regressor, optional
        Any scikit-learn regressor, or for a y of two values any classifier; by default histogram gradient
        boosting, which always learns the groups. It is cloned, never changed. A ``FrozenEstimator`` is not
        fitted again, and gets X as you give it; use rows that it has not seen.
    max_gap : float, default=0.05
        The bound on the distance. One that the estimator meets already leaves its predictions as they are.
    pos_label : label, optional
        For a y of two classes, the one whose risk is predicted. Text labels need it.
    random_state, sensitive_type, n_bins, n_folds, n_jobs, encode, verbose, drop_prot_attr, keep_rows
        As in ``FairClassifier``.
    intersections, min_group_size, missing_attribute, adjustment_excludes
        As in ``FairClassifier``.

    Attributes
    ----------
    frontier_ : DataFrame
        A row for each of some twenty values of ``max_gap``, measured on out-of-fold rows: ``gap`` and
        ``mse``, with their 95% intervals (``_low``, ``_high``). It is empty when there is only one group.
    gap_ : float
        The out-of-fold distance of the rule in use, between the groups that hold the stated bound. If your
        learner overfits little but changes much between fits, as a shallow tree does, the distance is counted
        on the final model's own scores.
    gap_interval_, dropped_columns_, merged_spellings_, n_copies_, groups_, n_features_in_, feature_names_in_
        As in ``FairClassifier``.

    Warns
    -----
    ConstantModelWarning
        When many rows get one prediction, or the rule is no better than a constant one.
    UnsuitableDataWarning
        When y is constant or heavy-tailed.

    References
    ----------
    - Agarwal, Dudík and Wu (2019). Fair Regression: Quantitative Definitions and Reduction-based Algorithms.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> from hgr_plugins.fairness import FairRegressor
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = FairRegressor(Ridge(), max_gap=0.05).fit(X, y, sensitive_features=X["sex"])
    >>> model.gap_ <= 0.05 < model.at(max_gap=1).gap_
    True
    """

    estimator: BaseEstimator | None = None
    _: KW_ONLY
    max_gap: float = 0.05
    random_state: Any = 0
    sensitive_type: Kinds = None
    n_bins: int = DEFAULT_BINS
    n_folds: int | None = None
    n_jobs: int | None = None
    encode: bool | str = "auto"
    intersections: bool = True
    min_group_size: float = 0
    missing_attribute: str = "raise"
    adjustment_excludes: Any = None
    verbose: bool = False
    pos_label: Any = None
    drop_prot_attr: bool = True
    keep_rows: bool = False

    def predict(self, X: Any) -> Floats:
        """Return each row's prediction. This is deterministic, and needs no protected attribute."""
        table = self._read(X)
        inputs = self._inputs(table)
        if self._frozen:
            scores = self._frozen.predict(self._cleaner.with_usual_spellings(X), table.shape[0])
        else:
            scores = self._model.scores(inputs[0])
        return scores if self._rule is None else self._rule.apply(scores, self._model.groups(inputs[1]))

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """Return R², for y in any form that ``fit`` takes."""
        numbers = y if self._classes is None else self._as_numbers(as_column(y, "y"))
        return super().score(X, numbers, sample_weight)

    def at(self, **changes: Any) -> "FairRegressor":
        """Return the regressor for another ``max_gap``, ``intersections`` or ``min_group_size``.

        Nothing is fitted again, and this one is unchanged. A model that was saved without its rows has the
        rules for round values of ``max_gap``, and takes the next tighter one for any other.
        """
        frontier = self._fitted_frontier()
        self._check_changes(changes, ("max_gap", *_GROUPING))
        if not changes:
            raise ValueError("at() needs max_gap, intersections or min_group_size.")
        other = copy.copy(self).set_params(**changes)
        if frontier and changes.keys() & _GROUPING:
            other._frontier = frontier.regrouped(other._partitions, self.verbose)
        other._choose()
        return other

    @property
    def frontier_(self) -> pd.DataFrame:
        if self._fitted_frontier() is None:
            return pd.DataFrame(columns=["max_gap", *SCORE_MEASURES], dtype=float)
        return self._frontier.table(self._bound)

    @property
    def gap_interval_(self) -> ConfidenceInterval:
        if self._fitted_frontier() is None:
            return ConfidenceInterval(0.0, 0.0)
        measures = self._frontier.measured(self._bound)[1]
        return ConfidenceInterval(measures["gap_low"], measures["gap_high"])

    def _saved_frontier(self) -> Any:
        return self._frontier.without_rows(self._bound)

    def _fit_models(self, training: Training, fit_params: dict[str, Any], n_given: int) -> None:
        sample, learner = training.sample, self._learner()
        check_share(self.max_gap, "max_gap", "both")
        parts = self._partitions(sample)
        response = Response.read(training.y, sample.weights, self.estimator, self.pos_label)
        self._frozen = FrozenScores(self.estimator, response) if self._is_frozen() else None
        X, parameters = self._fit_encoder(training, fit_params, n_given)
        self._model, fitting, task = Regression(), self._fitting(training), (X, response, learner, parameters)
        if sample.n_groups > 1 or training.every_row:
            if self._frozen:
                scores = self._frozen.predict(training.as_given, n_given)[training.positions]
                refuse_memorised_rows(training.X, response.values[:, None], scores[:, None])
                scores, held_out = scores[fitting.counted], None
            else:
                scores, held_out = self._model.cross_fit(*task, self._fitting_of_target(fitting, training))
            self._fit_group_encoder(training, None if self._frozen else self._model.of_target[0].fitted)
            rows = self._fit_groups(training, response.values, scores, fitting)
            self._frontier = ScoreFrontier(rows._replace(held_out=held_out), parts, self.verbose)
        elif not self._frozen:
            self._model.fit_plain(*task, fitting)
        is_risk = response.labels.dtype.kind == "U" or self.pos_label is not None
        self._classes = response.labels.tolist() if is_risk else None
        self._choose()

    def _out_of_fold(self) -> Floats:
        return self._frontier.out_of_fold(self._bound)

    def _learners(self) -> tuple[list[Predictor], list[Predictor]]:
        of_group = self._model.of_group
        return self._model.of_target, of_group.models(given=True)[1] if of_group else []

    def _as_numbers(self, y: pd.Series) -> Floats:
        """Read y on the scale of the predictions."""
        if self._classes is None:
            return as_numbers(y)
        if not y.isin(self._classes).all():
            raise ValueError(
                f"y must hold the classes of the fit, {self._classes}; got {y.unique()[:5].tolist()}."
            )
        return (y == self._classes[1]).to_numpy(float)

    def _partitions(self, sample: CodedSample) -> list[Partition]:
        return partitions(sample.group_table, sample.group_rows, self.intersections, self.min_group_size)

    def _fitting_of_target(self, fitting: Fitting, training: Training) -> Fitting:
        """A user's learner is used as one model, so its out-of-fold scores must not be means of several."""
        if self._learner() is None or len(fitting.masks) <= _SINGLE_FOLDS:
            return fitting
        masks = held_out_masks(training.sample, _SINGLE_FOLDS, training.random)
        return Fitting(fitting.weights, masks, training.random, self.n_jobs, self.verbose)

    def _fit_groups(self, training: Training, y: Floats, scores: Floats, fitting: Fitting) -> ScoreRows:
        """Fit the models of the group, and return the counted rows, whose ``scores`` these are."""
        X, counted = self._group_inputs(training.X), training.sample.subset(fitting.counted)
        ensembles, (posteriors,) = fit_groups(X, training.sample, fitting, by_class=False)
        self._model.of_group = Posteriors(ensembles)
        check_missing_at_random(np.c_[posteriors, scores], counted.known)

        def in_use(positions: Codes) -> Floats:
            return self._model.groups(_safe_indexing(X, np.flatnonzero(fitting.counted)[positions]))

        visible = hide_columns(training.X, self._hidden_columns)
        deployed = where_rows_repeat(_safe_indexing(visible, fitting.counted), in_use)
        if deployed is not None:
            posteriors, deployed = deployed, None
        elif np.unique(scores, return_counts=True)[1].max() > _TIED * len(scores) + 1:
            deployed = in_use(np.arange(len(scores)))
        return ScoreRows(y[fitting.counted], scores, posteriors, counted, deployed)

    def _choose(self) -> None:
        """Set the rule for ``max_gap``, and its ``gap_``."""
        self._bound = check_share(self.max_gap, "max_gap", "both")
        self._rule: Any = None
        self.gap_ = 0.0
        if self._frontier:
            self._rule, measures = self._frontier.checked(self._bound)
            self.gap_ = measures["gap"]
