"""A ridge logistic head that leaves to an offset what the cue says about the class."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax

from hgr_plugins._input.features import indicators, principal_axes
from hgr_plugins._utils import Codes, Floats, count_table, joint_codes
from hgr_plugins.shortcuts._cells import Cells
from hgr_plugins.shortcuts._sample import FeatureSample

_MIN_GAIN = 2  # in log-likelihood; chance gives that much about once in forty fits
# The rest are rules of thumb. Halved or doubled, _DEPENDENCE moved accuracy by up to 2.2 points, and the
# others by one at most. These set how long the cross-validation of the ridge takes.
_RIDGES = 20 / np.sqrt(10) ** np.arange(12)  # for features of total variance one
_PATIENCE, _FOLDS, _TUNING_ROWS = 2, 5, 10_000
_DEPENDENCE = 0.5  # the weight of what the cue explains of the logits; it affects every fit with a cue
_PRIOR_ROWS = 4  # shrinks a small cell's rates of the cue towards those of its class
_SMALL_GROUP = 10  # a group of this many rows counts half in choosing the ridge


class LinearHead(NamedTuple):
    coef: Floats  # (features, classes)
    intercept: Floats
    is_informative: bool  # whether it adds to the offsets' log-likelihood on held-out rows


def class_offsets(y: Codes, domains: Codes, cues: Codes, weights: Floats, shape: tuple[int, int]) -> Floats:
    """Return log P(cue, class | domain) up to a constant. ``shape`` counts the domains and the classes."""
    counts = count_table((domains, cues, y), (shape[0], cues.max() + 1, shape[1]), weights)
    pooled, sizes = counts.sum(axis=0) + 0.5, counts.sum(axis=1, keepdims=True)
    rates = (counts + _PRIOR_ROWS * pooled / pooled.sum(axis=0)) / (sizes + _PRIOR_ROWS)
    return np.log(rates * (sizes + 0.5))


def log_shares(y: Codes, weights: Floats) -> Floats:
    return np.log(np.bincount(y, weights) / weights.sum())


def fit_head(sample: FeatureSample, domains: Codes, cues: Codes, kept: Any = slice(None)) -> LinearHead:
    """Fit to the ``kept`` rows, with a cross-validated ridge. Without a cue this is logistic regression."""
    x, y, weights, subjects = sample.x, sample.y, sample.weights, sample.subjects
    axes = principal_axes(x, weights)[1]
    table = class_offsets(y, domains, cues, weights, (domains.max() + 1, y.max() + 1))
    design = np.ones((len(x), axes.shape[1] + 1), np.float32)  # single precision, for speed
    design[:, :-1] = x @ axes
    rows = [part[kept] for part in (design, y, cues, table[domains, cues] * cues.any(), weights)]
    order = np.argsort(joint_codes(y, cues)[kept], kind="stable")[:: math.ceil(len(x) / _TUNING_ROWS)]
    people = np.arange(len(order)) if subjects is None else joint_codes(subjects[kept][order])
    ridge, sharpness, gain = _tune(people, *(part[order] for part in rows))
    coef = sharpness * _Likelihood(*rows).solve(ridge, 1e-6)
    shares = log_shares(y, weights) * cues.any()  # which the offsets took from the head
    return LinearHead(axes @ coef[:-1], coef[-1] + shares, bool(gain >= _MIN_GAIN))


class _Likelihood:
    """Log loss with offsets, plus the logits' sum of squares that the cue explains within classes."""

    def __init__(self, x: Floats, y: Codes, cues: Codes, offsets: Floats, weights: Floats) -> None:
        self.x, self.y, self.offsets, self.weights = x, y, offsets, weights
        values = indicators(cues)
        values -= Cells(y, np.zeros_like(y), weights).fitted(values)
        variances, axes = principal_axes(values, weights)
        self.leaks = ((values @ axes).T * weights) @ x / np.sqrt(variances * weights.sum())[:, None]
        self.curvature = np.einsum("i,ij,ij->j", weights, x, x) * 0.3 / offsets.shape[1]
        self.coef = np.zeros((x.shape[1], offsets.shape[1]))

    def solve(self, ridge: float, tolerance: float) -> Floats:
        """Minimise, from the last solution."""
        ridges = np.append(np.full(len(self.coef) - 1, ridge), 1e-2)[:, None]
        # On principal axes the Hessian is nearly diagonal, so these steps make L-BFGS quick.
        steps = 1 / np.sqrt(self.curvature[:, None] + ridges)
        own = np.arange(len(self.y)), self.y

        def loss(flat: Floats) -> tuple[float, Floats]:
            coef = steps * flat.reshape(self.coef.shape)
            logs = log_softmax(self.x @ coef.astype(np.float32) + self.offsets, axis=1)
            errors = np.exp(logs)
            errors[own] -= 1
            pull = ridges * coef + _DEPENDENCE * self.leaks.T @ (self.leaks @ coef)
            gradient = ((errors.T * self.weights).astype(np.float32) @ self.x).T + pull
            return (pull * coef).sum() / 2 - self.weights @ logs[own], (steps * gradient).ravel()

        best = minimize(loss, (self.coef / steps).ravel(), jac=True, method="L-BFGS-B", tol=tolerance)
        self.coef = steps * best.x.reshape(self.coef.shape)
        return self.coef


def _tune(
    subjects: Codes, x: Floats, y: Codes, cues: Codes, offsets: Floats, weights: Floats
) -> tuple[float, ...]:
    """Return the ridge, the factor that calibrates its logits, and their gain. Rows are sorted by group."""
    folds = [subjects % _FOLDS == fold for fold in range(min(_FOLDS, subjects.max() + 1))]
    fits = [_Likelihood(*(part[~held] for part in (x, y, cues, offsets, weights))) for held in folds]

    def log_loss(logits: Floats) -> float:
        return -weights @ log_softmax(logits + offsets, axis=1)[np.arange(len(y)), y]

    path: list[Floats] = []
    losses = []
    for ridge in _RIDGES:
        path.append(logits := np.empty_like(offsets))
        for held, fit in zip(folds, fits, strict=True):
            logits[held] = x[held] @ fit.solve(ridge, 1e-4)
        losses.append((log_loss(logits), _group_error(logits, y, cues, weights)))
        if len(losses) > np.argmin(losses, axis=0)[0] + _PATIENCE or losses[-1][0] < 1:
            break
    best_log_loss, best = np.argmin(losses, axis=0)  # with a cue, the groups' errors choose
    if not cues.any():
        return _RIDGES[best_log_loss], 1, np.inf
    sharp = minimize_scalar(lambda factor: log_loss(factor * path[best]), bounds=(0.1, 30))
    return _RIDGES[best], sharp.x, log_loss(0 * offsets) - sharp.fun


def _group_error(logits: Floats, y: Codes, cues: Codes, weights: Floats) -> float:
    """Stand in for the worst group's error, which is too noisy to choose by: a smooth mean plus spread."""
    own = y[:, None] == np.arange(logits.shape[1])
    margins = logits[own] - np.where(own, -np.inf, logits).max(axis=1)
    errors = expit(-4 * margins / (np.sqrt(np.mean(margins**2)) + 1e-12))
    groups = joint_codes(y, cues)
    sizes = np.bincount(groups, weights)
    rates, trust = np.bincount(groups, weights * errors) / sizes, sizes / (sizes + _SMALL_GROUP)
    mean = np.average(rates, weights=trust)
    return mean + np.sqrt(np.average((rates - mean) ** 2, weights=trust)) / 2
