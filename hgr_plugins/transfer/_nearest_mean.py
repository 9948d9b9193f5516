"""The default prediction rule: class means, whitened within classes, and calibrated by cross-validation."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from hgr_plugins._utils.types import Floats
from hgr_plugins.core import inverse_root
from hgr_plugins.transfer._statistics import FOLDS, Store, Summary, places

_PRIOR_SHARPNESS = 1.0  # all there is to go by with one row a class
_RIDGES = (1, 0.1)  # in units of the features' total variance
_HANDICAPS = (0, 2, 2, 4)  # nats by which each later candidate must beat the first


class MeanRule(NamedTuple):
    centre: Floats
    weights: Floats
    bias: Floats
    log_prior: Floats
    sharpness: float = 1.0

    def scores(self, x: Floats) -> Floats:
        return (x - self.centre) @ self.weights + self.bias

    def probabilities(self, x: Floats) -> Floats:
        return softmax(self.sharpness * self.scores(x) + self.log_prior, axis=1)


def _candidates(summary: Summary, scale: Floats) -> list[MeanRule]:
    return [rule for ridge in _RIDGES for rule in _rules(summary, scale, ridge)]


def _rules(summary: Summary, scale: Floats, ridge: float) -> tuple[MeanRule, MeanRule]:
    """Return the rules of the nearest class mean by angle and by distance. A mean scores about one.

    With few rows a mean's length is mostly noise, and the angle does better. It cannot tell apart classes
    whose means lie in a line, which the distance can.
    """
    seen = summary.counts > 0
    centre = summary.means[seen].mean(0)
    means = ((summary.means - centre) * scale).T * seen
    directions = summary.solve(scale, ridge * float(summary.variances()[1] @ scale**2) or 1.0, means)
    squares = (directions * means).sum(0).clip(min=0)
    unit = squares[seen].mean() or 1.0
    weights = directions * scale[:, None]
    log_prior = np.log(summary.counts, out=np.full(len(seen), -np.inf), where=seen)
    return (
        MeanRule(centre, weights * inverse_root(squares * unit), np.zeros(len(seen)), log_prior),
        MeanRule(centre, weights / unit, -squares / (2 * unit), log_prior),
    )


def calibrated_rule(
    store: Store, summary: Summary, scale: Floats, rescale: Callable[[Summary], Floats]
) -> MeanRule:
    """Choose the rule and its sharpness on held-out rows. ``rescale`` weighs the features of a fold anew."""
    counts = summary.counts[store.y]
    folds = np.where(counts > 1, places(store.y) // -(-counts // FOLDS), -1)
    scores, labels = [np.empty((len(_HANDICAPS), 0, len(summary.counts)))], [store.y[:0]]
    for fold in range(folds.max() + 1):
        rest, x = store.summary(folds != fold), store.features(folds == fold)
        scores.append(np.stack([rule.scores(x) for rule in _candidates(rest, rescale(rest))]))
        labels.append(store.y[folds == fold])
    held_out, y = np.concatenate(scores, axis=1), np.concatenate(labels)
    rules = _candidates(summary, scale)

    def cost(log_sharpness: float, which: int) -> float:
        logits = np.exp(log_sharpness) * held_out[which] + rules[which].log_prior
        prior = (log_sharpness - np.log(_PRIOR_SHARPNESS)) ** 2 / 2
        log_p = log_softmax(logits, axis=1)
        # One more row, of a random class, keeps a lucky run from giving certainty (Platt, 1999).
        doubt = log_p[:, summary.counts > 0].mean() if len(y) else 0
        return prior - log_p[np.arange(len(y)), y].sum() - doubt + _HANDICAPS[which]

    fits = [minimize_scalar(cost, bounds=(-8, 8), args=(which,)) for which in range(len(rules))]
    best = np.argmin([fit.fun for fit in fits])
    return rules[best]._replace(sharpness=float(np.exp(fits[best].x)))
