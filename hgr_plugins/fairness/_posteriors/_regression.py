"""Estimate E[y | x] with any regressor, or for a y of two values with any classifier."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import ks_2samp
from sklearn.base import BaseEstimator, is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator

from hgr_plugins._input.columns import is_time
from hgr_plugins._input.labels import read_classes
from hgr_plugins._utils import Codes, Floats, warn
from hgr_plugins.exceptions import UnsuitableDataWarning
from hgr_plugins.fairness._policy._policy import find_positive
from hgr_plugins.fairness._posteriors._cross_fitting import Fitting, overfitting
from hgr_plugins.fairness._posteriors._frozen import FrozenClasses, check_frozen
from hgr_plugins.fairness._posteriors._learners import FitParameters, default_learner
from hgr_plugins.fairness._posteriors._models import Model, Predictor, Target, fit_learner, plain_fit
from hgr_plugins.fairness._posteriors._posteriors import Posteriors

# Rules of thumb. The first two only decide a warning.
_EXTREME = 0.001  # of the rows; y is heavy-tailed if they hold most of its variance
_ENOUGH_FOR_A_TAIL = 100  # rows
_FEW_SCORES = 0.05  # distinct scores for each row, below which a model is stepped, as a tree is
# See ``_strays``. Without that check, a tree of depth 6 on Adult had a gap of .12 on new rows for a bound of
# .05. The distance is 0.1 to 0.2 of the overfitting for boosting and neighbours, and above 0.3 for trees.
# Halved or doubled, these and _FEW_SCORES moved the gap by up to .012.
_MOST_OVERFITTING, _DISTANCE_FROM_OVERFITTING = 0.15, 0.3


class Response(NamedTuple):
    """The distinct values of y, sorted or with ``pos_label`` last: as the user gave them, and as numbers."""

    codes: Codes
    labels: np.ndarray
    levels: Floats

    @classmethod
    def read(
        cls, y: pd.Series, weights: Floats, estimator: BaseEstimator | None, pos_label: Any
    ) -> "Response":
        if is_time(y):
            raise ValueError("y holds times, but must hold numbers. Give them in a unit, such as days.")
        values = y.astype(object).infer_objects() if y.dtype.kind == "O" else y
        is_text = values.dtype.kind == "O"
        if is_text and values.nunique() != 2:
            raise ValueError(
                "Unknown label type: y must hold numbers, or two classes for a risk score; got "
                f"{values.unique()[:5].tolist()}."
            )
        array = read_classes(values) if is_text else np.asarray(values)
        labels, codes = np.unique(array, return_inverse=True)
        levels: Any = None if is_text else labels.astype(float)
        if is_text or pos_label is not None:
            if len(labels) != 2:
                raise ValueError(f"pos_label is for a y of two classes, but y takes {len(labels)} values.")
            if not find_positive(pos_label, labels.tolist(), ["A risk score"]):
                labels, codes = labels[::-1], 1 - codes
            levels = np.arange(2.0)
        if estimator is not None and is_classifier(estimator) and len(labels) != 2:
            raise ValueError(f"estimator is a classifier, so y must take two values; it takes {len(labels)}.")
        response = cls(codes, labels, levels)
        if len(labels) == 1:
            warn(f"y is {levels[0]:g} in every row, so there is nothing to predict.", UnsuitableDataWarning)
        elif len(labels) > 2 and len(y) >= _ENOUGH_FOR_A_TAIL:
            response._warn_if_heavy_tailed(weights)
        return response

    @property
    def values(self) -> Floats:
        return self.levels[self.codes]

    def moments(self, weights: Floats) -> tuple[float, float]:
        """Return the mean, and the standard deviation or 1. Neither overflows."""
        unit = np.abs(self.levels).max() or 1.0
        mean = np.average(self.values / unit, weights=weights)
        deviation = np.sqrt(np.average((self.values / unit - mean) ** 2, weights=weights))
        return mean * unit, deviation * unit or 1.0

    def _warn_if_heavy_tailed(self, weights: Floats) -> None:
        mean, deviation = self.moments(weights)
        shares = np.sort(weights * ((self.values - mean) / deviation) ** 2) / weights.sum()
        few = int(np.ceil(_EXTREME * len(shares)))
        if (held := shares[-few:].sum()) > 0.5:
            warn(
                f"y is heavy-tailed: {few} row(s) hold {held:.0%} of its variance. They decide the squared "
                "error, and the groups' mean predictions can differ widely within max_gap. Fit its "
                "logarithm.",
                UnsuitableDataWarning,
            )


class RiskModel(Model):
    """One fit of a classifier, whose score is the probability of the second class."""

    def scores(self, X: Any) -> Floats:
        return self.probabilities(X)[:, 1:]


class RegressionModel(Predictor):
    """One fit of a regressor."""

    def __init__(
        self, target: Target, X: Any, weights: Floats, seed: int, held_out: np.ndarray | None = None
    ) -> None:
        held_out = ~target.rows if held_out is None else held_out
        default = default_learner(len(weights), HistGradientBoostingRegressor)
        y = target.labels[target.codes]
        self.fitted = fit_learner(target, default, X, y, weights, (~held_out, held_out), seed)
        self.n_rows = int((~held_out).sum())

    def scores(self, X: Any) -> Floats:
        return _as_scores(self.fitted.predict(X), X.shape[0])[:, None]


def _as_scores(predicted: Any, n_rows: int) -> Floats:
    """Check that a learner has predicted one finite number for each row."""
    scores = np.asarray(predicted, dtype=float).ravel()
    if len(scores) != n_rows or not np.isfinite(scores).all():
        raise ValueError(
            f"estimator must predict one finite number for each of the {n_rows} rows; it gave the shape "
            f"{np.shape(predicted)}, with {(~np.isfinite(scores)).sum()} missing or infinite."
        )
    return scores


def _strays(in_use: Floats, out_of_fold: Floats, y: Floats) -> bool:
    """Tell whether two models' scores are distributed more differently than chance and overfitting explain.

    With much overfitting, no score on a seen row says anything about new ones.
    """
    overfit = overfitting(in_use, out_of_fold, y)
    explained = max(len(y) ** -0.5, _DISTANCE_FROM_OVERFITTING * overfit)
    return overfit < _MOST_OVERFITTING and ks_2samp(in_use, out_of_fold, method="asymp").statistic > explained


class FrozenScores:
    """A model that the user has fitted already. A classifier gives the mean of its two classes."""

    def __init__(self, model: FrozenEstimator, response: Response) -> None:
        check_frozen(model)
        self.model = model
        self.classes = None
        if is_classifier(model):
            self.classes = FrozenClasses(model, response.labels), response.levels

    def predict(self, X: Any, n_rows: int) -> Floats:
        if self.classes is None:
            return _as_scores(self.model.predict(X), n_rows)
        return _as_scores(self.classes[0].probabilities(X) @ self.classes[1], n_rows)


class Regression:
    """The models of y, whose mean is rescaled to its units, and those of the group. Either may be absent."""

    def __init__(self) -> None:
        self.of_target: list[Any] = []
        self.of_group: Posteriors | None = None
        self.offset, self.scale = 0.0, 1.0

    def scores(self, X: Any) -> Floats:
        return self.offset + self.scale * np.mean([model.scores(X)[:, 0] for model in self.of_target], axis=0)

    def groups(self, X: Any) -> Floats:
        assert self.of_group
        return self.of_group.probabilities((None, X), np.ones((X.shape[0], 1)))

    def fit_plain(
        self, X: Any, response: Response, learner: Any, parameters: FitParameters, fitting: Fitting
    ) -> None:
        """Fit y once, on all rows."""
        kind, target = self._task(response, learner, parameters, fitting.weights)
        self.of_target = [plain_fit(kind, target, X, fitting.weights, fitting.seed)]

    def cross_fit(
        self, X: Any, response: Response, learner: Any, parameters: FitParameters, fitting: Fitting
    ) -> tuple[Floats, Floats | None]:
        """Fit y. Return the counted rows' scores on which to choose a rule, and any other, out-of-fold ones.

        A user's learner is then fitted to all rows, so that a loose bound gives its own predictions. The rule
        is chosen out of fold, unless that model's scores are distributed unlike the folds', as a shallow
        tree's are. A rule that is chosen on the folds' scores would then have another gap in use.
        """
        kind, target = self._task(response, learner, parameters, fitting.weights)
        self.of_target, held_out = next(fitting.run([(kind, target, X)]))
        scores = self.offset + self.scale * held_out[:, 0]
        stepped = len(np.unique(scores)) < _FEW_SCORES * len(scores)
        if len(fitting.masks) == 1 or (learner is None and not stepped):
            return scores, None
        if learner is not None:
            self.fit_plain(X, response, learner, parameters, fitting)
        in_use = self.scores(X)
        return (in_use, scores) if _strays(in_use, scores, response.values) else (scores, None)

    def _task(
        self, response: Response, learner: Any, parameters: FitParameters, weights: Floats
    ) -> tuple[Any, Target]:
        """Return the kind of model and its target, and note how its scores turn into the units of y."""
        kind: Any = RegressionModel
        labels = response.levels
        is_risk = len(labels) == 2 if learner is None else is_classifier(learner)
        if is_risk:
            kind, self.offset, self.scale, labels = RiskModel, labels[0], np.ptp(labels), response.labels
        elif learner is None:
            self.offset, self.scale = response.moments(weights)  # early stopping has a fixed tolerance
            labels = (labels - self.offset) / self.scale
        return kind, Target(learner, response.codes, labels, np.ones(len(weights), dtype=bool), parameters)
