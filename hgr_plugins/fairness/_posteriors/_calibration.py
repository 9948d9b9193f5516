"""Calibrate a learner's probabilities on rows that it has not seen."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from scipy.stats import chi2
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from hgr_plugins._utils import Codes, Floats
from hgr_plugins.fairness._posteriors._frozen import as_probabilities

# The first three are small guards, not tuned. Halved or doubled, the last two changed nothing.
_FLOOR = 1e-5  # keeps the logarithm finite where a learner is certain
_LEAST_SLOPE = 1e-3  # a positive slope keeps the learner's ranking, and so its monotone columns
_SHIFT_RIDGE = 0.01  # keeps the shift of a class with one row finite
_LEVEL = 0.01  # the conventional p-value below which a frozen model counts as not calibrated


def logarithms(probabilities: Floats) -> Floats:
    return np.log(probabilities + _FLOOR)


def calibrated(calibration: Any, scores: Floats) -> Floats:
    """Apply a calibration to logarithms. On one row, its ``predict_proba`` would mostly check input."""
    return as_probabilities(_centred(scores) @ calibration.coef_.T + calibration.intercept_)


def full_calibration(scores: Floats, y: Codes, weights: Floats) -> LogisticRegression:
    """Let each class's probability depend on the scores of all classes."""
    # The rule's gap is counted after this, so a rough calibration is nothing that a user must act on.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return LogisticRegression(max_iter=500).fit(_centred(scores), y, weights / weights.mean())


class Scaling(NamedTuple):
    """One slope for all classes, and a shift for each. The shifts give the learner's own trade-off."""

    slope: float
    intercept_: Floats
    pvalue: float  # for the hypothesis that the scores were calibrated already

    @classmethod
    def fit(cls, scores: Floats, y: Codes, weights: Floats) -> "Scaling":
        """``y`` numbers the columns of ``scores``."""
        scores, weights, own = _centred(scores), weights / weights.mean(), np.eye(scores.shape[1])[y]

        def loss(point: Floats) -> tuple[float, Floats]:
            logs = log_softmax(point[0] * scores + point[1:], axis=1)
            errors, pull = weights[:, None] * (np.exp(logs) - own), ridge * (point - start)
            gradient = np.r_[np.sum(errors * scores), errors.sum(axis=0)] + pull
            value = pull @ (point - start) / 2 - weights @ logs[np.arange(len(y)), y]
            return value / len(y), gradient / len(y)

        start = np.eye(1 + scores.shape[1])[0]
        ridge = np.maximum(start, _SHIFT_RIDGE)
        bounds = [(_LEAST_SLOPE, None)] + [(None, None)] * scores.shape[1]
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-9)
        gain = 2 * len(y) * (loss(start)[0] - best.fun)
        return cls(best.x[0], best.x[1:], float(chi2.sf(gain, scores.shape[1])))

    @property
    def coef_(self) -> Floats:
        return self.slope * np.eye(len(self.intercept_))

    @property
    def class_weights(self) -> Floats:
        """The weights under which the calibrated probabilities give the learner's own decisions."""
        return np.exp(-self.intercept_)


def calibrate_frozen(probabilities: Floats, y: Codes, weights: Floats) -> tuple[Scaling | None, Floats, Any]:
    """Return a frozen model's scaling, its calibrated probabilities, and its own class weights.

    There is no scaling unless these rows show that its probabilities are off.
    """
    scores = logarithms(probabilities)
    scaling = Scaling.fit(scores, y, weights)
    if scaling.pvalue >= _LEVEL:
        return None, probabilities, np.ones(scores.shape[1])
    return scaling, calibrated(scaling, scores), scaling.class_weights


def _centred(scores: Floats) -> Floats:
    return scores - scores.mean(axis=1, keepdims=True)
